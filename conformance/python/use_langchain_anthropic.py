"""LangChain's Anthropic model."""

import os
from functools import cached_property

import anthropic
from langchain_anthropic import ChatAnthropic


def default() -> None:
    ChatAnthropic(model="m", base_url=os.environ["BASE_URL"]).invoke("hi")


def knob() -> None:
    ChatAnthropic(model="m", base_url=os.environ["BASE_URL"], max_retries=3).invoke("hi")


def with_retry() -> None:
    ChatAnthropic(model="m", base_url=os.environ["BASE_URL"]).with_retry().invoke("hi")


class Patient(ChatAnthropic):
    """Applications put their own retries in the methods that every call passes through."""

    tries: int = 2
    default_request_timeout: float = 9

    def _generate(self, messages, stop=None, **options):
        for attempt in range(1, self.tries + 1):
            try:
                return super()._generate(messages, stop=stop, **options)
            except anthropic.RateLimitError:
                if attempt == self.tries:
                    raise

    async def _agenerate(self, messages, stop=None, **options):
        for attempt in range(1, self.tries + 1):
            try:
                return await super()._agenerate(messages, stop=stop, **options)
            except anthropic.InternalServerError:
                if attempt == self.tries:
                    raise

    def _stream(self, messages, stop=None, **options):
        for attempt in range(1, self.tries + 1):
            try:
                yield from super()._stream(messages, stop=stop, **options)
                return
            except anthropic.APIStatusError:
                if attempt == self.tries:
                    raise


class OwnClient(ChatAnthropic):
    @cached_property
    def _client(self):
        return anthropic.Anthropic(base_url=os.environ["BASE_URL"], max_retries=1, timeout=7)


# A path is named after its outermost layer, so each of these has one.
def subclass() -> None:
    Patient(model="m", base_url=os.environ["BASE_URL"], tries=4).with_retry(stop_after_attempt=2).invoke("hi")


async def subclass_async() -> None:
    await Patient(model="m", base_url=os.environ["BASE_URL"]).with_retry(stop_after_attempt=2).ainvoke("hi")


def own_client() -> None:
    OwnClient(model="m", base_url=os.environ["BASE_URL"]).with_retry(stop_after_attempt=2).invoke("hi")


def subclass_stream() -> None:
    for _ in range(2):
        try:
            for chunk in Patient(model="m", base_url=os.environ["BASE_URL"]).stream("hi"):
                print(chunk)
            return
        except anthropic.APIError:
            continue
