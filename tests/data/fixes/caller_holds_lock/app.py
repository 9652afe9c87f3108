"""A caller's caller holds a thread lock, so a new `await` would deadlock."""

import asyncio
import os
import threading
import time

import requests

lock = threading.Lock()


async def fetch(text):
    for attempt in range(4):
        try:
            return requests.get(os.environ["SERVICE_URL"], timeout=5).raise_for_status()
        except requests.RequestException:
            time.sleep(2**attempt)
    raise RuntimeError("gave up")


async def load(text):
    try:
        return await fetch(text)
    finally:
        print("done")


async def cached(text):
    with lock:
        return await load(text)


async def entry(text):
    return await asyncio.gather(cached(text), cached(text), return_exceptions=True)
