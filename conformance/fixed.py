"""Runs programs before and after their fixes, against a server that always fails, and compares what they do.

Run it with a Python that has the libraries installed; `.ci/conformance` sets one up.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from measure import HERE, RUST_TARGET, execute
from predict import worst
from server import Server

CASES = HERE.parent / "accuracy" / "cases"
HAZARDS = HERE.parent / "tests" / "data" / "fixes"
# Sums of floats differ in their last digits.
TOLERANCE = 1e-6
# A fix that is wrong as code ends a program with one of these.
MISTAKES = ("NameError", "UnboundLocalError", "TypeError", "AttributeError", "ImportError", "SyntaxError")

# A program's name, and the failure that it meets.
Run = tuple[str, str]


@dataclass(frozen=True)
class Trace:
    """What a program did on one failure."""

    # Each request and line of output, and then the ending.
    actions: list[str]
    # The pauses before the first request, between each two, and after the last.
    pauses: list[list[float]]

    @classmethod
    def parse(cls, line: str) -> "Trace":
        trace = cls([], [[]])
        for event in json.loads(line):
            (trace.actions if isinstance(event, str) else trace.pauses[-1]).append(event)
            if event == "request":
                trace.pauses.append([])
            # A program that makes several calls says when each is over. What it slept till then led to no try.
            if event == "printed done":
                trace.pauses[-1].clear()
        return trace


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="retrylint")
    parser.add_argument("--language", action="append", choices=["python", "rust"])
    options = parser.parse_args()
    binary, languages = options.binary.resolve(), options.language or ["python", "rust"]
    problems = []
    with tempfile.TemporaryDirectory() as folder:
        if "python" in languages:
            problems += check_python(binary, Path(folder))
        if "rust" in languages:
            problems += check_rust(binary, Path(folder))
    print("\n".join([*problems, f"{len(problems)} problems"]))
    return 1 if problems else 0


def check_python(binary: Path, scratch: Path) -> list[str]:
    source = CASES / "measured-python"
    measured: dict[str, dict[str, object]] = json.loads((source / "measured.json").read_text())
    programs = [*(source / name for name in measured), *sorted(HAZARDS.iterdir())]
    stages = {"before": [], "safe": ["--fix"], "unsafe": ["--fix", "--unsafe-fixes"]}
    with ThreadPoolExecutor(os.cpu_count()) as pool:
        for stage, flags in stages.items():
            copies = [Path(shutil.copytree(it, scratch / stage / it.name)) for it in programs]
            for copy in copies:
                shutil.copy(source / "requirements.txt", copy)
            left = sum(pool.map(partial(findings, binary, flags=flags), copies), Counter[str]())
            print(f"{stage}: {left.total()} findings, {dict(left.most_common())}", flush=True)

    def runs(stage: str, earlier: str) -> list[Run]:
        changed = [it.name for it in programs if sources(scratch / earlier / it.name) != sources(scratch / stage / it.name)]
        print(f"{stage}: {len(changed)} of {len(programs)} programs changed", flush=True)
        return [(name, failure) for name in changed for failure in measured.get(name, ["500"])]

    def ends(run: Run) -> bool:
        return measured.get(run[0], {}).get(run[1]) != "unbounded"

    safe, unsafe = list(filter(ends, runs("safe", "before"))), runs("unsafe", "safe")
    counts = {run: predicted(binary, scratch / "unsafe" / run[0], run[1]) for run in unsafe if run[0] in measured}
    unsafe = [run for run in unsafe if counts.get(run) != "unbounded"]
    before = traces(scratch / "before", sorted({*safe, *filter(ends, unsafe)}))
    print(f"{len(safe)} runs after safe fixes, {len(unsafe)} after unsafe ones", flush=True)

    problems = [] if safe and unsafe else ["one kind of fix was never applied"]
    for run, after in traces(scratch / "safe", safe).items():
        problems += [f"{run} after safe fixes {it}" for it in safe_differences(before[run], after)]
    for run, after in traces(scratch / "unsafe", unsafe).items():
        sent, ending = after.actions.count("request"), after.actions[-1]
        if counts.get(run, sent) != sent:
            problems.append(f"{run} after unsafe fixes sent {sent} requests, and {counts[run]} were predicted")
        if (run in before and ending != before[run].actions[-1]) or ending.startswith(MISTAKES):
            problems.append(f"{run} after unsafe fixes has a new ending: {ending}")
    return problems


def safe_differences(before: Trace, after: Trace) -> list[str]:
    """All but the pauses must be the same. One between two requests may grow, and those after the last may go."""
    if before.actions != after.actions:
        return [f"did {after.actions}, not {before.actions}"]
    if before.pauses[0] != after.pauses[0]:
        return [f"paused {after.pauses[0]} before any request, not {before.pauses[0]}"]
    between = zip(before.pauses[1:-1], after.pauses[1:-1], strict=True)
    return [f"paused {new} between requests, not {old}" for old, new in between if sum(new) < sum(old) - TOLERANCE]


def traces(stage: Path, runs: list[Run]) -> dict[Run, Trace]:
    with Server() as server:
        jobs = [f"{stage / name}={server.cue(provider(name), failure).url}" for name, failure in runs]
        done = execute([sys.executable, str(HERE / "fixed_driver.py"), *jobs], stage)
    if done.returncode != 0:
        sys.exit(f"the programs did not run:\n{done.stderr}")
    return dict(zip(runs, map(Trace.parse, done.stdout.splitlines()), strict=True))


def sources(project: Path) -> dict[str, str]:
    return {file.name: file.read_text() for file in project.glob("*.py")}


def provider(name: str) -> str:
    library = name.partition("-")[2]
    return "openai" if library == "langchain" else library


def findings(binary: Path, project: Path, flags: Sequence[str] = ()) -> Counter[str]:
    report = json.loads(retrylint(binary, project, "check", "--format", "json", *flags))
    return Counter(finding["rule"] for finding in report["findings"])


def predicted(binary: Path, project: Path, failure: str) -> int | str | None:
    paths = json.loads(retrylint(binary, project, "budget", "--format", "json", "--on", failure))["paths"]
    return worst([path["requests"] for path in paths])


def retrylint(binary: Path, project: Path, *arguments: str) -> str:
    done = subprocess.run([binary, *arguments, "--isolated"], cwd=project, capture_output=True, text=True, check=False)
    if done.returncode > 1:
        sys.exit(f"retrylint failed on {project.name}:\n{done.stderr}")
    return done.stdout


def check_rust(binary: Path, scratch: Path) -> list[str]:
    """Compiles the fixed examples and measured programs, as one package on the suite's own crates."""
    package = scratch / "rust"
    shutil.copytree(HERE.parent / "examples" / "fixes" / "rust" / "src", package / "src")
    shutil.copytree(CASES / "measured-rust" / "src" / "bin", package / "src" / "bin")
    shutil.copy(HERE / "rust" / "Cargo.lock", package)
    manifest = (HERE / "rust" / "Cargo.toml").read_text()
    manifest = manifest.replace("[dependencies]\n", '[dependencies]\nfastrand = "2"\n')
    (package / "Cargo.toml").write_text(manifest.replace('"rt",', '"rt", "rt-multi-thread",'))
    before, after = findings(binary, package), findings(binary, package, ["--fix", "--unsafe-fixes"])
    print(f"Rust: {before.total()} findings, {after.total()} left", flush=True)
    command = ["cargo", "check", "--quiet", "--all-targets", "--target-dir", str(RUST_TARGET)]
    compiles = subprocess.run(command, cwd=package, check=False).returncode == 0
    return [] if compiles else ["the fixed Rust programs do not compile"]


if __name__ == "__main__":
    sys.exit(main())
