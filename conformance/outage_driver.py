"""Calls `entry` in the working directory's app.py again and again, from several workers, until an outage ends.

Usage: outage_driver.py BASE_URL WORKERS SECONDS real|skipping
On the skipping clock, each worker's time is the sum of the pauses that it asks for.
"""

import asyncio
import contextlib
import importlib
import inspect
import os
import runpy
import sys
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextvars import ContextVar
from pathlib import Path
from typing import Any
from unittest.mock import patch

URL, WORKERS, SECONDS, IS_REAL = sys.argv[1], int(sys.argv[2]), float(sys.argv[3]), sys.argv[4] == "real"
CLIENTS = {"openai": ["OpenAI", "AsyncOpenAI"], "anthropic": ["Anthropic", "AsyncAnthropic"]}
real_sleep, real_sleep_async = time.sleep, asyncio.sleep


class Over(SystemExit):
    """The outage has ended. Retries let this kind of exception through."""


class Clock:
    """One worker's time."""

    def __init__(self) -> None:
        self.started, self.paused = time.monotonic(), 0.0

    def pause(self, seconds: float) -> float:
        """Gives the time to really sleep."""
        now = time.monotonic() - self.started if IS_REAL else self.paused
        self.paused += seconds
        if now + seconds >= SECONDS:
            raise Over
        return seconds if IS_REAL else 0


clock: ContextVar[Clock] = ContextVar("clock")


def main() -> None:
    os.environ.update(SERVICE_URL=URL, OPENAI_API_KEY="dummy")
    source = "".join(path.read_text() for path in Path.cwd().glob("*.py"))
    for module in (module for module in CLIENTS if module in source):
        for name in CLIENTS[module]:
            aim_at_server(getattr(importlib.import_module(module), name))
    patch.object(time, "sleep", sleep).start()
    patch.object(asyncio, "sleep", sleep_async).start()
    sys.path.insert(0, "")
    entry = runpy.run_path("app.py")["entry"]
    if inspect.iscoroutinefunction(entry):
        asyncio.run(work_together(entry))
    else:
        with ThreadPoolExecutor(WORKERS) as pool:
            list(pool.map(work, [entry] * WORKERS))


def aim_at_server(client: Any) -> None:
    original = client.__init__
    client.__init__ = lambda self, **options: original(self, **options | {"base_url": URL, "api_key": "dummy"})


def sleep(seconds: float) -> None:
    real_sleep(clock.get().pause(seconds))


async def sleep_async(seconds: float) -> None:
    await real_sleep_async(clock.get().pause(seconds) if seconds else 0)


def work(entry: Callable[[str], object]) -> None:
    clock.set(Clock())
    with contextlib.suppress(Over):
        while True:
            sleep(0)
            with contextlib.suppress(Exception):
                entry("hello")


async def work_together(entry: Callable[[str], Any]) -> None:
    async def work_async() -> None:
        clock.set(Clock())
        with contextlib.suppress(Over):
            while True:
                clock.get().pause(0)
                with contextlib.suppress(Exception):
                    await entry("hello")

    await asyncio.gather(*(work_async() for _ in range(WORKERS)))


if __name__ == "__main__":
    main()
