"""Haystack."""

import os

from haystack.components.embedders import OpenAITextEmbedder
from haystack.components.generators.chat import OpenAIChatGenerator
from haystack.dataclasses import ChatMessage


def default() -> None:
    OpenAIChatGenerator(api_base_url=os.environ["BASE_URL"]).run([ChatMessage.from_user("hi")])


def knob() -> None:
    OpenAITextEmbedder(api_base_url=os.environ["BASE_URL"], max_retries=1, timeout=9).run("hi")
