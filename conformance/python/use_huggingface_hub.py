"""huggingface_hub."""

import os

from huggingface_hub import InferenceClient
from huggingface_hub.errors import HfHubHTTPError
from huggingface_hub.utils import http_backoff


def inference() -> None:
    InferenceClient(base_url=os.environ["BASE_URL"], api_key="dummy").chat_completion(
        [{"role": "user", "content": "hi"}]
    )


def backoff() -> None:
    http_backoff("GET", os.environ["BASE_URL"], timeout=9)


def in_the_form_of_openai() -> None:
    client = InferenceClient(base_url=os.environ["BASE_URL"], api_key="dummy", timeout=9)
    for _ in range(2):
        try:
            client.chat.completions.create(messages=[{"role": "user", "content": "hi"}])
            return
        except HfHubHTTPError:
            continue
