"""Times the language server beside Ruff, and watches its memory over many edits.

It types into the files that have the most findings, and into the largest file, without saving.
The exit status is 1 if a goal is missed.
"""

import argparse
import itertools
import json
import os
import statistics
import subprocess
import sys
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing
from pathlib import Path
from typing import Any

RUFF_ARGUMENTS = ["check", "--isolated", "--no-cache", "--select", "ASYNC251,S113"]
RUNS = 5
FILES_WITH_FINDINGS = 7
MAX_SHARE_OF_RUFF = 0.05
MAX_MEMORY_GROWTH = 1.10
LANGUAGES = {".py": "python", ".rs": "rust"}
TYPED = {".py": 'total_{} = measure(items[0], "a")', ".rs": 'measure_{}(items[0], "a");'}

Json = dict[str, Any]
# A file, and the line above which a statement is typed, from 0.
Place = tuple[Path, int]


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="a release build of retrylint")
    parser.add_argument("python", type=Path, help="a large Python tree, such as litellm")
    parser.add_argument("rust", type=Path, nargs="?", help="a Rust tree")
    parser.add_argument("--ruff", default="ruff", help="the Ruff to compare with")
    parser.add_argument("--edits", type=int, default=10_000, help="edits in each language")
    options = parser.parse_args()
    binary, tree = options.binary.resolve(), options.python.resolve()

    places = find_places(binary, tree, ".py")
    runs = [(time_ruff(options.ruff, tree), time_start(binary, tree, places[0][0])) for _ in range(RUNS)]
    ruff, first = (statistics.median(column) for column in zip(*runs, strict=True))
    print(f"Ruff on the tree: {ruff * 1000:.0f} ms")
    goals = [judge(f"first diagnostics, {first * 1000:.0f} ms, over Ruff", first / ruff, 1)]

    slow, growth = type_into(binary, tree, places, options.edits)
    goals.append(judge("Python: 95th percentile over Ruff", slow / ruff, MAX_SHARE_OF_RUFF))
    goals.append(judge("Python: memory at the end over that after warming up", growth, MAX_MEMORY_GROWTH))
    if sys.platform == "linux":
        print(f"Python: CPU time of adding a comment, at worst: {comment_cost(binary, tree, places) * 1000:.0f} ms")
    if options.rust:
        tree = options.rust.resolve()
        _, growth = type_into(binary, tree, find_places(binary, tree, ".rs"), options.edits)
        goals.append(judge("Rust: memory at the end over that after warming up", growth, MAX_MEMORY_GROWTH))
    return 0 if all(goals) else 1


def judge(name: str, ratio: float, limit: float) -> bool:
    print(f"{name}: {ratio:.3f} (goal: under {limit}, {'met' if ratio < limit else 'MISSED'})")
    return ratio < limit


def find_places(binary: Path, tree: Path, suffix: str) -> list[Place]:
    done = subprocess.run(
        [binary, "check", "--no-cache", "--format", "json"], cwd=tree, capture_output=True, check=False
    )
    findings = [it for it in json.loads(done.stdout)["findings"] if it["path"].endswith(suffix)]
    lines = {it["path"]: it["line"] - 1 for it in findings}
    busiest = Counter(it["path"] for it in findings).most_common(FILES_WITH_FINDINGS)
    places = {tree / path: lines[path] for path, _ in busiest}
    largest = max(tree.rglob(f"*{suffix}"), key=lambda path: path.stat().st_size)
    source = largest.read_text(encoding="utf-8").split("\n")
    statements = [at for at, line in enumerate(source) if line.lstrip().startswith(("return ", "let "))]
    places.setdefault(largest, statistics.median_low(statements or [0]))
    return list(places.items())


def time_ruff(ruff: str, tree: Path) -> float:
    started = time.perf_counter()
    subprocess.run([ruff, *RUFF_ARGUMENTS, "--exit-zero", tree], stdout=subprocess.DEVNULL, check=True)
    return time.perf_counter() - started


def time_start(binary: Path, tree: Path, file: Path) -> float:
    started = time.perf_counter()
    with closing(Server(binary, tree)) as server:
        server.open(file)
        return time.perf_counter() - started


