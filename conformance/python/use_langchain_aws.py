"""LangChain's Bedrock model."""

import os

from langchain_aws import ChatBedrockConverse


def default() -> None:
    ChatBedrockConverse(model="anthropic.m", region_name="us-east-1", endpoint_url=os.environ["BASE_URL"]).invoke("hi")


def knob() -> None:
    ChatBedrockConverse(
        model="anthropic.m", region_name="us-east-1", endpoint_url=os.environ["BASE_URL"], max_retries=4
    ).invoke("hi")


def timed() -> None:
    ChatBedrockConverse(
        model="anthropic.m", region_name="us-east-1", endpoint_url=os.environ["BASE_URL"], timeout=9
    ).invoke("hi")
