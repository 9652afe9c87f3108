"""LangChain's other chat models."""

import os

from langchain_deepseek import ChatDeepSeek
from langchain_groq import ChatGroq


def on_groq() -> None:
    ChatGroq(model="m", base_url=os.environ["BASE_URL"]).invoke("hi")


def on_deepseek() -> None:
    ChatDeepSeek(model="m", api_key="dummy", api_base=os.environ["BASE_URL"]).invoke("hi")


def on_deepseek_knob() -> None:
    ChatDeepSeek(model="m", api_key="dummy", base_url=os.environ["BASE_URL"], max_retries=4, timeout=9).invoke("hi")
