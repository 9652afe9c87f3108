"""google-api-core's Retry, which is bounded by time alone."""

import os

import requests
from google.api_core.retry import Retry, if_exception_type


@Retry()
def default() -> None:
    requests.get(os.environ["BASE_URL"], timeout=9).raise_for_status()


@Retry(if_exception_type(requests.HTTPError), initial=60, maximum=60, timeout=100)
def knob() -> None:
    requests.get(os.environ["BASE_URL"], timeout=9).raise_for_status()
