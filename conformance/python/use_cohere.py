"""The Cohere SDK."""

import os

import cohere


def default() -> None:
    cohere.ClientV2("key", base_url=os.environ["BASE_URL"]).chat(
        model="m", messages=[{"role": "user", "content": "hi"}]
    )


def knob() -> None:
    client = cohere.ClientV2("key", base_url=os.environ["BASE_URL"])
    client.chat(model="m", messages=[{"role": "user", "content": "hi"}], request_options={"max_retries": 4})


def stream() -> None:
    list(
        cohere.ClientV2("key", base_url=os.environ["BASE_URL"]).chat_stream(
            model="m", messages=[{"role": "user", "content": "hi"}]
        )
    )
