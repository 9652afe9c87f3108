"""The OpenAI SDK."""

import os

import httpx2
import openai
import tenacity


def default() -> None:
    openai.OpenAI(base_url=os.environ["BASE_URL"]).chat.completions.create(
        model="m", messages=[{"role": "user", "content": "hi"}]
    )


def knob() -> None:
    openai.OpenAI(base_url=os.environ["BASE_URL"], max_retries=4).chat.completions.create(
        model="m", messages=[{"role": "user", "content": "hi"}]
    )


def off_for_one_call() -> None:
    client = openai.OpenAI(base_url=os.environ["BASE_URL"])
    client.with_options(max_retries=0).chat.completions.create(model="m", messages=[{"role": "user", "content": "hi"}])


async def asynchronous() -> None:
    await openai.AsyncOpenAI(base_url=os.environ["BASE_URL"]).chat.completions.create(
        model="m", messages=[{"role": "user", "content": "hi"}]
    )


class Insistent(httpx2.HTTPTransport):
    def handle_request(self, request: httpx2.Request) -> httpx2.Response:
        for _ in range(2):
            response = super().handle_request(request)
            if response.status_code != 429:
                return response
            response.close()
        return super().handle_request(request)


def own_transport() -> None:
    http = httpx2.Client(transport=Insistent())
    openai.OpenAI(base_url=os.environ["BASE_URL"], http_client=http).chat.completions.create(
        model="m", messages=[{"role": "user", "content": "hi"}]
    )


@tenacity.retry(stop=tenacity.stop_after_attempt(2))
async def pages() -> None:
    async for _ in openai.AsyncOpenAI(base_url=os.environ["BASE_URL"]).files.list():
        pass


def timed() -> None:
    openai.OpenAI(base_url=os.environ["BASE_URL"], timeout=20).embeddings.create(model="m", input="hi", timeout=7)


@tenacity.retry(
    stop=tenacity.stop_after_attempt(2),
    retry=tenacity.retry_if_exception(lambda error: "insufficient_quota" in str(error)),
)
def by_text() -> None:
    openai.OpenAI(base_url=os.environ["BASE_URL"]).embeddings.create(model="m", input="hi")
