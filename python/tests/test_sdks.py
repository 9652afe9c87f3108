"""The real SDKs, with their own retries off, against a loopback server."""

import asyncio
import inspect
import json
import time

import aiohttp
import anthropic
import botocore.config
import botocore.session
import httpx
import litellm
import openai
import pytest
import requests
import retrylint
import tenacity
from google import genai
from langchain_anthropic import ChatAnthropic
from langchain_google_genai import ChatGoogleGenerativeAI
from langchain_openai import ChatOpenAI

ASK = {"model": "m", "messages": [{"role": "user", "content": "hi"}], "max_tokens": 1}
EVENTS = {"content-type": "text/event-stream"}
CHUNK = 'data: {"choices": [{"index": 0, "delta": {"content": "a"}}]}\n\n'

OPENAI = {"error": {"message": "No credit.", "type": "insufficient_quota", "code": "credit_balance_exhausted"}}
ANTHROPIC = {
    "type": "error",
    "error": {"type": "rate_limit_error", "message": "No.", "details": {"error_code": "enforced_spend_limit_reached"}},
}
GEMINI = {
    "error": {"code": 429, "status": "RESOURCE_EXHAUSTED", "message": "It has exceeded its monthly spending cap."}
}
BEDROCK = {"message": "Too many tokens per day, please wait before trying again."}
SLOW_DOWN = {"error": {"code": 429, "message": "Slow down."}}


def settings(url):
    return {"base_url": url, "api_key": "dummy", "max_retries": 0}


def gemini(url):
    return genai.Client(api_key="dummy", http_options={"base_url": url, "retry_options": {"attempts": 1}})


def call_gemini(url):
    with gemini(url) as client:
        client.models.generate_content(model="m", contents="hi")


def call_bedrock(url):
    config = botocore.config.Config(retries={"total_max_attempts": 1})
    keys = {"aws_access_key_id": "dummy", "aws_secret_access_key": "dummy"}
    client = botocore.session.Session().create_client(
        "bedrock-runtime", "us-east-1", endpoint_url=url, config=config, **keys
    )
    client.converse(modelId="m", messages=[])


def call_litellm(provider):
    return lambda url: litellm.completion(**ASK | {"model": f"{provider}/m"}, **settings(url))


async def call_openai_async(url):
    async with openai.AsyncOpenAI(**settings(url)) as client:
        await client.chat.completions.create(**ASK)


async def call_anthropic_async(url):
    async with anthropic.AsyncAnthropic(**settings(url)) as client:
        await client.messages.create(**ASK)


async def call_litellm_async(url):
    await litellm.acompletion(**ASK | {"model": "openai/m"}, **settings(url))


async def call_httpx_async(url):
    async with httpx.AsyncClient() as client:
        (await client.post(url)).raise_for_status()


async def call_aiohttp(url):
    async with aiohttp.ClientSession() as session, session.post(url) as response:
        response.raise_for_status()


# Each call with the reply that no wait cures.
SDKS = {
    "openai": (lambda url: openai.OpenAI(**settings(url)).chat.completions.create(**ASK), OPENAI),
    "openai-async": (call_openai_async, OPENAI),
    "anthropic": (lambda url: anthropic.Anthropic(**settings(url)).messages.create(**ASK), ANTHROPIC),
    "anthropic-async": (call_anthropic_async, ANTHROPIC),
    "google-genai": (call_gemini, GEMINI),
    "litellm-openai": (call_litellm("openai"), OPENAI),
    "litellm-anthropic": (call_litellm("anthropic"), ANTHROPIC),
    "litellm-gemini": (call_litellm("gemini"), GEMINI),
    "litellm-async": (call_litellm_async, OPENAI),
    "langchain-openai": (lambda url: ChatOpenAI(model="m", **settings(url)).invoke("hi"), OPENAI),
    "langchain-anthropic": (lambda url: ChatAnthropic(model="m", **settings(url)).invoke("hi"), ANTHROPIC),
    "langchain-google": (lambda url: ChatGoogleGenerativeAI(model="m", **settings(url)).invoke("hi"), GEMINI),
    "httpx": (lambda url: httpx.post(url).raise_for_status(), OPENAI),
    "httpx-async": (call_httpx_async, OPENAI),
    "requests": (lambda url: requests.post(url, stream=True).raise_for_status(), OPENAI),
    "aiohttp": (call_aiohttp, OPENAI),
    "botocore": (call_bedrock, BEDROCK),
}
pytestmark = pytest.mark.filterwarnings("ignore::UserWarning:pydantic")
each_sdk = pytest.mark.parametrize("sdk", SDKS)


def verdict_of(sdk, server, **options):
    """The verdict on the error that the retried call ends with."""
    function = retrylint.retry(first_pause=0.001, **options)(SDKS[sdk][0])
    with pytest.raises(Exception) as raised:
        asyncio.run(function(server.url)) if inspect.iscoroutinefunction(function) else function(server.url)
    return retrylint.classify(raised.value)


@each_sdk
def test_a_spend_cap_is_sent_once(sdk, server):
    server.replies = [(429, {"x-request-id": "req_1"}, SDKS[sdk][1])]
    verdict = verdict_of(sdk, server)
    assert verdict.kind == ("daily-quota" if sdk == "botocore" else "spend-cap")
    assert (verdict.retry, verdict.request_id, server.requests) == (False, "req_1", 1)


