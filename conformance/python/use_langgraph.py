"""LangGraph."""

import os

from langchain_openai import ChatOpenAI
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.types import RetryPolicy


def over_a_model() -> None:
    graph = StateGraph(MessagesState)
    graph.add_node(
        "ask",
        lambda state: ChatOpenAI(model="m", base_url=os.environ["BASE_URL"], timeout=9).invoke("hi"),
        retry_policy=RetryPolicy(),
    )
    graph.add_edge(START, "ask")
    graph.compile().invoke({"messages": []})
