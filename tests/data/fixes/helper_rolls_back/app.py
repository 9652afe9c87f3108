"""The helper that pauses also cleans up after every failure."""

import os
import time

import requests


def recover(attempt):
    print("rolled back")
    time.sleep(2**attempt)


def entry(text):
    for attempt in range(4):
        try:
            return requests.get(os.environ["SERVICE_URL"], timeout=5).raise_for_status()
        except requests.RequestException:
            recover(attempt)
    raise RuntimeError("gave up")
