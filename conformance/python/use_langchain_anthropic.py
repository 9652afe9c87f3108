"""LangChain's Anthropic model."""

import os

from langchain_anthropic import ChatAnthropic


def default() -> None:
    ChatAnthropic(model="m", base_url=os.environ["BASE_URL"]).invoke("hi")


def knob() -> None:
    ChatAnthropic(model="m", base_url=os.environ["BASE_URL"], max_retries=3).invoke("hi")


def with_retry() -> None:
    ChatAnthropic(model="m", base_url=os.environ["BASE_URL"]).with_retry().invoke("hi")