@each_sdk
def test_the_servers_wait_is_kept_unless_it_passes_the_deadline(sdk, server):
    server.replies = [(429, {"retry-after": "0.3"}, SLOW_DOWN), (429, {"retry-after": "600"}, SLOW_DOWN)]
    events = []
    verdict = verdict_of(sdk, server, route=retrylint.Route(on_event=lambda it: events.append((it, time.monotonic()))))
    assert (verdict.kind, verdict.wait_seconds, server.requests) == ("rate-limit", 600, 2)
    assert [event.action for event, _ in events] == ["send", "hold", "retry", "send", "hold", "give-up"]
    assert events[3][1] - events[2][1] >= 0.3


@each_sdk
def test_a_dropped_connection_is_retried_and_a_bad_request_is_not(sdk, server):
    server.replies = ["drop", (503, {"content-type": "text/html"}, "<html>"), (400, {}, {"error": {"message": "No."}})]
    assert (verdict_of(sdk, server).kind, server.requests) == ("invalid-request", 3)


@pytest.mark.parametrize("sdk", [sdk for sdk, (call, _) in SDKS.items() if inspect.iscoroutinefunction(call)])
def test_a_cancelled_call_ends_and_gives_its_slot_back(sdk, server):
    server.replies = ["stall", (400, {}, SLOW_DOWN)]
    route = retrylint.Route(max_concurrency=1, max_waiting=0)

    async def cancel():
        task = asyncio.create_task(retrylint.retry(route=route)(SDKS[sdk][0])(server.url))
        while server.requests == 0:
            await asyncio.sleep(0.01)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task

    asyncio.run(cancel())
    assert (verdict_of(sdk, server, route=route).kind, server.requests) == ("invalid-request", 2)


def stream_gemini(url):
    with gemini(url) as client:
        yield from client.models.generate_content_stream(model="m", contents="hi")


def event(name, data):
    return f"event: {name}\ndata: {json.dumps({'type': name} | data)}\n\n"


STREAMS = {
    "openai": (
        lambda url: openai.OpenAI(**settings(url)).chat.completions.create(**ASK, stream=True),
        CHUNK,
        'data: {"error": {"message": "Busy.", "code": "server_is_overloaded"}}\n\n',
    ),
    "anthropic": (
        lambda url: anthropic.Anthropic(**settings(url)).messages.create(**ASK, stream=True),
        event("content_block_stop", {"index": 0}),
        event("error", {"error": {"type": "overloaded_error", "message": "Overloaded"}}),
    ),
    "google-genai": (
        stream_gemini,
        'data: {"candidates": [{}]}\n\n',
        'data: {"error": {"code": 503, "status": "UNAVAILABLE"}}\n\n',
    ),
    "litellm": (
        lambda url: litellm.completion(**ASK | {"model": "openai/m"}, **settings(url), stream=True),
        CHUNK,
        'data: {"error": {"message": "Busy.", "code": "server_is_overloaded"}}\n\n',
    ),
    "langchain": (
        lambda url: ChatOpenAI(model="m", **settings(url)).stream("hi"),
        CHUNK,
        'data: {"error": {"message": "Busy.", "code": "server_is_overloaded"}}\n\n',
    ),
}


@pytest.mark.parametrize("sdk", STREAMS)
def test_a_stream_is_retried_before_its_first_item_and_never_after(sdk, server):
    stream, item, error = STREAMS[sdk]
    cut = EVENTS | {"content-length": 9999}
    server.replies = [(200, EVENTS, error), (200, cut, ""), (200, cut, item)]

    @retrylint.retry(first_pause=0.001)
    def items():
        yield from stream(server.url)

    seen = []
    with pytest.raises(Exception) as raised:
        seen.extend(items())
    assert (len(seen), server.requests, retrylint.classify(raised.value).retry) == (1, 3, True)


def test_an_async_method_that_looks_plain_is_retried(server):
    server.replies = [(500, {}, ""), (200, {}, {"id": "answer"})]

    async def ask():
        async with openai.AsyncOpenAI(**settings(server.url)) as client:
            return await retrylint.retry(first_pause=0.001)(client.chat.completions.create)(**ASK)

    assert asyncio.run(ask()).id == "answer"


def test_a_response_that_is_returned_is_judged_too(server):
    retry = retrylint.retry(first_pause=0.001)

    @retry
    async def post_with(session, url):
        return await session.post(url)

    async def with_aiohttp(url):
        async with aiohttp.ClientSession() as session:
            return await post_with(session, url)

    for post in retry(httpx.post), retry(requests.post), lambda url: asyncio.run(with_aiohttp(url)):
        server.requests, server.replies = 0, [(500, {}, ""), (429, {}, OPENAI)]
        assert (retrylint.classify(post(server.url)).kind, server.requests) == ("spend-cap", 2)

    server.requests, server.replies = 0, [(200, {}, SLOW_DOWN), (200, {}, '{"id":'), (200, {}, {"id": 1})]
    assert retry(httpx.post)(server.url).json() == {"id": 1}


def test_tenacity_takes_the_predicate_and_the_wait(server):
    server.replies = [(429, {"retry-after": "7"}, SLOW_DOWN), (500, {}, ""), (429, {}, OPENAI)]
    pauses = []
    retrying = tenacity.Retrying(
        retry=tenacity.retry_if_exception(retrylint.should_retry), wait=retrylint.wait, sleep=pauses.append
    )
    with pytest.raises(openai.RateLimitError):
        retrying(SDKS["openai"][0], server.url)
    assert pauses == [pytest.approx(7.125, abs=0.125), pytest.approx(1.75, abs=0.25)]
