"""Runs the `entry` of measured programs, all in one process, on a clock that skips every pause.

Usage: fixed_driver.py FOLDER=BASE_URL...
Prints one line for each run: how it ended.
"""

import asyncio
import contextlib
import inspect
import os
import runpy
import sys

from driver import skip_pauses

URL_VARIABLES = ["SERVICE_URL", "OPENAI_BASE_URL", "OPENAI_API_BASE", "ANTHROPIC_BASE_URL"]


def main() -> None:
    skip_pauses()
    for run in sys.argv[1:]:
        folder, _, url = run.partition("=")
        os.environ.update(dict.fromkeys(URL_VARIABLES, url))
        sys.path[0] = folder
        # Each program has a module of this name, which builds its client from the variables.
        sys.modules.pop("backend", None)
        ending = "returned"
        try:
            with contextlib.redirect_stdout(sys.stderr):
                result = runpy.run_path(f"{folder}/app.py")["entry"]("hello")
                if inspect.iscoroutine(result):
                    asyncio.run(result)
        except Exception as error:  # noqa: BLE001 - every program is meant to fail, each in its own way.
            ending = f"{type(error).__name__}: {error}"
        print(" ".join(ending.split())[:200])


if __name__ == "__main__":
    main()
