"""Longer pauses would leave room for fewer tries."""

import os
import time

import requests


def entry(text):
    end = time.monotonic() + 19
    while time.monotonic() < end:
        try:
            return requests.get(os.environ["SERVICE_URL"], timeout=5).raise_for_status()
        except requests.RequestException:
            time.sleep(2)
    raise TimeoutError(text)
