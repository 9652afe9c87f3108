"""Grows Python programs, each of which makes its request in a function `send(text)`."""

import random
import re
from pathlib import Path

from .python_kinds import KINDS, MODULES, Style

# A module up to the end of `send`, and the rest of it.
SEND = re.compile(
    r"(?P<head>.*^(?P<async>async )?def send\(text\):\n(?:    [^\n]*\n?)+)(?P<tail>.*)", re.MULTILINE | re.DOTALL
)
IMPORT = re.compile(r"^(?:import|from) .*\n", re.MULTILINE)


def grow_suite(suite: Path, chance: random.Random) -> None:
    for program in sorted(path for path in suite.iterdir() if path.is_dir()):
        grow(program, chance)


def grow(program: Path, chance: random.Random) -> None:
    holder, parts = next((file, it) for file in sorted(program.glob("*.py")) if (it := SEND.match(file.read_text())))
    style = Style(chance, is_async=bool(parts["async"]))
    kinds = chance.sample(KINDS, chance.randint(1, 4))
    names = [*(style.name() for _ in kinds), "send"]
    pieces = [parts["head"].replace("def send(", f"def {names[0]}(").rstrip()]
    pieces += [kind(style, outer, inner) for kind, inner, outer in zip(kinds, names, names[1:])]

    if chance.random() < 1 / 3:
        package = spread(program, style, dict(zip(names, pieces)))
        head = "".join(IMPORT.findall(parts["head"])) + f"from {package} import send\n"
    else:
        head = with_imports("\n\n\n".join(pieces))
    holder.write_text(head + parts["tail"])

    app, entry = program / "app.py", style.name()
    text = re.sub(r"\bask\b", style.name(), app.read_text())
    app.write_text(re.sub(r"\bentry\b", entry, text) + f"\n\nentry = {entry}\n")


def spread(program: Path, style: Style, pieces: dict[str, str]) -> str:
    """Gives each piece a module in a new package, which exports the last. Returns the package's name."""
    package, link = style.name(), ""
    (program / package).mkdir()
    for name, piece in pieces.items():
        module = style.name()
        (program / package / f"{module}.py").write_text(with_imports(link + piece))
        source = style.random.choice([f".{module}", f"{package}.{module}"])
        link = f"from {source} import {style.random.choice([name, name, '*'])}\n\n\n"
    (program / package / "__init__.py").write_text(f'{link.strip()}\n\n__all__ = ["send"]\n')
    return package


def with_imports(code: str) -> str:
    needed = (module for module in MODULES if f"{module}." in code and f"import {module}\n" not in code)
    return "".join(f"import {module}\n" for module in needed) + code + "\n"
