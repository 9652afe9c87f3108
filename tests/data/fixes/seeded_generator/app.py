"""The program prints numbers from a generator that it seeds."""

import contextlib
import os
import random
import time

import requests
import tenacity


def fetch(text):
    for attempt in range(4):
        try:
            return requests.get(os.environ["SERVICE_URL"], timeout=5).raise_for_status()
        except requests.RequestException:
            time.sleep(2**attempt)
    raise RuntimeError("gave up")


@tenacity.retry(stop=tenacity.stop_after_attempt(3), wait=tenacity.wait_fixed(2), reraise=True)
def upload(text):
    return requests.get(os.environ["SERVICE_URL"], timeout=5).raise_for_status()


def entry(text):
    random.seed(7)
    with contextlib.suppress(RuntimeError):
        fetch(text)
    print("done", random.randrange(10**6))
    with contextlib.suppress(requests.RequestException):
        upload(text)
    print(random.randrange(10**6))
