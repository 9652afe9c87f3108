"""Runs the functions of one Python program on a clock that skips every pause.

Usage: driver.py PROGRAM FUNCTION=BASE_URL...
Prints one line for each run: how it ended.
"""

import asyncio
import contextlib
import inspect
import os
import random
import runpy
import sys
import time
from unittest.mock import patch


def main() -> None:
    skip_pauses()
    program = runpy.run_path(sys.argv[1])
    for run in sys.argv[2:]:
        name, _, os.environ["BASE_URL"] = run.partition("=")
        ending = "returned"
        try:
            with contextlib.redirect_stdout(sys.stderr):
                function = program[name]
                # A Celery task retries only under a worker, which `apply` stands in for.
                result = function.apply().get() if hasattr(function, "apply") else function()
                if inspect.iscoroutine(result):
                    asyncio.run(result)
        except Exception as error:  # noqa: BLE001 - every program is meant to fail, each in its own way.
            ending = f"{type(error).__name__}: {error}"
        print(" ".join(ending.split())[:200])


def skip_pauses() -> None:
    """Makes a pause move the clocks on, so that deadlines still end a retry when they would."""
    skipped = 0.0
    wall, monotonic, yield_to_loop = time.time, time.monotonic, asyncio.sleep

    def sleep(seconds: float) -> None:
        nonlocal skipped
        skipped += seconds

    async def sleep_async(seconds: float, result: object = None) -> object:
        sleep(seconds)
        return await yield_to_loop(0, result)

    patch.multiple(time, sleep=sleep, time=lambda: wall() + skipped, monotonic=lambda: monotonic() + skipped).start()
    patch.object(asyncio, "sleep", sleep_async).start()
    # Under a deadline the count depends on the draw. retrylint predicts it for the middle of the range.
    patch.object(random, "uniform", lambda low, high: (low + high) / 2).start()


if __name__ == "__main__":
    main()
