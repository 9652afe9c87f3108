"""Runs the `entry` of programs, all in one process, on a clock that skips every pause.

Usage: fixed_driver.py FOLDER=BASE_URL...
Prints one line of JSON for each run: each request, line of output and pause in order, and then how it ended.
"""

import asyncio
import contextlib
import importlib
import inspect
import io
import json
import os
import random
import re
import runpy
import signal
import sys
import time
from collections.abc import Callable
from pathlib import Path
from unittest.mock import patch

from wire import Wire

CLIENTS = {"openai": ["OpenAI", "AsyncOpenAI"], "anthropic": ["Anthropic", "AsyncAnthropic"]}
# No pause takes any time, so a run that lasts this long is waiting for a lock.
DEADLOCK_SECONDS = 60

events: list[str | float] = []


class Deadlock(BaseException):
    """Passes through the handlers of a retry."""


class Output(io.StringIO):
    def write(self, text: str) -> int:
        events.append(f"printed {text}")
        return len(text)


def main() -> None:
    record_pauses()
    fix_draws()
    direct_clients()
    sys.addaudithook(record_request)
    signal.signal(signal.SIGALRM, report_deadlock)
    sys.dont_write_bytecode = True
    for job in sys.argv[1:]:
        folder, _, os.environ["SERVICE_URL"] = job.partition("=")
        events.clear()
        events.append(run(Path(folder)))
        print(json.dumps(events))


def run(folder: Path) -> str:
    sys.path[0] = str(folder)
    # Programs share the names of their modules.
    for module in folder.glob("*.py"):
        sys.modules.pop(module.stem, None)
    signal.alarm(DEADLOCK_SECONDS)
    try:
        with contextlib.redirect_stdout(Output()):
            result = runpy.run_path(str(folder / "app.py"))["entry"]("hello")
            ending = f"returned {asyncio.run(result) if inspect.iscoroutine(result) else result!r}"
    except (Exception, Deadlock) as error:  # noqa: BLE001 - every program is meant to fail, each in its own way.
        ending = f"{type(error).__name__}: {error}"
    # Each run has its own port and path on the server, and its objects have their own addresses.
    return re.sub(r"(:|/|port=)\d+|0x[0-9a-f]+", "", " ".join(ending.split()))


def record_pauses() -> None:
    Wire()
    skip, skip_async = time.sleep, asyncio.sleep

    def sleep(seconds: float) -> None:
        events.append(seconds)
        skip(seconds)

    async def sleep_async(seconds: float, result: object = None) -> object:
        events.append(seconds)
        return await skip_async(seconds, result)

    patch.object(time, "sleep", sleep).start()
    patch.object(asyncio, "sleep", sleep_async).start()


def fix_draws() -> None:
    """Makes each draw give the middle of its range. It still moves the generator on, which a program may show."""
    draw = random.random

    def middle(low: float = 0, high: float = 1) -> float:
        draw()
        return (low + high) / 2

    patch.multiple(random, random=middle, uniform=middle).start()
    patch.object(random.SystemRandom, "random", lambda _: 0.5).start()


def direct_clients() -> None:
    """Hands every SDK client the server's address."""

    def directed(construct: Callable[..., None]) -> Callable[..., None]:
        return lambda self, **options: construct(self, **{**options, "base_url": os.environ["SERVICE_URL"]})

    for module, names in CLIENTS.items():
        for name in names:
            client = getattr(importlib.import_module(module), name)
            client.__init__ = directed(client.__init__)


def record_request(event: str, arguments: tuple[object, ...]) -> None:
    # The server closes each connection, so there is one for each request.
    if event == "socket.connect":
        events.append("request")


def report_deadlock(*_: object) -> None:
    raise Deadlock


if __name__ == "__main__":
    main()
