"""Compares what a program did with what `retrylint budget` predicts."""

import json
import math
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Any

from measure import HERE, HIGHEST_DRAW, Case, Run

TABLES = HERE.parent / "rules" / "libraries"
LIST_PINS = "import importlib.metadata as m; [print(f'{it.name}=={it.version}') for it in m.distributions()]"
# For rounding.
SLACK_SECONDS = 0.3

Count = int | str | None


def check(binary: Path, case: Case, runs: list[Run], project: Path) -> list[str]:
    """Compares the runs, and then makes sure that a wrong table would have been caught."""
    problems = [f"{run} sent nothing: {run.ending}" for run in runs if run.requests == 0]
    problems = problems or differences(binary, project, runs)
    if problems or case.table is None:
        return problems
    table = (TABLES / case.language / f"{case.table}.toml").read_text()
    changed = re.sub(rf"(?m)^{case.fact} = (\d+)$", lambda old: f"{case.fact} = {int(old[1]) + 1}", table, count=1)
    (project / "changed.toml").write_text(changed)
    (project / "retrylint.toml").write_text('tables = ["changed.toml"]\n')
    if differences(binary, project, runs):
        return []
    return [f"adding one to `{case.fact}` in {case.table}.toml changes no prediction"]


def lay_out(case: Case, scratch: Path, python: str = sys.executable) -> Path:
    """Makes a project of one program, with the versions that it really ran on."""
    project = Path(tempfile.mkdtemp(dir=scratch))
    (project / "src").mkdir()
    (project / "retrylint.toml").touch()
    if case.language == "rust":
        shutil.copy(scratch / "rust" / "src" / "bin" / f"{case.program}.rs", project / "src" / "main.rs")
        for name in ["Cargo.toml", "Cargo.lock"]:
            shutil.copy(scratch / "rust" / name, project)
    else:
        shutil.copy(HERE / "python" / f"{case.program}.py", project / "src")
        (project / "requirements.txt").write_text(pins(python))
    return project


def pins(python: str) -> str:
    return subprocess.check_output([python, "-c", LIST_PINS], text=True)


def differences(binary: Path, project: Path, runs: list[Run], *, allow_unknown: bool = False) -> list[str]:
    paths = {failure: budget(binary, project, failure) for failure in {run.failure for run in runs}}
    problems = []
    for run in runs:
        own = [path for path in paths[run.failure] if run.function in (None, path["function"])]
        requests = worst([path["requests"] for path in own])
        if allow_unknown and (requests is None or not own):
            continue
        if run.requests not in (None, requests):
            problems.append(f"{run} sent {run.requests}, predicted {requests}")
        elif run.seconds is not None and own:
            times = [math.inf if path["seconds"] == "unbounded" else path["seconds"] for path in own]
            if allow_unknown and None in times:
                continue
            # The highest draw falls just short of its range's end.
            longest = run.seconds / HIGHEST_DRAW + run.lag
            if None in times or not run.seconds - SLACK_SECONDS <= max(times) <= longest + SLACK_SECONDS:
                problems.append(f"{run} can take {run.seconds:.2f} s, predicted {times}")
    return problems


def budget(binary: Path, project: Path, failure: str) -> Any:
    command = [str(binary), "budget", "--on", failure, "--format", "json", "."]
    output = subprocess.run(command, cwd=project, capture_output=True, text=True, check=False)
    if output.returncode != 0:
        sys.exit(f"retrylint failed:\n{output.stderr}")
    return json.loads(output.stdout)["paths"]


def worst(counts: list[Count]) -> Count:
    """A request with no retry over it has no path in the budget, and is sent once."""
    if "unbounded" in counts:
        return "unbounded"
    numbers = [count for count in counts if isinstance(count, int)]
    return max(numbers, default=1) if len(numbers) == len(counts) else None
