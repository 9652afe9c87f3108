"""The caller makes the last try itself."""

import os
import time

import requests


def fetch(text):
    for attempt in range(4):
        try:
            return requests.get(os.environ["SERVICE_URL"], timeout=5).raise_for_status()
        except requests.RequestException:
            time.sleep(2**attempt)
    raise RuntimeError("gave up")


def entry(text):
    try:
        return fetch(text)
    except RuntimeError:
        return requests.get(os.environ["SERVICE_URL"], timeout=5).raise_for_status()
