"""instructor."""

import os

import instructor
import openai
import pydantic
import tenacity


class Answer(pydantic.BaseModel):
    text: str


def default() -> None:
    client = instructor.from_openai(openai.OpenAI(base_url=os.environ["BASE_URL"]))
    client.chat.completions.create(model="m", messages=[{"role": "user", "content": "hi"}], response_model=Answer)


def knob() -> None:
    client = instructor.from_openai(openai.OpenAI(base_url=os.environ["BASE_URL"]))
    client.chat.completions.create(
        model="m", messages=[{"role": "user", "content": "hi"}], response_model=Answer, max_retries=5
    )


def policy() -> None:
    client = instructor.from_openai(openai.OpenAI(base_url=os.environ["BASE_URL"]))
    client.chat.completions.create(
        model="m",
        messages=[{"role": "user", "content": "hi"}],
        response_model=Answer,
        max_retries=tenacity.Retrying(stop=tenacity.stop_after_attempt(3)),
    )


def from_provider() -> None:
    client = instructor.from_provider("openai/m", base_url=os.environ["BASE_URL"], max_retries=1)
    client.create(messages=[{"role": "user", "content": "hi"}], response_model=Answer)
