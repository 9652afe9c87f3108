"""Puts 200 workers on the real OpenAI SDK through three kinds of trouble, and times a successful call.

    pip install ./python --requirement python/requirements.txt
    python benches/storm.py [overhead] [rate-limit] [overload] [spend-cap]

The server is a second process on loopback. Each worker makes five calls, one after the other.
"""

import asyncio
import contextlib
import multiprocessing
import socket
import sys
import time
import timeit
from collections import Counter
from collections.abc import Callable
from typing import Any

import openai
import retrylint
import stamina
import tenacity
from aiohttp import web

WORKERS, CALLS = 200, 5
LATENCY = 0.5
# Rate limit: requests a second, and the burst. Overload: when it starts and ends, and the requests served at once after.
RATE = 40
OUTAGE, CAPACITY = (1, 11), 50
# Spend cap: the requests that the credit pays for.
CREDIT = 300

ERRORS = (openai.RateLimitError, openai.InternalServerError, openai.APIConnectionError)
Decorator = Callable[[Any], Any]


def with_tenacity() -> Decorator:
    wait, stop = tenacity.wait_random_exponential(min=1, max=60), tenacity.stop_after_attempt(6)
    return tenacity.retry(retry=tenacity.retry_if_exception_type(ERRORS), wait=wait, stop=stop, reraise=True)


# The SDK's own retries, and the layer round it.
CONTENDERS: dict[str, tuple[int, Callable[[], Decorator]]] = {
    "SDK defaults": (2, lambda: lambda function: function),
    "tenacity round the SDK": (2, with_tenacity),
    "tenacity alone": (0, with_tenacity),
    # retrylint: ignore[ignored-retry-after] this is the usual recipe, which is here to be measured
    "stamina alone": (0, lambda: stamina.retry(on=ERRORS)),
    "retrylint": (0, retrylint.retry),
    "retrylint with a route": (0, lambda: retrylint.retry(route=retrylint.Route())),
}


class Provider:
    def __init__(self, trouble: str) -> None:
        self.trouble = trouble
        self.started: float | None = None
        self.tokens, self.refilled = float(RATE), 0.0
        self.running = self.accepted = 0

    def refusal(self) -> tuple[int, str, dict[str, str]] | None:
        self.started = self.started or time.monotonic()
        now = time.monotonic() - self.started
        if self.trouble == "rate-limit":
            self.tokens, self.refilled = min(RATE, self.tokens + (now - self.refilled) * RATE), now
            if self.tokens < 1:
                return 429, "rate_limit_exceeded", {"retry-after": "1"}
            self.tokens -= 1
        if self.trouble == "overload" and now >= OUTAGE[0] and (now < OUTAGE[1] or self.running >= CAPACITY):
            return 503, "server_is_overloaded", {}
        if self.trouble == "spend-cap" and self.accepted >= CREDIT:
            return 429, "insufficient_quota", {}
        return None

    async def answer(self, request: web.Request) -> web.Response:
        await request.read()
        if refusal := self.refusal():
            status, code, headers = refusal
            return web.json_response({"error": {"message": "No.", "code": code}}, status=status, headers=headers)
        self.accepted, self.running = self.accepted + 1, self.running + 1
        await asyncio.sleep(LATENCY)
        self.running -= 1
        return web.json_response({"id": "answer", "choices": []})


def serve(trouble: str, listener: socket.socket) -> None:
    app = web.Application()
    app.router.add_post("/chat/completions", Provider(trouble).answer)
    web.run_app(app, sock=listener, backlog=WORKERS, print=None)


async def work(url: str, retries: int, decorate: Decorator) -> Counter[str]:
    counts: Counter[str] = Counter()

    async def count(response: Any) -> None:
        counts["failed"] += response.status_code >= 400

    http = openai.DefaultAioHttpClient(event_hooks={"response": [count]})
    async with openai.AsyncOpenAI(base_url=url, api_key="dummy", max_retries=retries, http_client=http) as client:

        async def ask() -> None:
            await client.chat.completions.create(model="m", messages=[])

        async def worker(call: Any) -> None:
            for _ in range(CALLS):
                with contextlib.suppress(*ERRORS, retrylint.Refused):
                    await call()
                    counts["completed"] += 1

        call = decorate(ask)
        await asyncio.gather(*(worker(call) for _ in range(WORKERS)))
    return counts


def storm(trouble: str) -> None:
    print(f"\n{trouble:24} failed requests  calls completed  seconds")
    for name, (retries, layer) in CONTENDERS.items():
        with socket.create_server(("127.0.0.1", 0), backlog=WORKERS) as listener:
            server = multiprocessing.Process(target=serve, args=(trouble, listener), daemon=True)
            server.start()
            started = time.monotonic()
            counts = asyncio.run(work(f"http://127.0.0.1:{listener.getsockname()[1]}", retries, layer()))
            seconds = time.monotonic() - started
            server.kill()
        print(f"{name:24} {counts['failed']:15} {counts['completed']:16} {seconds:8.0f}", flush=True)


def overhead() -> None:
    def plain() -> None:
        pass

    async def coroutine() -> None:
        pass

    def microseconds(decorate: Decorator) -> tuple[float, float]:
        awaited = decorate(coroutine)

        async def many() -> None:
            for _ in range(1000):
                await awaited()

        sync = min(timeit.repeat(decorate(plain), number=1000, repeat=50))
        with asyncio.Runner() as runner:
            return sync * 1000, min(timeit.repeat(lambda: runner.run(many()), number=1, repeat=50)) * 1000

    print(f"{'a successful call, µs':24} plain  async")
    for name, (retries, layer) in CONTENDERS.items():
        if retries == 0:
            print("{:24} {:5.2f}  {:5.2f}".format(name, *microseconds(layer())))


if __name__ == "__main__":
    stamina.instrumentation.set_on_retry_hooks([])
    for part in sys.argv[1:] or ["overhead", "rate-limit", "overload", "spend-cap"]:
        overhead() if part == "overhead" else storm(part)
