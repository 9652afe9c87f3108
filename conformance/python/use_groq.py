"""The Groq SDK."""

import os

import groq


def default() -> None:
    groq.Groq(base_url=os.environ["BASE_URL"]).chat.completions.create(
        model="m", messages=[{"role": "user", "content": "hi"}]
    )


def knob() -> None:
    groq.Groq(base_url=os.environ["BASE_URL"], max_retries=4).chat.completions.create(
        model="m", messages=[{"role": "user", "content": "hi"}]
    )


def off_for_one_call() -> None:
    client = groq.Groq(base_url=os.environ["BASE_URL"])
    client.with_options(max_retries=0).chat.completions.create(model="m", messages=[{"role": "user", "content": "hi"}])


async def asynchronous() -> None:
    await groq.AsyncGroq(base_url=os.environ["BASE_URL"]).chat.completions.create(
        model="m", messages=[{"role": "user", "content": "hi"}]
    )
