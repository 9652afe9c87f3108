"""backoff."""

import os

import backoff
import requests


@backoff.on_exception(backoff.expo, requests.HTTPError, max_tries=4)
def knob() -> None:
    requests.get(os.environ["BASE_URL"], timeout=9).raise_for_status()


@backoff.on_exception(
    backoff.expo, requests.HTTPError, max_tries=4, giveup=lambda error: error.response.status_code == 400
)
def gives_up() -> None:
    requests.get(os.environ["BASE_URL"], timeout=9).raise_for_status()


@backoff.on_predicate(backoff.constant, max_tries=3)
def on_result() -> bool:
    return requests.get(os.environ["BASE_URL"], timeout=9).ok
