"""Generated projects that grow in one way each, to show that time grows no faster. A docstring names what is counted."""

from collections.abc import Callable
from pathlib import Path

Shape = Callable[[int], dict[str, str]]

DECORATOR = """import functools, time
import openai

client = openai.OpenAI()

def persistent(function):
    @functools.wraps(function)
    def call(*args):
        for attempt in range(5):
            try:
                return function(*args)
            except openai.RateLimitError:
                time.sleep(2**attempt)
        raise RuntimeError("gave up")
    return call
"""
USE = """
@persistent
def ask_{index}(text):
    return client.responses.create(model="m{index}", input=text)
"""
LOOP = """
def fetch_{index}(url):
    for attempt in range(3):
        try:
            return requests.get(url, params={params})
        except requests.ConnectionError:
            time.sleep(1)
    raise RuntimeError("gave up")
"""


def uses(count: int) -> dict[str, str]:
    """uses of one decorator"""
    return {"app.py": DECORATOR + "".join(USE.format(index=index) for index in range(count))}


def findings(count: int) -> dict[str, str]:
    """faulty loops in one module"""
    return {"app.py": "import time, requests\n" + "".join(LOOP.format(index=it, params=None) for it in range(count))}


def names(count: int) -> dict[str, str]:
    """names under one top-level `if`"""
    body = "".join(f"    NAME_{index} = {{'size': {index}}}\n" for index in range(count))
    loops = "".join(LOOP.format(index=it, params=f"schema.NAME_{it}") for it in range(0, count, 10))
    return {
        "schema.py": f"import sys\nif sys.version_info:\n{body}",
        "app.py": f"import time, requests, schema\n{loops}",
    }


SIZES: dict[Shape, int] = {uses: 100, findings: 100, names: 500}


def write(shape: Shape, count: int, folder: Path) -> Path:
    folder.mkdir()
    for name, text in shape(count).items():
        (folder / name).write_text(text, encoding="utf-8")
    return folder
