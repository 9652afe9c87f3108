"""Dramatiq, whose worker is replaced by a loop over the broker's own hooks."""

import os
import time

import dramatiq
import requests
from dramatiq.brokers.stub import StubBroker

broker = StubBroker(middleware=[dramatiq.middleware.default_middleware[-1]()])
dramatiq.set_broker(broker)


@dramatiq.actor
def default() -> None:
    requests.get(os.environ["BASE_URL"], timeout=9).raise_for_status()


@dramatiq.actor(max_retries=3, min_backoff=1000, max_backoff=5000, throws=(requests.ConnectionError,))
def knobs() -> None:
    requests.get(os.environ["BASE_URL"], timeout=9).raise_for_status()


@dramatiq.actor(retry_when=lambda retries, error: retries < 2 and isinstance(error, requests.HTTPError))
def predicate() -> None:
    requests.get(os.environ["BASE_URL"], timeout=9).raise_for_status()


def _work(actor: dramatiq.Actor) -> None:
    queued = [actor.message()]
    broker.enqueue = lambda message, delay: (time.sleep(delay / 1000), queued.append(message))
    for message in queued:
        try:
            actor()
        except requests.RequestException as error:
            broker.emit_after("process_message", dramatiq.MessageProxy(message), exception=error)
