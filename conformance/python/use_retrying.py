"""The retrying package."""

import os

import requests
from retrying import retry


@retry(stop_max_attempt_number=4)
def knob() -> None:
    requests.get(os.environ["BASE_URL"], timeout=9).raise_for_status()


@retry(stop_max_delay=100_000, wait_fixed=70_000)
def deadline() -> None:
    requests.get(os.environ["BASE_URL"], timeout=9).raise_for_status()
