"""The inner loop's last pause is the outer loop's only one."""

import os
import time

import requests


def fetch(text):
    for attempt in range(3):
        try:
            return requests.get(os.environ["SERVICE_URL"], timeout=5).raise_for_status()
        except requests.RequestException:
            time.sleep(2**attempt)
    raise RuntimeError("gave up")


def entry(text):
    for _ in range(2):
        try:
            return fetch(text)
        except RuntimeError:
            print("once more")
    return "failed"
