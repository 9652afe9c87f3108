"""httpx, whose `retries` never covers a status."""

import os

import httpx


def default() -> None:
    httpx.get(os.environ["BASE_URL"]).raise_for_status()


def knob() -> None:
    httpx.Client(transport=httpx.HTTPTransport(retries=3)).get(os.environ["BASE_URL"]).raise_for_status()


def reconnects() -> None:
    httpx.Client(transport=httpx.HTTPTransport(retries=3)).get(os.environ["BASE_URL"])
