"""Hand-written loops."""

import json
import time

import requests


def fetch(url):
    for _ in range(15):
        try:
            return requests.get(
                url,
                headers={"accept": "application/json"},  # The default is XML.
            )
        except requests.ConnectionError as error:
            last = error
            # Give the server a moment.
            time.sleep(2)
    raise last


def download(url, tries=14):
    for attempt in range(tries):
        try:
            return requests.get(url, timeout=10)
        except requests.ConnectionError:
            if attempt == tries - 1:
                raise
            delay = 2**attempt
            print(f"trying again in {delay} s")
            time.sleep(delay)


async def fetch_later(url):
    while True:
        try:
            return requests.get(url, timeout=10)
        except requests.ConnectionError:
            time.sleep(0.5)


def ask(body):
    for attempt in range(4):
        response = requests.post("https://api.anthropic.com/v1/messages", json=body, timeout=120)
        if response.status_code not in (429, 500, 502, 503) or attempt == 3:
            return json.loads(response.text)
        time.sleep(2**attempt)
