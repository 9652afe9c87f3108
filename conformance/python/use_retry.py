"""The retry package."""

import os

import requests
from retry import retry


@retry(requests.HTTPError, tries=4, delay=1)
def knob() -> None:
    requests.get(os.environ["BASE_URL"], timeout=9).raise_for_status()
