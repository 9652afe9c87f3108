"""The Elasticsearch client."""

import os

from elasticsearch import Elasticsearch


def default() -> None:
    Elasticsearch(os.environ["BASE_URL"]).search(index="i")


def knobs() -> None:
    client = Elasticsearch(os.environ["BASE_URL"], max_retries=5, retry_on_timeout=True)
    client.options(request_timeout=9, retry_on_status=[500]).indices.get(index="i")
