"""The caller counts on tenacity's own error."""

import tenacity
from client import ask


def entry(text):
    try:
        return ask(text)
    except tenacity.RetryError:
        return "busy"
