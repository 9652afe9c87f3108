"""The Anthropic SDK."""

import os

import anthropic


def default() -> None:
    anthropic.Anthropic(base_url=os.environ["BASE_URL"]).messages.create(
        model="m", max_tokens=9, messages=[{"role": "user", "content": "hi"}]
    )


def knob() -> None:
    anthropic.Anthropic(base_url=os.environ["BASE_URL"], max_retries=4).messages.create(
        model="m", max_tokens=9, messages=[{"role": "user", "content": "hi"}]
    )


def off_for_one_call() -> None:
    client = anthropic.Anthropic(base_url=os.environ["BASE_URL"])
    client.with_options(max_retries=0).messages.create(
        model="m", max_tokens=9, messages=[{"role": "user", "content": "hi"}]
    )


async def asynchronous() -> None:
    await anthropic.AsyncAnthropic(base_url=os.environ["BASE_URL"]).messages.create(
        model="m", max_tokens=9, messages=[{"role": "user", "content": "hi"}]
    )
