"""httpx-retries."""

import os

import httpx
from httpx_retries import Retry, RetryTransport


def default() -> None:
    httpx.Client(transport=RetryTransport()).get(os.environ["BASE_URL"])


def knob() -> None:
    httpx.Client(transport=RetryTransport(retry=Retry(total=3, status_forcelist=[500]))).get(os.environ["BASE_URL"])


def post() -> None:
    httpx.Client(transport=RetryTransport()).post(os.environ["BASE_URL"])
