"""The Anthropic SDK."""

import os

import anthropic
import tenacity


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


@tenacity.retry(
    stop=tenacity.stop_after_attempt(2), retry=tenacity.retry_if_exception_type(anthropic.InternalServerError)
)
def by_class() -> None:
    anthropic.Anthropic(base_url=os.environ["BASE_URL"]).messages.create(
        model="m", max_tokens=9, messages=[{"role": "user", "content": "hi"}]
    )


@tenacity.retry(
    stop=tenacity.stop_after_attempt(2), retry=tenacity.retry_if_exception_type(anthropic.InternalServerError)
)
async def by_class_async() -> None:
    await anthropic.AsyncAnthropic(base_url=os.environ["BASE_URL"]).messages.create(
        model="m", max_tokens=9, messages=[{"role": "user", "content": "hi"}]
    )
