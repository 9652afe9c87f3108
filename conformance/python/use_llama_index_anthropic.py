"""LlamaIndex's Anthropic model."""

import os

from llama_index.llms.anthropic import Anthropic


def default() -> None:
    Anthropic(model="claude-sonnet-4-5", base_url=os.environ["BASE_URL"]).complete("hi")
