"""Other code relies on the helper that the retry pauses with."""

import os

import requests
from util import pause


def fetch(text):
    for attempt in range(14):
        try:
            return requests.get(os.environ["SERVICE_URL"], timeout=5).raise_for_status()
        except requests.RequestException:
            pause(2**attempt)
    raise RuntimeError("gave up")


def entry(text):
    pause(3600)
    pause(0.01)
    return fetch(text)
