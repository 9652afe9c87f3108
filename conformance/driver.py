"""Runs the functions of one Python program on a clock that skips every pause and timeout.

Usage: driver.py PROGRAM OUTPUT, with a JSON list of [function, base URL, draw] on stdin.
Writes what each run did to OUTPUT, as JSON.
"""

import asyncio
import importlib
import inspect
import json
import os
import sys
from dataclasses import asdict
from pathlib import Path

from wire import Hung, Record, Wire


def main() -> None:
    wire = Wire()
    wire.fix_draws()
    path = Path(sys.argv[1])
    sys.path.append(str(path.parent))
    program = vars(importlib.import_module(path.stem))
    # A task retries only under a worker, so its program says how to run one.
    work = program.get("_work", lambda function: function())
    results = []
    for name, url, draw in json.load(sys.stdin):
        # An old release of a wrapper may drop the URL that it is given.
        os.environ.update(dict.fromkeys(["BASE_URL", "OPENAI_BASE_URL", "OPENAI_API_BASE", "ANTHROPIC_BASE_URL"], url))
        wire.record = Record(draw)
        ending = "returned"
        try:
            if inspect.iscoroutine(result := work(program[name])):
                asyncio.run(result)
        except (Exception, Hung) as error:  # noqa: BLE001 - every program is meant to fail, each in its own way.
            ending = f"{type(error).__name__}: {error}"
        results.append({**asdict(wire.record), "ending": " ".join(ending.split())[:200]})
    Path(sys.argv[2]).write_text(json.dumps(results))


if __name__ == "__main__":
    main()
