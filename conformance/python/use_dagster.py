"""Dagster."""

import os

import dagster
import requests


@dagster.op
def plain() -> None:
    requests.get(os.environ["BASE_URL"], timeout=9).raise_for_status()


@dagster.op(retry_policy=dagster.RetryPolicy())
def default() -> None:
    requests.get(os.environ["BASE_URL"], timeout=9).raise_for_status()


@dagster.op(retry_policy=dagster.RetryPolicy(max_retries=3, delay=2, backoff=dagster.Backoff.EXPONENTIAL))
def knobs() -> None:
    requests.get(os.environ["BASE_URL"], timeout=9).raise_for_status()


def _work(op: dagster.OpDefinition) -> None:
    dagster.GraphDefinition("graph_", node_defs=[op]).execute_in_process()
