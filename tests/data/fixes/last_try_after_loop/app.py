"""A last request follows the loop, by way of a helper."""

import os
import time

import requests


def ask_the_mirror():
    return requests.post(os.environ["SERVICE_URL"], timeout=5).status_code


def entry(text):
    for attempt in range(4):
        try:
            return requests.get(os.environ["SERVICE_URL"], timeout=5).raise_for_status()
        except requests.RequestException:
            time.sleep(2**attempt)
    return ask_the_mirror()
