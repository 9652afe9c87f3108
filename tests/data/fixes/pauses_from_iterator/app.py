"""Working out a pause uses it up."""

import os
import time

import requests


pauses = iter([1, 2, 4, 8, 16])


def entry(text):
    for attempt in range(4):
        try:
            return requests.get(os.environ["SERVICE_URL"], timeout=5).raise_for_status()
        except requests.RequestException:
            time.sleep(next(pauses))
    return next(pauses)
