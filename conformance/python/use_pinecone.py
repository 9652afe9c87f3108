"""The Pinecone SDK."""

import os

from pinecone import Pinecone, RetryConfig


def control() -> None:
    Pinecone(api_key="dummy", host=os.environ["BASE_URL"], retry_config=RetryConfig(max_retries=1)).list_indexes()


def data() -> None:
    client = Pinecone(api_key="dummy", host=os.environ["BASE_URL"], retry_config=RetryConfig(max_retries=1))
    client.Index(host=os.environ["BASE_URL"]).query(vector=[1.0], top_k=1)
