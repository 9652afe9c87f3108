"""Celery, whose tasks the driver runs eagerly."""

import os

import requests
from celery import Celery, Task

app = Celery(broker="memory://")


@app.task(autoretry_for=(requests.HTTPError,))
def default() -> None:
    requests.get(os.environ["BASE_URL"], timeout=9).raise_for_status()


@app.task(autoretry_for=(requests.HTTPError,), max_retries=5)
def knob() -> None:
    requests.get(os.environ["BASE_URL"], timeout=9).raise_for_status()


@app.task(bind=True)
def by_hand(self: Task) -> None:
    try:
        requests.get(os.environ["BASE_URL"], timeout=9).raise_for_status()
    except requests.HTTPError as error:
        raise self.retry(exc=error, max_retries=None) from error


@app.task(autoretry_for=(requests.HTTPError,))
def calls_a_task() -> None:
    default()


def _work(task: Task) -> None:
    task.apply().get()
