"""Checks that real workers send as many requests during an outage as `retrylint outage` predicts.

The programs are measured ones from accuracy/cases. Each runs on the real libraries against a loopback server.
"""

import argparse
import json
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from server import Server

HERE = Path(__file__).resolve().parent
CASES = HERE.parent / "accuracy" / "cases" / "measured-python"
PROGRAMS = [
    "001-httpx", "002-requests", "003-openai", "005-requests", "008-anthropic",
    "013-openai", "014-httpx", "016-langchain", "018-anthropic", "019-httpx",
]
TOLERANCE = 0.1


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path)
    parser.add_argument("programs", nargs="*", default=PROGRAMS)
    parser.add_argument("--workers", type=int, default=3)
    parser.add_argument("--minutes", type=float, default=1)
    parser.add_argument("--real-time", action="store_true", help="sleep through the pauses, and do not skip them")
    options = parser.parse_args()
    with Server() as server, ThreadPoolExecutor(len(options.programs) if options.real_time else 2) as pool:
        results = list(pool.map(lambda program: agrees(program, server, options), options.programs))
    print(f"{sum(results)} of {len(results)} programs are within {TOLERANCE:.0%}")
    return 0 if all(results) else 1


def agrees(program: str, server: Server, options: argparse.Namespace) -> bool:
    size = ["--workers", str(options.workers), "--minutes", str(options.minutes)]
    command = [options.binary.resolve(), "outage", "--isolated", "--format", "json", *size]
    with tempfile.TemporaryDirectory() as folder:
        # A copy is a project of its own.
        for source in [*(CASES / program).glob("*.py"), CASES / "requirements.txt"]:
            Path(folder, source.name).write_bytes(source.read_bytes())
        replayed = subprocess.run(command, cwd=folder, capture_output=True, check=True)
        path = json.loads(replayed.stdout)["paths"][0]
        cue = server.cue(path["target"], path["failure"])
        clock = "real" if options.real_time else "skipping"
        arguments = [cue.url, str(options.workers), str(options.minutes * 60), clock]
        subprocess.run([sys.executable, HERE / "outage_driver.py", *arguments], cwd=folder, env={}, check=True)
    error = (path["requests"] or 0) / cue.requests - 1
    print(f"{program} on {path['failure']}: sent {cue.requests}, predicted {path['requests']} ({error:+.1%})", flush=True)
    return bool(abs(error) <= TOLERANCE)


if __name__ == "__main__":
    sys.exit(main())
