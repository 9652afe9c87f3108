"""RQ, with a worker in this process and a stand-in for Redis."""

import os

import requests
from fakeredis import FakeRedis
from rq import Queue, Retry, SimpleWorker


def knob() -> None:
    queue = Queue(connection=FakeRedis())
    queue.enqueue(_get, os.environ["BASE_URL"], retry=Retry(max=3))
    SimpleWorker([queue], connection=queue.connection).work(burst=True)


def _get(url: str) -> None:
    requests.get(url, timeout=9).raise_for_status()
