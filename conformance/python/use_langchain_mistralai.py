"""LangChain's Mistral model."""

import os

from langchain_mistralai import ChatMistralAI


def default() -> None:
    ChatMistralAI(model="m", api_key="dummy", base_url=os.environ["BASE_URL"]).invoke("hi")
