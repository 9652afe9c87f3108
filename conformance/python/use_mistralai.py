"""The Mistral SDK, whose retries are bounded by time alone."""

import os

from mistralai.client import Mistral
from mistralai.client.utils import BackoffStrategy, RetryConfig


def default() -> None:
    Mistral(api_key="key", server_url=os.environ["BASE_URL"]).chat.complete(
        model="m", messages=[{"role": "user", "content": "hi"}]
    )


def knob() -> None:
    config = RetryConfig("backoff", BackoffStrategy(20_000, 20_000, 1, 50_000), False)
    client = Mistral(api_key="key", server_url=os.environ["BASE_URL"], retry_config=config)
    client.chat.complete(model="m", messages=[{"role": "user", "content": "hi"}])
