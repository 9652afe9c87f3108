"""Runs the conformance programs on the real libraries."""

import ast
import contextlib
import json
import os
import signal
import subprocess
import sys
import tempfile
import tomllib
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from server import Server

HERE = Path(__file__).resolve().parent
CACHE = Path(os.environ.get("CARGO_TARGET_DIR", HERE.parent / "target")).resolve() / "conformance"
RUST_TARGET = CACHE / "rust"
SECONDS_PER_PROGRAM = 600
KEYS = ["OPENAI_API_KEY", "ANTHROPIC_API_KEY", "GROQ_API_KEY", "GOOGLE_API_KEY"]
SWITCHES = ["AWS_EC2_METADATA_DISABLED", "OTEL_SDK_DISABLED", "DO_NOT_TRACK"]
SWITCHES += ["CREWAI_DISABLE_TELEMETRY", "OPENAI_AGENTS_DISABLE_TRACING", "HF_HUB_DISABLE_TELEMETRY"]
SWITCHES += ["LITELLM_LOCAL_MODEL_COST_MAP", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS"]
# Programs see no real key or setting, and their libraries look nothing up.
ENVIRONMENT = {
    **dict.fromkeys([*KEYS, "AWS_ACCESS_KEY_ID", "AWS_SECRET_ACCESS_KEY"], "dummy"),
    **dict.fromkeys(SWITCHES, "True"),
    **dict.fromkeys(["HAYSTACK_TELEMETRY_ENABLED", "PREFECT_SERVER_ANALYTICS_ENABLED"], "false"),
    "PREFECT_SERVER_EPHEMERAL_STARTUP_TIMEOUT_SECONDS": "300",
}
# The failures on which time is compared too. That takes a run at each end of the random range.
TIMED = ["429", "503", "timeout"]
HIGHEST_DRAW = 0.999999


@dataclass(frozen=True)
class Case:
    """A row of a `cases.toml`, which explains the keys."""

    language: str
    program: str
    covers: list[str]
    provider: str
    on: list[str]
    table: str | None = None
    fact: str | None = None
    oldest: str | None = None
    needs: list[str] = field(default_factory=list)
    deadlines: list[str] = field(default_factory=list)
    untimed: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class Run:
    """What one function did on one failure. A Rust program runs whole, so it names no function."""

    function: str | None
    failure: str
    # `None` if it hung.
    requests: int | None
    ending: str
    # The longest pauses, and a whole timeout for each request.
    seconds: float | None = None
    # How far short of the truth `seconds` may fall on a busy machine.
    lag: float = 0

    def __str__(self) -> str:
        return f"{self.function or 'main'} on {self.failure}"


def read_cases(language: str) -> list[Case]:
    rows = tomllib.loads((HERE / language / "cases.toml").read_text())["case"]
    return [Case(language, **row) for row in rows]


def measure_rust(case: Case, server: Server, scratch: Path) -> list[Run]:
    runs = []
    for failure in case.on:
        cue = server.cue(case.provider, failure)
        done = execute([str(RUST_TARGET / "debug" / case.program)], scratch, BASE_URL=cue.url)
        runs.append(Run(None, failure, cue.requests, f"exit {done.returncode}"))
    return runs


def measure_python(case: Case, server: Server, python: str = sys.executable) -> list[Run]:
    program = HERE / "python" / f"{case.program}.py"
    definitions = ast.parse(program.read_text()).body
    names = [node.name for node in definitions if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef)]
    cues = {
        (name, failure, draw): server.cue(case.provider, failure)
        for name in names
        for failure in case.on
        for draw in (
            [0.5, 0.0, HIGHEST_DRAW] if failure in TIMED and name not in case.deadlines + case.untimed else [0.5]
        )
        # Under a deadline, the count on timeouts depends on how long each request takes.
        if not name.startswith("_") and not (failure == "timeout" and name in case.deadlines)
    }
    with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as home:
        jobs = json.dumps([[name, cue.url, draw] for (name, _, draw), cue in cues.items()])
        done = execute([python, str(HERE / "driver.py"), str(program), "runs.json"], Path(home), jobs)
        if not (output := Path(home, "runs.json")).exists():
            raise ChildProcessError(f"{case.program} did not run:\n{done.stderr[-2000:]}")
        records: dict[tuple[str, str, float], Any] = dict(zip(cues, json.loads(output.read_text()), strict=True))
    if strays := {host for record in records.values() for host in record["strays"]}:
        raise ChildProcessError(f"{case.program} tried to reach {', '.join(strays)}")

    runs = []
    for (name, failure, draw), cue in cues.items():
        if draw != 0.5:
            continue
        record = records[name, failure, draw]
        requests = record["ports"].count(server.closed_port) if failure == "connection" else cue.requests
        timeouts = records.get((name, "timeout", 0.5), {}).get("timeouts")
        seconds, lag = None, 0
        if timeouts and (name, failure, 0.0) in records:
            low, high = (records[name, failure, end]["pauses"] for end in (0.0, HIGHEST_DRAW))
            pauses = sum(map(max, low, high)) if len(low) == len(high) else max(sum(low), sum(high))
            seconds = pauses + requests * timeouts[0]
            lag = requests * records[name, "timeout", 0.5]["lag"]
        has_hung = float("inf") in record["timeouts"]
        runs.append(Run(name, failure, None if has_hung else requests, record["ending"], seconds, lag))
    return runs


def execute(command: list[str], home: Path, stdin: str = "", **variables: str) -> subprocess.CompletedProcess[str]:
    """Runs a program, and then ends any server that its library started and left behind."""
    environment = {**ENVIRONMENT, "HOME": str(home), **variables}
    with tempfile.TemporaryFile("w+") as stdout, tempfile.TemporaryFile("w+") as stderr:
        process = subprocess.Popen(
            command, env=environment, cwd=home, stdin=subprocess.PIPE, stdout=stdout, stderr=stderr, process_group=0
        )
        try:
            process.communicate(stdin.encode(), SECONDS_PER_PROGRAM)
        finally:
            with contextlib.suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
        stdout.seek(0)
        stderr.seek(0)
        return subprocess.CompletedProcess(command, process.returncode, stdout.read(), stderr.read())
