"""LangChain's agents, and models by name."""

import os

from langchain.agents import create_agent
from langchain.agents.middleware import ModelFallbackMiddleware, ModelRetryMiddleware
from langchain.chat_models import init_chat_model


def plain() -> None:
    model = init_chat_model("gpt-5", base_url=os.environ["BASE_URL"], timeout=9)
    create_agent(model).invoke({"messages": [{"role": "user", "content": "hi"}]})


def retried() -> None:
    model = init_chat_model("gpt-5", base_url=os.environ["BASE_URL"], timeout=9)
    create_agent(model, middleware=[ModelRetryMiddleware()]).invoke({"messages": [{"role": "user", "content": "hi"}]})


def knob() -> None:
    model = init_chat_model("gpt-5", base_url=os.environ["BASE_URL"], timeout=9)
    create_agent(model, middleware=[ModelRetryMiddleware(max_retries=4, retry_on=(Exception,), max_delay=3)]).invoke(
        {"messages": [{"role": "user", "content": "hi"}]}
    )


def fallback() -> None:
    model = init_chat_model("gpt-5", base_url=os.environ["BASE_URL"], timeout=9)
    spare = init_chat_model("openai:n", base_url=os.environ["BASE_URL"], timeout=9)
    create_agent(model, middleware=[ModelFallbackMiddleware(spare)]).invoke(
        {"messages": [{"role": "user", "content": "hi"}]}
    )
