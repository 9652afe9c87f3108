"""The OpenSearch client."""

import os

from opensearchpy import OpenSearch


def default() -> None:
    OpenSearch(os.environ["BASE_URL"]).search(index="i")


def knobs() -> None:
    OpenSearch(os.environ["BASE_URL"], max_retries=5, retry_on_timeout=True, timeout=9).search(index="i")
