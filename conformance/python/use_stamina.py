"""stamina."""

import os

import requests
import stamina


@stamina.retry(on=requests.HTTPError)
def default() -> None:
    requests.get(os.environ["BASE_URL"], timeout=9).raise_for_status()


@stamina.retry(on=requests.HTTPError, attempts=4)
def knob() -> None:
    requests.get(os.environ["BASE_URL"], timeout=9).raise_for_status()


def block() -> None:
    for attempt in stamina.retry_context(on=requests.HTTPError, attempts=3):
        with attempt:
            requests.get(os.environ["BASE_URL"], timeout=9).raise_for_status()
