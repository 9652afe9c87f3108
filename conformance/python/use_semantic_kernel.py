"""Semantic Kernel."""

import os

import openai
from semantic_kernel.connectors.ai.open_ai import OpenAIChatCompletion, OpenAIChatPromptExecutionSettings
from semantic_kernel.contents import ChatHistory


async def own_client() -> None:
    service = OpenAIChatCompletion("m", async_client=openai.AsyncOpenAI(base_url=os.environ["BASE_URL"], max_retries=3))
    await service.get_chat_message_content(ChatHistory(system_message="hi"), OpenAIChatPromptExecutionSettings())