def type_into(binary: Path, tree: Path, places: list[Place], edits: int) -> tuple[float, float]:
    """Returns the 95th percentile from an edit to its diagnostics, and by what factor memory grew."""
    times: dict[Path, list[float]] = {file: [] for file, _ in places}
    memory = []
    with closing(Server(binary, tree)) as server:
        for file in times:
            server.open(file)
        for count, (file, change) in enumerate(itertools.islice(keystrokes(places), edits), 1):
            started = time.perf_counter()
            server.change(file, change)
            times[file].append(time.perf_counter() - started)
            if count % max(edits // 50, 1) == 0:
                memory.append(server.megabytes())
    every = list(itertools.chain.from_iterable(times.values()))
    rows = {str(file.relative_to(tree)): its for file, its in times.items() if its} | {"all edits": every}
    print(f"\n{'median':>9} {'95th':>9}")
    for name, its in rows.items():
        print(f"{statistics.median(its) * 1000:6.1f} ms {percentile_95(its) * 1000:6.1f} ms  {name}")
    # An allocator gives pages back in bursts, so each figure is the middle of a fifth of the run.
    fifth = max(len(memory) // 5, 1)
    warm, last = statistics.median(memory[fifth : 2 * fifth]), statistics.median(memory[-fifth:])
    print(f"memory: {warm:.0f} MB after warming up, {last:.0f} MB after {edits} edits")
    return percentile_95(every), last / warm


def comment_cost(binary: Path, tree: Path, places: list[Place]) -> float:
    """The most CPU time that a new comment line takes, with all the work that follows in the background."""
    costs = []
    with closing(Server(binary, tree)) as server:
        for file, _ in places:
            server.open(file)
        for file, line in places:
            before = server.cpu_seconds_once_idle()
            server.change(file, replace((line, 0), (line, 0), "# A remark.\n"))
            costs.append(server.cpu_seconds_once_idle() - before)
    return max(costs)


def percentile_95(times: list[float]) -> float:
    return sorted(times)[len(times) * 95 // 100]


def keystrokes(places: list[Place]) -> Iterator[tuple[Path, Json]]:
    """In each file in turn: opens a line, types a new statement on it, and deletes the line."""
    for turn, (file, line) in enumerate(itertools.cycle(places)):
        below = file.read_text(encoding="utf-8").split("\n")[line]
        indent = below[: len(below) - len(below.lstrip())]
        yield file, replace((line, 0), (line, 0), f"{indent}\n")
        for column, character in enumerate(TYPED[file.suffix].format(turn), len(indent)):
            yield file, replace((line, column), (line, column), character)
        yield file, replace((line, 0), (line + 1, 0), "")


def replace(start: tuple[int, int], end: tuple[int, int], text: str) -> Json:
    start_at, end_at = ({"line": line, "character": column} for line, column in (start, end))
    return {"range": {"start": start_at, "end": end_at}, "text": text}


class Server:
    """A running server. Opening or changing a file returns once its diagnostics have come."""

    def __init__(self, binary: Path, tree: Path) -> None:
        self.process = subprocess.Popen([binary, "server"], stdin=subprocess.PIPE, stdout=subprocess.PIPE)
        assert self.process.stdin and self.process.stdout
        self.input, self.output = self.process.stdin, self.process.stdout
        self.version = 0
        self.send("initialize", {"capabilities": {}, "rootUri": tree.as_uri()}, id=1)
        self.receive()
        self.send("initialized", {})

    def open(self, file: Path) -> None:
        content = {"languageId": LANGUAGES[file.suffix], "text": file.read_text(encoding="utf-8")}
        self.send("textDocument/didOpen", {"textDocument": self.next_version(file) | content})
        self.wait_for_diagnostics()

    def change(self, file: Path, change: Json) -> None:
        self.send("textDocument/didChange", {"textDocument": self.next_version(file), "contentChanges": [change]})
        self.wait_for_diagnostics()

    def megabytes(self) -> float:
        return int(subprocess.check_output(["ps", "-o", "rss=", "-p", str(self.process.pid)])) / 1024

    def cpu_seconds_once_idle(self) -> float:
        def so_far() -> float:
            fields = Path(f"/proc/{self.process.pid}/stat").read_text(encoding="utf-8").rsplit(")", 1)[1].split()
            return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")

        before = -1.0
        # Watching the disk takes up to 1% of a core.
        while (now := so_far()) - before > 0.03:
            before = now
            time.sleep(1)
        return now

    def close(self) -> None:
        self.input.close()
        self.process.wait()

    def next_version(self, file: Path) -> Json:
        # One count for all files, so that a version names the edit.
        self.version += 1
        return {"uri": file.as_uri(), "version": self.version}

    def wait_for_diagnostics(self) -> None:
        while self.receive().get("params", {}).get("version") != self.version:
            pass

    def send(self, method: str, params: Json, **more: int) -> None:
        body = json.dumps({"jsonrpc": "2.0", "method": method, "params": params, **more}).encode()
        self.input.write(b"Content-Length: %d\r\n\r\n%b" % (len(body), body))
        self.input.flush()

    def receive(self) -> Json:
        header = self.output.readline()
        if not header:
            sys.exit("the server ended")
        self.output.readline()
        message: Json = json.loads(self.output.read(int(header.split(b":")[1])))
        if message.get("method") == "window/showMessage":
            sys.exit(message["params"]["message"])
        return message


if __name__ == "__main__":
    sys.exit(main())
