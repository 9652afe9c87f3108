"""Checks that the real libraries send as many requests as `retrylint budget` predicts.

Run it with a Python that has the libraries installed; `.ci/conformance` sets one up.
"""

import argparse
import ast
import importlib.metadata
import json
import os
import re
import shutil
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from server import Server

HERE = Path(__file__).resolve().parent
TABLES = HERE.parent / "rules" / "libraries"
RUST_TARGET = Path(os.environ.get("CARGO_TARGET_DIR", HERE.parent / "target")).resolve() / "conformance" / "rust"
SECONDS_PER_PROGRAM = 300
KEYS = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GROQ_API_KEY", "GOOGLE_API_KEY"]
# Programs see no real key or setting, and their libraries look nothing up.
ENVIRONMENT = {
    **dict.fromkeys([*KEYS, "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"], "dummy"),
    "AWS_EC2_METADATA_DISABLED": "true",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
}

Count = int | str | None


@dataclass(frozen=True)
class Case:
    """A row of a `cases.toml`."""

    language: str
    program: str
    provider: str
    on: list[str]
    table: str | None = None
    fact: str | None = None


@dataclass(frozen=True)
class Run:
    """What one function sent on one failure. A Rust program runs whole, so it names no function."""

    function: str | None
    failure: str
    requests: int
    ending: str


def main() -> int:
    options = arguments()
    cases = [case for language in options.language or ["python", "rust"] for case in read_cases(language)]
    cases = [case for case in cases if options.only in case.program]
    if not cases:
        sys.exit("no program matches")
    with tempfile.TemporaryDirectory() as folder, Server() as server, ThreadPoolExecutor(os.cpu_count()) as pool:
        scratch = Path(folder)
        if any(case.language == "rust" for case in cases):
            build_rust(scratch / "rust", newest=options.newest)
        faults = total = 0
        for case, runs in zip(cases, pool.map(lambda case: measure(case, server, scratch), cases), strict=True):
            total += len(runs)
            problems = [f"{label(run)} sent nothing: {run.ending}" for run in runs if run.requests == 0]
            if options.binary is None:
                for run in runs:
                    print(f"{case.program}: {label(run)}: {run.requests} ({run.ending})")
            else:
                problems += check(options.binary.resolve(), case, runs, scratch)
            faults += len(problems)
            for problem in problems:
                print(f"{case.program}: {problem}", flush=True)
    print(f"{total} counts from {len(cases)} programs, {faults} problems")
    return 1 if faults else 0


def arguments() -> argparse.Namespace:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", nargs="?", type=Path, help="retrylint; without it the real counts are only printed")
    parser.add_argument("--language", action="append", choices=["python", "rust"])
    parser.add_argument("--only", default="", metavar="TEXT", help="run the programs whose name holds this")
    parser.add_argument("--newest", action="store_true", help="build on the newest crates, not the locked ones")
    return parser.parse_args()


def read_cases(language: str) -> list[Case]:
    rows = tomllib.loads((HERE / language / "cases.toml").read_text())["case"]
    return [Case(language, **row) for row in rows]


def label(run: Run) -> str:
    return f"{run.function or 'main'} on {run.failure}"


def build_rust(package: Path, *, newest: bool) -> None:
    shutil.copytree(HERE / "rust", package, ignore=shutil.ignore_patterns("target"))
    if newest:
        manifest = package / "Cargo.toml"
        manifest.write_text(re.sub(r'"=[\d.]+"', '"*"', manifest.read_text()))
        (package / "Cargo.lock").unlink(missing_ok=True)
    subprocess.run(["cargo", "build", "--quiet", "--bins", "--target-dir", RUST_TARGET], cwd=package, check=True)


