"""The Azure SDK."""

import os

from azure.ai.inference import ChatCompletionsClient
from azure.core.credentials import AzureKeyCredential


def default() -> None:
    ChatCompletionsClient(os.environ["BASE_URL"], AzureKeyCredential("dummy")).complete(
        messages=[{"role": "user", "content": "hi"}]
    )


def knob() -> None:
    client = ChatCompletionsClient(os.environ["BASE_URL"], AzureKeyCredential("dummy"), retry_total=2, read_timeout=9)
    client.complete(messages=[{"role": "user", "content": "hi"}])
