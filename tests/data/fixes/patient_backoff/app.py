"""The retry is meant to outlast hours of maintenance."""

import os
import time

import requests


def entry(text):
    for attempt in range(14):
        try:
            return requests.get(os.environ["SERVICE_URL"], timeout=5).raise_for_status()
        except requests.RequestException:
            time.sleep(2**attempt)
    raise RuntimeError("gave up")
