"""boto3, on Bedrock."""

import os

import boto3
from botocore.config import Config


def default() -> None:
    client = boto3.client("bedrock-runtime", region_name="us-east-1", endpoint_url=os.environ["BASE_URL"])
    client.invoke_model(modelId="m", body="{}")


def knob() -> None:
    client = boto3.client(
        "bedrock-runtime",
        region_name="us-east-1",
        endpoint_url=os.environ["BASE_URL"],
        config=Config(retries={"max_attempts": 3}),
    )
    client.invoke_model(modelId="m", body="{}")


def total() -> None:
    client = boto3.client(
        "bedrock-runtime",
        region_name="us-east-1",
        endpoint_url=os.environ["BASE_URL"],
        config=Config(retries={"total_max_attempts": 2}),
    )
    client.invoke_model(modelId="m", body="{}")


def legacy() -> None:
    client = boto3.client(
        "bedrock-runtime",
        region_name="us-east-1",
        endpoint_url=os.environ["BASE_URL"],
        config=Config(retries={"mode": "legacy"}),
    )
    client.invoke_model(modelId="m", body="{}")


def merged() -> None:
    config = Config(retries={"max_attempts": 1}).merge(Config(read_timeout=5))
    client = boto3.client(
        "bedrock-runtime", region_name="us-east-1", endpoint_url=os.environ["BASE_URL"], config=config
    )
    client.invoke_model(modelId="m", body="{}")
