"""Grows Rust programs, each of which makes its request in one expression on `client`."""

import json
import random
import re
from pathlib import Path

from .rust_kinds import DEPENDENCIES, KINDS, Style

# There are few measured programs, so each is grown in several ways.
VARIANTS = 5
REQUEST = re.compile(
    r"client(?P<before>\.get\(|\.post\(|\.chat\(\)\.create\()(?P<input>url\(\)|request)(?P<after>.*?)\.await"
)
OWN_FUNCTIONS = ["ask", "download", "entry", "fetch", "load"]


def grow_suite(suite: Path, chance: random.Random) -> None:
    answers, manifest, grown = suite / "measured.json", suite / "Cargo.toml", {}
    for name, counts in json.loads(answers.read_text()).items():
        program = suite / "src/bin" / name
        for number in range(VARIANTS):
            variant = program.with_stem(f"{program.stem}_{number}")
            variant.write_text(grow(program.read_text(), chance))
            grown[variant.name] = counts
        program.unlink()
    answers.write_text(json.dumps(grown, indent=2) + "\n")
    manifest.write_text(manifest.read_text().replace("[dependencies]\n", f"[dependencies]\n{DEPENDENCIES}"))


def grow(program: str, chance: random.Random) -> str:
    style = style_of(program, chance)
    for function in OWN_FUNCTIONS:
        program = re.sub(rf"\b{function}\(", f"{style.name()}(", program)

    [request] = REQUEST.finditer(program)
    kinds = chance.sample(KINDS, chance.randint(1, 4))
    names = [style.name() for _ in range(len(kinds) + 1)]
    borrow = "&" if "let client" in program[program.rindex("fn ", 0, request.start()) : request.start()] else ""
    pieces = [
        program.replace(request[0], f"{names[-1]}({borrow}client, {request['input']}).await").rstrip(),
        style.function(names[0], f"client{request['before']}input{request['after']}.await"),
        *(kind(style, outer, inner) for kind, inner, outer in zip(kinds, names, names[1:])),
    ]
    return "\n\n".join(pieces) + "\n"


def style_of(program: str, chance: random.Random) -> Style:
    if "async_openai" in program:
        chat = "async_openai::types::chat::CreateChatCompletion"
        return Style(chance, "Client<OpenAIConfig>", f"{chat}Request", f"{chat}Response", "OpenAIError")
    if "reqwest_middleware" in program:
        client = "reqwest_middleware::ClientWithMiddleware"
        return Style(chance, client, "String", "reqwest::Response", "reqwest_middleware::Error")
    return Style(chance, "reqwest::Client", "String", "reqwest::Response", "reqwest::Error")
