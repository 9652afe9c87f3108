"""LangChain's OpenAI model."""

import os

import openai
from langchain_openai import ChatOpenAI


def default() -> None:
    ChatOpenAI(model="m", base_url=os.environ["BASE_URL"]).invoke("hi")


def knob() -> None:
    ChatOpenAI(model="m", base_url=os.environ["BASE_URL"], max_retries=3).invoke("hi")


def with_retry() -> None:
    ChatOpenAI(model="m", base_url=os.environ["BASE_URL"]).with_retry().invoke("hi")


def fallbacks() -> None:
    spares = [
        ChatOpenAI(model="n", base_url=os.environ["BASE_URL"], timeout=9),
        ChatOpenAI(model="o", base_url=os.environ["BASE_URL"], timeout=9),
    ]
    ChatOpenAI(model="m", base_url=os.environ["BASE_URL"], timeout=9).with_fallbacks(spares).invoke("hi")


def stream() -> None:
    for _ in ChatOpenAI(model="m", base_url=os.environ["BASE_URL"], request_timeout=9).with_retry().stream("hi"):
        pass


def own_client() -> None:
    root = openai.OpenAI(base_url=os.environ["BASE_URL"], max_retries=1, timeout=7)
    model = ChatOpenAI(model="m", base_url=os.environ["BASE_URL"], client=root.chat.completions)
    model.with_retry(stop_after_attempt=2).invoke("hi")


def timed() -> None:
    ChatOpenAI(model="m", base_url=os.environ["BASE_URL"], timeout=9).with_retry().invoke("hi")
