"""Pydantic AI."""

import os

import openai
from pydantic_ai import Agent
from pydantic_ai.models.openai import OpenAIChatModel
from pydantic_ai.providers.openai import OpenAIProvider


async def default() -> None:
    model = OpenAIChatModel("m", provider=OpenAIProvider(base_url=os.environ["BASE_URL"]))
    await Agent(model, retries=5).run("hi")


async def knob() -> None:
    client = openai.AsyncOpenAI(base_url=os.environ["BASE_URL"], max_retries=4)
    await Agent(OpenAIChatModel("m", provider=OpenAIProvider(openai_client=client))).run("hi")


async def timed() -> None:
    model = OpenAIChatModel("m", provider=OpenAIProvider(base_url=os.environ["BASE_URL"]))
    await Agent(model, model_settings={"timeout": 9}).run("hi")
