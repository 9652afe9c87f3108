"""urllib3 on its own."""

import os

import urllib3


def default() -> None:
    urllib3.PoolManager().request("GET", os.environ["BASE_URL"])


def knob() -> None:
    urllib3.PoolManager(retries=urllib3.Retry(2, status_forcelist=[500])).request("GET", os.environ["BASE_URL"])
