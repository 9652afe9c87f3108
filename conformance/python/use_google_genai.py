"""The Google Gen AI SDK."""

import os

from google import genai


def default() -> None:
    client = genai.Client(api_key="key", http_options={"base_url": os.environ["BASE_URL"]})
    client.models.generate_content(model="m", contents="hi")


def switched_on() -> None:
    client = genai.Client(api_key="key", http_options={"base_url": os.environ["BASE_URL"], "retry_options": {}})
    client.models.generate_content(model="m", contents="hi")


def knob() -> None:
    client = genai.Client(
        api_key="key", http_options={"base_url": os.environ["BASE_URL"], "retry_options": {"attempts": 3}}
    )
    client.models.generate_content(model="m", contents="hi")


def interactions() -> None:
    client = genai.Client(api_key="key", http_options={"base_url": os.environ["BASE_URL"]})
    client.interactions.create(model="m", input="hi")


def interactions_knob() -> None:
    options = {"base_url": os.environ["BASE_URL"], "retry_options": {"attempts": 2}}
    client = genai.Client(api_key="key", http_options=options)
    client.interactions.create(model="m", input="hi")


def timed() -> None:
    options = {"base_url": os.environ["BASE_URL"], "retry_options": {}, "timeout": 19_000}
    client = genai.Client(api_key="key", http_options=options)
    client.models.generate_content(model="m", contents="hi")
