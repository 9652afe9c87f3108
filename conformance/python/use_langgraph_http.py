"""LangGraph over plain HTTP, whose errors its default policy tells apart."""

import os

import httpx
import requests
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import RetryPolicy


def over_httpx() -> None:
    graph = StateGraph(MessagesState)
    graph.add_node(
        "ask",
        lambda state: httpx.get(os.environ["BASE_URL"]).raise_for_status(),
        retry_policy=RetryPolicy(max_attempts=5, jitter=False),
    )
    graph.add_edge(START, "ask")
    graph.compile().invoke({"messages": []})


def over_requests() -> None:
    graph = StateGraph(MessagesState)
    graph.add_node(
        "ask",
        lambda state: requests.get(os.environ["BASE_URL"], timeout=9).raise_for_status(),
        retry_policy=RetryPolicy(initial_interval=3, max_interval=4),
    )
    graph.add_edge(START, "ask")
    graph.compile().invoke({"messages": []})


def for_every_node() -> None:
    graph = StateGraph(MessagesState)
    graph.set_node_defaults(retry_policy=RetryPolicy(retry_on=httpx.TimeoutException))
    graph.add_node("ask", lambda state: httpx.get(os.environ["BASE_URL"]).raise_for_status())
    graph.add_edge(START, "ask")
    graph.compile().invoke({"messages": []})
