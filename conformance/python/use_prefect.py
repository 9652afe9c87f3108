"""Prefect, with the temporary server that it starts on loopback."""

import os
import threading
from collections.abc import Callable

import requests
from prefect import task
from prefect.tasks import exponential_backoff


@task
def plain() -> None:
    requests.get(os.environ["BASE_URL"], timeout=9).raise_for_status()


@task(retries=3, retry_delay_seconds=exponential_backoff(0.1))
def knobs() -> None:
    requests.get(os.environ["BASE_URL"], timeout=9).raise_for_status()


@task(retries=2, retry_condition_fn=lambda task, run, state: isinstance(state.data, requests.Timeout))
def condition() -> None:
    requests.get(os.environ["BASE_URL"], timeout=9).raise_for_status()


def _work(function: Callable[[], None]) -> None:
    """Prefect waits for its server to start, and a background thread's pauses are real."""
    thread = threading.Thread(target=function, daemon=True)
    thread.start()
    thread.join()
