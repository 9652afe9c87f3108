"""The OpenAI SDK before 1.0."""

import os

import openai


def default() -> None:
    openai.ChatCompletion.create(api_base=os.environ["BASE_URL"], model="m", messages=[])


def timed() -> None:
    openai.ChatCompletion.create(api_base=os.environ["BASE_URL"], model="m", messages=[], request_timeout=9)
