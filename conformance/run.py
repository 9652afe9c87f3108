"""Checks that the real libraries send as many requests, and can take as long, as `retrylint budget` predicts.

Run it with a Python that has the libraries installed; `.ci/conformance` sets one up.
"""

import argparse
import os
import re
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from measure import HERE, RUST_TARGET, Case, Run, measure_python, measure_rust, read_cases
from predict import check, lay_out
from server import Server


def main() -> int:
    options = arguments()
    cases = [case for language in options.language or ["python", "rust"] for case in read_cases(language)]
    cases = [case for case in cases if options.only in case.program and not case.needs]
    if not cases:
        sys.exit("no program matches")
    with tempfile.TemporaryDirectory() as folder, Server() as server, ThreadPoolExecutor(os.cpu_count()) as pool:
        scratch = Path(folder)
        if any(case.language == "rust" for case in cases):
            build_rust(scratch / "rust", newest=options.newest)

        def measure(case: Case) -> list[Run]:
            return measure_rust(case, server, scratch) if case.language == "rust" else measure_python(case, server)

        faults = counts = times = 0
        for case, runs in zip(cases, pool.map(measure, cases), strict=True):
            counts += len(runs)
            times += sum(run.seconds is not None for run in runs)
            if options.binary is None:
                lines = [f"{run}: {run.requests} requests, {run.seconds} s ({run.ending})" for run in runs]
            else:
                lines = check(options.binary.resolve(), case, runs, lay_out(case, scratch))
                faults += len(lines)
            for line in lines:
                print(f"{case.program}: {line}", flush=True)
    print(f"{counts} counts and {times} times from {len(cases)} programs, {faults} problems")
    return 1 if faults else 0


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", nargs="?", type=Path, help="retrylint; without it the real runs are only printed")
    parser.add_argument("--language", action="append", choices=["python", "rust"])
    parser.add_argument("--only", default="", metavar="TEXT", help="run the programs whose name holds this")
    parser.add_argument("--newest", action="store_true", help="build on the newest crates, not the locked ones")
    return parser.parse_args()


def build_rust(package: Path, *, newest: bool) -> None:
    shutil.copytree(HERE / "rust", package, ignore=shutil.ignore_patterns("target"))
    if newest:
        manifest = package / "Cargo.toml"
        manifest.write_text(re.sub(r'"=[\d.]+"', '"*"', manifest.read_text()))
        (package / "Cargo.lock").unlink(missing_ok=True)
    subprocess.run(["cargo", "build", "--quiet", "--bins", "--target-dir", RUST_TARGET], cwd=package, check=True)


if __name__ == "__main__":
    sys.exit(main())
