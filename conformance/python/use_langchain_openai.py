"""LangChain's OpenAI model."""

import os

from langchain_openai import ChatOpenAI


def default() -> None:
    ChatOpenAI(model="m", base_url=os.environ["BASE_URL"]).invoke("hi")


def knob() -> None:
    ChatOpenAI(model="m", base_url=os.environ["BASE_URL"], max_retries=3).invoke("hi")


def with_retry() -> None:
    ChatOpenAI(model="m", base_url=os.environ["BASE_URL"]).with_retry().invoke("hi")
