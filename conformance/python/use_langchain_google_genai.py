"""LangChain's Gemini model."""

import os

from langchain_google_genai import ChatGoogleGenerativeAI


def default() -> None:
    ChatGoogleGenerativeAI(model="m", base_url=os.environ["BASE_URL"]).invoke("hi")


def knob() -> None:
    ChatGoogleGenerativeAI(model="m", base_url=os.environ["BASE_URL"], max_retries=3).invoke("hi")


def with_retry() -> None:
    ChatGoogleGenerativeAI(model="m", base_url=os.environ["BASE_URL"]).with_retry().invoke("hi")


def aliases() -> None:
    ChatGoogleGenerativeAI(model="m", base_url=os.environ["BASE_URL"], retries=2, request_timeout=19).invoke("hi")