def measure(case: Case, server: Server, scratch: Path) -> list[Run]:
    if case.language == "rust":
        runs = []
        for failure in case.on:
            cue = server.cue(case.provider, failure)
            done = execute([str(RUST_TARGET / "debug" / case.program)], scratch, BASE_URL=cue.url)
            runs.append(Run(None, failure, cue.requests, f"exit {done.returncode}"))
        return runs

    program = HERE / "python" / f"{case.program}.py"
    definitions = ast.parse(program.read_text()).body
    names = [node.name for node in definitions if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
    cues = [(name, server.cue(case.provider, failure)) for name in names for failure in case.on]
    jobs = [f"{name}={cue.url}" for name, cue in cues]
    done = execute([sys.executable, str(HERE / "driver.py"), str(program), *jobs], scratch)
    if done.returncode != 0:
        sys.exit(f"{case.program} did not run:\n{done.stderr}")
    endings = done.stdout.splitlines()[-len(cues) :]
    return [Run(name, cue.failure, cue.requests, ending) for (name, cue), ending in zip(cues, endings, strict=True)]


def execute(command: list[str], home: Path, **variables: str) -> subprocess.CompletedProcess[str]:
    environment = {**ENVIRONMENT, "HOME": str(home), **variables}
    return subprocess.run(
        command, env=environment, cwd=home, capture_output=True, text=True, timeout=SECONDS_PER_PROGRAM, check=False
    )


def check(binary: Path, case: Case, runs: list[Run], scratch: Path) -> list[str]:
    """Compares the counts, and then makes sure that a wrong table would have been caught."""
    project = lay_out(case, scratch)
    problems = differences(binary, project, runs)
    if problems or case.table is None:
        return problems
    table = (TABLES / case.language / f"{case.table}.toml").read_text()
    changed = re.sub(rf"(?m)^{case.fact} = (\d+)$", lambda old: f"{case.fact} = {int(old[1]) + 1}", table, count=1)
    (project / "changed.toml").write_text(changed)
    (project / "retrylint.toml").write_text('tables = ["changed.toml"]\n')
    if differences(binary, project, runs):
        return []
    return [f"adding one to `{case.fact}` in {case.table}.toml changes no prediction"]


def lay_out(case: Case, scratch: Path) -> Path:
    """Makes a project of one program, with the versions that it really ran on."""
    project = scratch / "projects" / case.language / case.program
    (project / "src").mkdir(parents=True)
    (project / "retrylint.toml").touch()
    if case.language == "rust":
        shutil.copy(scratch / "rust" / "src" / "bin" / f"{case.program}.rs", project / "src" / "main.rs")
        for name in ["Cargo.toml", "Cargo.lock"]:
            shutil.copy(scratch / "rust" / name, project)
    else:
        shutil.copy(HERE / "python" / f"{case.program}.py", project / "src")
        pins = [f"{package.name}=={package.version}\n" for package in importlib.metadata.distributions()]
        (project / "requirements.txt").write_text("".join(pins))
    return project


def differences(binary: Path, project: Path, runs: list[Run]) -> list[str]:
    paths = {}
    for failure in {run.failure for run in runs}:
        command = [str(binary), "budget", "--on", failure, "--format", "json", "."]
        output = subprocess.run(command, cwd=project, capture_output=True, text=True, check=False)
        if output.returncode != 0:
            sys.exit(f"retrylint failed on {project.name}:\n{output.stderr}")
        paths[failure] = json.loads(output.stdout)["paths"]
    problems = []
    for run in runs:
        own = [path for path in paths[run.failure] if run.function in (None, path["function"])]
        predicted = worst([path["requests"] for path in own])
        if predicted != run.requests:
            problems.append(f"{label(run)} sent {run.requests}, predicted {predicted}")
    return problems


def worst(counts: list[Count]) -> Count:
    """A request with no retry over it has no path in the budget, and is sent once."""
    if "unbounded" in counts:
        return "unbounded"
    numbers = [count for count in counts if isinstance(count, int)]
    return max(numbers, default=1) if len(numbers) == len(counts) else None


if __name__ == "__main__":
    sys.exit(main())
