"""LlamaIndex's OpenAI model."""

import os

from llama_index.llms.openai import OpenAI


def default() -> None:
    OpenAI(model="gpt-4o", api_base=os.environ["BASE_URL"]).complete("hi")


def knob() -> None:
    OpenAI(model="gpt-4o", api_base=os.environ["BASE_URL"], max_retries=2).complete("hi")
