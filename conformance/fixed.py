"""Fixes the measured programs, and checks that they still run and send what `retrylint budget` predicts.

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
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from run import HERE, RUST_TARGET, execute, worst
from server import Server

CASES = HERE.parent / "accuracy" / "cases"
HEADLINE = ["nested-retry", "unbounded-retry", "retry-on-spend-cap", "missing-jitter"]
LEAST_CLEARED = 0.6
# A fix that is wrong as code ends a program with one of these.
MISTAKES = ("NameError", "UnboundLocalError", "TypeError", "AttributeError", "ImportError", "SyntaxError")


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
    projects = [Path(shutil.copytree(source / name, scratch / name)) for name in measured]
    for project in projects:
        shutil.copy(source / "requirements.txt", project)
    with Server() as server, ThreadPoolExecutor(os.cpu_count()) as pool:
        before = sum(pool.map(lambda project: findings(binary, project), projects), Counter[str]())
        after = sum(pool.map(lambda it: findings(binary, it, "--fix", "--unsafe-fixes"), projects), Counter[str]())
        for rule in HEADLINE:
            print(f"{rule}: {before[rule]} findings, {after[rule]} left")
        cleared = 1 - sum(after[rule] for rule in HEADLINE) / sum(before[rule] for rule in HEADLINE)
        print(f"{cleared:.0%} cleared", flush=True)

        runs = [(project, failure) for project in projects for failure in measured[project.name]]
        counts = list(pool.map(lambda run: predicted(binary, *run), runs))
        # A program that was left endless would never come back.
        ending = [(*run, count) for run, count in zip(runs, counts, strict=True) if count != "unbounded"]
        cues = [server.cue(provider(project), failure) for project, failure, _ in ending]
        jobs = [f"{project}={cue.url}" for (project, _, _), cue in zip(ending, cues, strict=True)]
        done = execute([sys.executable, str(HERE / "fixed_driver.py"), *jobs], scratch)
    if done.returncode != 0:
        sys.exit(f"the programs did not run:\n{done.stderr}")
    print(f"{len(ending)} counts from {len(projects)} fixed programs, {len(runs) - len(ending)} left endless")
    problems = [] if cleared >= LEAST_CLEARED else [f"fewer than {LEAST_CLEARED:.0%} of the findings were cleared"]
    for (project, failure, count), cue, end in zip(ending, cues, done.stdout.splitlines(), strict=True):
        if cue.requests != count or end.startswith(MISTAKES):
            problems.append(f"{project.name} on {failure} sent {cue.requests}, predicted {count} ({end})")
    return problems


def provider(project: Path) -> str:
    library = project.name.partition("-")[2]
    return "openai" if library == "langchain" else library


def findings(binary: Path, project: Path, *flags: str) -> Counter[str]:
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
    (package / "Cargo.toml").write_text(manifest.replace('"rt",', '"rt", "rt-multi-thread",'))
    before, after = findings(binary, package), findings(binary, package, "--fix", "--unsafe-fixes")
    print(f"Rust: {before.total()} findings, {after.total()} left", flush=True)
    command = ["cargo", "check", "--quiet", "--all-targets", "--target-dir", str(RUST_TARGET)]
    compiles = subprocess.run(command, cwd=package, check=False).returncode == 0
    return [] if compiles else ["the fixed Rust programs do not compile"]


if __name__ == "__main__":
    sys.exit(main())
