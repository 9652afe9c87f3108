"""The OpenAI Agents SDK."""

import os

import openai
from agents import Agent, ModelRetrySettings, ModelSettings, OpenAIChatCompletionsModel, Runner, retry_policies


async def default() -> None:
    model = OpenAIChatCompletionsModel("m", openai.AsyncOpenAI(base_url=os.environ["BASE_URL"]))
    await Runner.run(Agent("a", model=model), "hi")


async def suggested() -> None:
    model = OpenAIChatCompletionsModel("m", openai.AsyncOpenAI(base_url=os.environ["BASE_URL"]))
    retry = ModelRetrySettings(max_retries=3, policy=retry_policies.provider_suggested())
    await Runner.run(Agent("a", model=model, model_settings=ModelSettings(retry=retry)), "hi")


async def listed() -> None:
    model = OpenAIChatCompletionsModel("m", openai.AsyncOpenAI(base_url=os.environ["BASE_URL"]))
    retry = ModelRetrySettings(
        max_retries=2, policy=retry_policies.any(retry_policies.http_status([400]), retry_policies.network_error())
    )
    await Runner.run(Agent("a", model=model, model_settings=ModelSettings(retry=retry)), "hi")


async def no_policy() -> None:
    model = OpenAIChatCompletionsModel("m", openai.AsyncOpenAI(base_url=os.environ["BASE_URL"]))
    retry = ModelRetrySettings(max_retries=3)
    await Runner.run(Agent("a", model=model, model_settings=ModelSettings(retry=retry)), "hi")


async def off() -> None:
    model = OpenAIChatCompletionsModel("m", openai.AsyncOpenAI(base_url=os.environ["BASE_URL"]))
    retry = ModelRetrySettings(max_retries=0)
    await Runner.run(Agent("a", model=model, model_settings=ModelSettings(retry=retry)), "hi")
