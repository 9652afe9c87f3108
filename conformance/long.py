"""Runs what is too slow for every change: the large frameworks, and each `[[before]]` row on both sides of its version.

Each gets an environment of its own. Run it through `.ci/conformance BINARY --long`.
"""

import argparse
import ast
import importlib.metadata
import os
import re
import subprocess
import sys
import tempfile
import tomllib
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

from measure import CACHE, HERE, Case, measure_python, read_cases
from predict import TABLES, check, differences, lay_out
from server import Server

UV = Path(sys.executable).with_name("uv")


@dataclass(frozen=True)
class Job:
    case: Case
    requirements: list[str]
    # An old release may lack part of what the program calls, and its model may say unknown.
    is_old: bool = False

    def __str__(self) -> str:
        return f"{self.case.program} with {self.requirements[0]}"


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="retrylint")
    parser.add_argument("--long", action="store_true", help=argparse.SUPPRESS)
    parser.add_argument("--only", default="", metavar="PATTERN", help="run the jobs whose name matches this")
    options = parser.parse_args()
    cases = read_cases("python")
    jobs = [Job(case, case.needs) for case in cases if case.needs] + boundary_jobs(cases)
    jobs = [job for job in jobs if re.search(options.only, str(job))]
    faults = 0
    with tempfile.TemporaryDirectory() as folder, Server() as server, ThreadPoolExecutor(os.cpu_count()) as pool:
        results = pool.map(lambda job: run(job, options.binary.resolve(), server, Path(folder)), jobs)
        for job, (outcome, problems) in zip(jobs, results, strict=True):
            faults += len(problems)
            print("\n  ".join([f"{job}: {outcome}", *problems]), flush=True)
    print(f"{len(jobs)} jobs, {faults} problems")
    return 1 if faults else 0


def boundary_jobs(cases: list[Case]) -> list[Job]:
    """The last release before each row's version, and the first from it on."""
    jobs = []
    for path in sorted((TABLES / "python").glob("*.toml")):
        table = tomllib.loads(path.read_text())
        name = table["name"]
        for row in table.get("before", []):
            case = next(case for case in cases if name in case.covers)
            others = [it for it in case.needs or imported_packages(case) if it.partition("==")[0] != name]
            sides = ["=="] if row["version"] == case.oldest else ["<", "=="]
            jobs += [Job(case, [f"{name}{side}{row['version']}", *others], is_old=True) for side in sides]
    return jobs


def imported_packages(case: Case) -> list[str]:
    nodes = ast.parse((HERE / "python" / f"{case.program}.py").read_text()).body
    modules = [node.module or "" for node in nodes if isinstance(node, ast.ImportFrom)]
    modules += [node.names[0].name for node in nodes if isinstance(node, ast.Import)]
    packages = importlib.metadata.packages_distributions()
    owners = [packages.get(module.partition(".")[0], []) for module in modules]
    # A namespace such as `google` has many owners, and none that a program needs beside its subject.
    return sorted({names[0].lower().replace("_", "-") for names in owners if len(names) == 1})


def run(job: Job, binary: Path, server: Server, scratch: Path) -> tuple[str, list[str]]:
    try:
        python = environment(job.requirements)
        runs = measure_python(job.case, server, python)
    except (ChildProcessError, subprocess.SubprocessError) as error:
        reason = str(error).strip().splitlines()[-1]
        return f"not run: {reason}", [] if job.is_old else [str(error)]
    project = lay_out(job.case, scratch, python)
    if not job.is_old:
        return f"{len(runs)} counts", check(binary, job.case, runs, project)
    sent = [run for run in runs if run.requests != 0]
    if not sent:
        return f"not run: {runs[0].ending}", []
    return f"{len(sent)} counts", differences(binary, project, sent, allow_unknown=True)


def environment(requirements: list[str]) -> str:
    venv = CACHE / "long" / re.sub(r"[^\w.=-]", "_", "-".join(requirements).replace("<", "-before-"))[:200]
    subprocess.run([UV, "venv", "--quiet", "--allow-existing", "--python", sys.executable, venv], check=True)
    command = [str(UV), "pip", "install", "--quiet", "--python", str(venv), *requirements]
    if (done := subprocess.run(command, capture_output=True, text=True, check=False)).returncode != 0:
        raise ChildProcessError(" ".join(done.stderr.split()))
    return str(venv / "bin" / "python")


if __name__ == "__main__":
    sys.exit(main())
