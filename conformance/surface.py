"""Finds what a library offers that its model lacks: a method that sends, or an option on retries or timeouts.

It calls every public method of the objects in `python/surface.toml` on a failing server. Each one that sends becomes a
function under a retry of two tries, whose count `retrylint budget` must predict.
"""

import argparse
import asyncio
import contextlib
import inspect
import io
import os
import pkgutil
import re
import sys
import tempfile
import tomllib
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from measure import ENVIRONMENT, HERE, Run
from predict import TABLES, differences, pins
from server import Server
from wire import Wire

BEARS_ON_RETRIES = re.compile("retr(?!iev)|tries|attempt|backoff|timeout|time_limit|deadline|fallback")
MESSAGES = '[{"role": "user", "content": "hi"}]'
ARGUMENTS = {"messages": MESSAGES, "max_tokens": "9", "inputs": '["hi"]', "texts": '["hi"]', "file": '("a.wav", b"a")'}
# How a result is used up, by what it offers.
FORMS = {
    "__aenter__": "async with {}:\n        pass",
    "__aiter__": "async for _ in {}:\n        pass",
    "__await__": "await {}",
    "__enter__": "with {}:\n        pass",
    "__next__": "for _ in {}:\n        pass",
}


@dataclass(frozen=True)
class Surface:
    """A row of `surface.toml`, which explains the keys."""

    tables: list[str]
    options: list[str]
    imports: str = ""
    objects: list[str] = field(default_factory=list)
    resources: str = "$^"
    arguments: dict[str, str] = field(default_factory=dict)
    skip: str = "$^"
    ignored: dict[str, str] = field(default_factory=dict)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("binary", type=Path, help="retrylint")
    parser.add_argument("--only", default="", metavar="TEXT", help="check the tables whose name holds this")
    options = parser.parse_args()
    binary, pinned = options.binary.resolve(), pins(sys.executable)
    rows = [Surface(**row) for row in tomllib.loads((HERE / "python" / "surface.toml").read_text())["surface"]]
    faults = methods = 0
    with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder), Server() as server:
        os.environ.clear()
        os.environ.update(ENVIRONMENT, HOME=folder)
        wire = Wire()
        Path("requirements.txt").write_text(pinned)
        Path("retrylint.toml").touch()
        for surface in (row for row in rows if options.only in row.tables[0]):
            with contextlib.redirect_stdout(io.StringIO()):
                source, runs = program_of_senders(surface, server)
            Path("app.py").write_text(source)
            problems = [*missing_options(surface), *differences(binary, Path(folder), runs)]
            problems += [f"tried to reach {host}" for host in set(wire.record.strays)]
            problems += ["no method sent anything"] if surface.objects and not runs else []
            wire.record.strays.clear()
            faults, methods = faults + len(problems), methods + len(runs)
            for problem in problems:
                print(f"{surface.tables[0]}: {problem}", flush=True)
    print(f"{methods} methods that send, {faults} problems")
    return 1 if faults else 0


def missing_options(surface: Surface) -> Iterator[str]:
    words = {word for name in surface.tables for word in re.findall(r"\w+", model_text(name))}
    for path in surface.options:
        subject = pkgutil.resolve_name(path)
        fields = getattr(subject, "model_fields", None)
        names = (
            [*fields, *(it.alias or "" for it in fields.values())] if fields else inspect.signature(subject).parameters
        )
        for name in names:
            if BEARS_ON_RETRIES.search(name) and name not in words and name not in surface.ignored:
                yield f"the model lacks `{name}` of {path}"


def model_text(table: str) -> str:
    """What the engine reads of a table, without its comments and fixes."""
    keys = tomllib.loads((TABLES / "python" / f"{table}.toml").read_text())
    return re.sub("#.*", "", keys.get("model", "")) + str(list(keys.get("facts", {}).values()))


def program_of_senders(surface: Surface, server: Server) -> tuple[str, list[Run]]:
    source = f"import os\nimport tenacity\n{surface.imports}\n"
    names: dict[str, Any] = {}
    exec(source, names)  # noqa: S102 - the text is this project's own.
    runs = []
    for index, built in enumerate(surface.objects):
        built = built.replace("URL", 'os.environ["BASE_URL"]')
        cue = server.cue("openai", "500")
        os.environ["BASE_URL"] = cue.url
        names["subject"] = eval(built, names)
        for path, call in calls(surface, names["subject"]):
            before = cue.requests
            statement = asyncio.run(use_up(call.replace("URL", 'os.environ["BASE_URL"]'), names))
            if cue.requests > before:
                name = f"{path.replace('.', '_')}_{index}"
                start = "async def" if re.search(r"\b(async|await) ", statement) else "def"
                source += f"\n@tenacity.retry(stop=tenacity.stop_after_attempt(2))\n{start} {name}():\n"
                source += f"    subject = {built}\n    {statement}\n"
                runs.append(Run(name, "500", 2 * (cue.requests - before), ""))
    return source, runs


def calls(surface: Surface, subject: object) -> Iterator[tuple[str, str]]:
    """A call of each public method. Of those with one name and kind of result, the first stands for all."""
    seen = set()
    pending = [("", subject)]
    for prefix, holder in pending:
        for name in dir(holder):
            if name.startswith("_") or re.search(surface.skip, prefix + name):
                continue
            try:
                member = getattr(holder, name)
            except Exception:  # noqa: BLE001, S112 - a property may need what is not set up.
                continue
            if re.search(surface.resources, type(member).__module__):
                # Each resource has its own twins for raw and streamed responses. The client's stand for them.
                pending += [] if prefix and name.startswith("with_") else [(f"{prefix}{name}.", member)]
            elif inspect.isroutine(member) and not inspect.isbuiltin(member):
                signature = inspect.signature(member)
                is_lazy = re.search("Pag|Stream", str(signature.return_annotation)) is not None
                if (kind := (name, prefix.startswith("with_") and prefix.partition(".")[0], is_lazy)) not in seen:
                    seen.add(kind)
                    yield prefix + name, f"subject.{prefix}{name}({arguments_for(surface, signature)})"


def arguments_for(surface: Surface, signature: inspect.Signature) -> str:
    given = dict(surface.arguments)
    for name, parameter in signature.parameters.items():
        if parameter.default is parameter.empty and parameter.kind not in (
            parameter.VAR_POSITIONAL,
            parameter.VAR_KEYWORD,
        ):
            given.setdefault(name, ARGUMENTS.get(name, '"hi"'))
    return ", ".join(f"{name}={value}" for name, value in given.items())


async def use_up(call: str, names: dict[str, Any]) -> str:
    """Makes a call and draws on its result. Gives the statement that does the same."""
    statement = call
    with contextlib.suppress(Exception):
        result = await asyncio.to_thread(eval, call, names)
        if inspect.iscoroutine(result):
            statement = call = f"await {call}"
            result = await result
        hook = next(name for name in FORMS if hasattr(type(result), name))
        statement = FORMS[hook].format(call)
        if hook == "__aiter__":
            await anext(aiter(result))
        elif hook == "__await__":
            await result
        elif hook == "__aenter__":
            await result.__aenter__()
        else:
            await asyncio.to_thread(getattr(result, hook))
    return statement


if __name__ == "__main__":
    sys.exit(main())
