"""AutoGen."""

import os

from autogen_agentchat.agents import AssistantAgent
from autogen_ext.models.openai import OpenAIChatCompletionClient


async def default() -> None:
    await AssistantAgent("a", OpenAIChatCompletionClient(model="gpt-4o", base_url=os.environ["BASE_URL"])).run(
        task="hi"
    )


async def knob() -> None:
    client = OpenAIChatCompletionClient(model="gpt-4o", base_url=os.environ["BASE_URL"], max_retries=4, timeout=9)
    await AssistantAgent("a", model_client=client).run(task="hi")
