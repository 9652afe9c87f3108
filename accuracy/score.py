#!/usr/bin/env python3
"""Score a retrylint binary against cases whose answers were found without it.

usage: score.py BINARY measured  DIR             request counts of programs that were really run
       score.py BINARY responses FILE            classifier verdicts
       score.py BINARY reports   DIR             bugs that people reported, before and after the fix
       score.py BINARY corpus    LABELS TREES    labelled packages or applications (unpack TREES with fetch.py)

Prints every miss, then one line of totals. Exits 0 when the target is met.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import Any

MIN_PRECISION, MIN_RECALL = 0.97, 0.90
# The labels do not cover these rules, so their findings are listed and not scored.
UNLABELLED_RULES = {
    "discarded-retry",
    "fragile-error-match",
    "mishandled-zero-retries",
    "missed-transient",
    "retry-on-cancellation",
}

Json = dict[str, Any]


def run(binary: str, folder: Path, *args: str, stdin: str = "") -> str:
    done = subprocess.run(
        [binary, *args], cwd=folder, input=stdin, capture_output=True, text=True, timeout=120, check=False
    )
    if done.returncode not in (0, 1):
        sys.exit(f"exit {done.returncode} from `{' '.join(args)}` in {folder.name}: {done.stderr.strip()[-300:]}")
    return done.stdout


def findings(binary: str, folder: Path, *options: str) -> list[Json]:
    report = json.loads(run(binary, folder, "check", "--isolated", "--format", "json", *options, "."))
    return list(report["findings"])


def within(place: Json, site: Json) -> bool:
    return bool(place["path"] == site["path"] and site["line"] <= place["line"] <= site["end_line"])


def points_at(finding: Json, site: Json) -> bool:
    """A helper and its use are one story, so either may be the finding's main location."""
    return any(within(place, site) for place in (finding, *finding["related"]))


@contextmanager
def project(name: str) -> Iterator[Path]:
    """A path outside any repository, so that a case is a project of its own."""
    with tempfile.TemporaryDirectory() as scratch:
        yield Path(scratch) / name


def measured(binary: str, root: Path) -> bool:
    right = total = 0
    for name, counts in json.loads((root / "measured.json").read_text()).items():
        with project(Path(name).stem) as folder:
            if name.endswith(".rs"):
                (folder / "src").mkdir(parents=True)
                shutil.copy(root / "src/bin" / name, folder / "src/main.rs")
                shutil.copy(root / "Cargo.toml", folder)
            else:
                shutil.copytree(root / name, folder)
                shutil.copy(root / "requirements.txt", folder)
            for failure, sent in counts.items():
                paths = json.loads(
                    run(binary, folder, "budget", "--isolated", "--on", failure, "--format", "json", ".")
                )["paths"]
                said = [path["requests"] for path in paths]
                worst = "unbounded" if "unbounded" in said else None if None in said else max(said, default=1)
                total += 1
                right += worst == sent
                if worst != sent:
                    print(f"{name} on {failure}: sends {sent}, predicted {worst}")
    print(f"measured: {right} of {total} request counts exact")
    return right == total


def responses(binary: str, file: Path) -> bool:
    cases = [json.loads(line) for line in file.read_text().splitlines()]
    fields = ("provider", "status", "headers", "body", "now")
    stdin = "".join(json.dumps({key: case[key] for key in fields}) + "\n" for case in cases)
    verdicts = [json.loads(line) for line in run(binary, Path.cwd(), "classify", "--jsonl", stdin=stdin).splitlines()]
    right = 0
    for case, verdict in zip(cases, verdicts, strict=True):
        got = {key: verdict.get(key) for key in case["expect"]}
        if got["wait_seconds"] is not None:
            got["wait_seconds"] = round(got["wait_seconds"], 3)
        want = case["expect"] | {
            "wait_seconds": case["expect"]["wait_seconds"] and round(case["expect"]["wait_seconds"], 3)
        }
        right += got == want
        if got != want:
            print(f"{case['id']}: expected {want}, got {got}")
    print(f"responses: {right} of {len(cases)} verdicts right")
    return right == len(cases)


def reports(binary: str, root: Path) -> bool:
    cases = sorted(root.glob("*/case.json"))
    right = 0
    for file in cases:
        case, hits = json.loads(file.read_text()), {}
        for side in ("bad", "good"):
            with project(side) as folder:
                shutil.copytree(file.parent / side, folder)
                hits[side] = [
                    f for f in findings(binary, folder, "--extend-select", case["rule"]) if f["rule"] == case["rule"]
                ]
        caught = any(points_at(f, case) for f in hits["bad"])
        right += caught and not hits["good"]
        if not caught:
            print(f"{file.parent.name}: missed in bad/")
        if hits["good"]:
            print(f"{file.parent.name}: still reported in good/")
    print(f"reports: {right} of {len(cases)} caught before the fix and quiet after it")
    return right == len(cases)


def corpus(binary: str, labels: Path, trees: Path) -> bool:
    found, missed, false = Counter[str](), Counter[str](), Counter[str]()
    unscored = 0
    for file in sorted(labels.glob("*.jsonl")):
        sites = [json.loads(line) for line in file.read_text().splitlines()]
        reported = findings(binary, trees / file.stem)
        for site in sites:
            for rule in site["must"]:
                hit = any(f["rule"] == rule and points_at(f, site) for f in reported)
                (found if hit else missed)[rule] += 1
                if not hit:
                    print(f"missed      {rule} {file.stem}/{site['path']}:{site['line']}  {site['why']}")
        for f in reported:
            around = [site for site in sites if within(f, site)]
            where = f"{f['rule']} {file.stem}/{f['path']}:{f['line']}"
            if not around or f["rule"] in UNLABELLED_RULES:
                unscored += 1
                print(f"unlabelled  {where}")
            elif not any(f["rule"] in site["must"] + site["may"] for site in around):
                false[f["rule"]] += 1
                print(f"false alarm {where}  {around[-1]['why']}")
    for rule in sorted(found | missed | false):
        print(f"{rule:28} found {found[rule]:3}  missed {missed[rule]:3}  false alarms {false[rule]:3}")
    precision = found.total() / max(1, found.total() + false.total())
    recall = found.total() / max(1, found.total() + missed.total())
    totals = f"precision {precision:.1%}, recall {recall:.1%} of {found.total() + missed.total()}"
    print(f"corpus: {totals}; {unscored} findings outside labelled sites")
    return precision >= MIN_PRECISION and recall >= MIN_RECALL


if __name__ == "__main__":
    suites: dict[str, Callable[..., bool]] = {
        "measured": measured,
        "responses": responses,
        "reports": reports,
        "corpus": corpus,
    }
    if len(sys.argv) < 4 or sys.argv[2] not in suites:
        sys.exit(__doc__)
    met = suites[sys.argv[2]](str(Path(sys.argv[1]).resolve()), *(Path(p).resolve() for p in sys.argv[3:]))
    sys.exit(0 if met else 1)
