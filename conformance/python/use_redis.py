"""redis-py."""

import os
from urllib.parse import urlparse

import redis
from redis.backoff import ConstantBackoff
from redis.retry import Retry


def default() -> None:
    redis.Redis("127.0.0.1", _port()).get("key")


def knob() -> None:
    redis.Redis("127.0.0.1", _port(), retry=Retry(ConstantBackoff(1), 2)).get("key")


def from_url() -> None:
    redis.from_url(f"redis://127.0.0.1:{_port()}").get("key")


def _port() -> int | None:
    return urlparse(os.environ["BASE_URL"]).port
