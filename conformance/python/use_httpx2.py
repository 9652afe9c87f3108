"""httpx2, whose `retries` never covers a status."""

import os

import httpx2


def default() -> None:
    httpx2.get(os.environ["BASE_URL"]).raise_for_status()


def knob() -> None:
    httpx2.Client(transport=httpx2.HTTPTransport(retries=3)).get(os.environ["BASE_URL"]).raise_for_status()
