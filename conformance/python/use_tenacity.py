"""tenacity."""

import os

import requests
import tenacity


@tenacity.retry(stop=tenacity.stop_after_attempt(4))
def knob() -> None:
    requests.get(os.environ["BASE_URL"], timeout=9).raise_for_status()


@tenacity.retry(stop=tenacity.stop_after_attempt(4), retry=tenacity.retry_if_exception_type(requests.Timeout))
def other_class() -> None:
    requests.get(os.environ["BASE_URL"], timeout=9).raise_for_status()


@tenacity.retry(stop=tenacity.stop_after_delay(100), wait=tenacity.wait_fixed(70))
def after_delay() -> None:
    requests.get(os.environ["BASE_URL"], timeout=9).raise_for_status()


@tenacity.retry(stop=tenacity.stop_before_delay(100), wait=tenacity.wait_fixed(70))
def before_delay() -> None:
    requests.get(os.environ["BASE_URL"], timeout=9).raise_for_status()


def block() -> None:
    for attempt in tenacity.Retrying(stop=tenacity.stop_after_attempt(3)):
        with attempt:
            requests.get(os.environ["BASE_URL"], timeout=9).raise_for_status()
