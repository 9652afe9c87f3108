"""Tasks run one after the other only because the pause blocks."""

import asyncio
import os
import time

import requests


async def fetch(text):
    for attempt in range(4):
        try:
            return requests.get(os.environ["SERVICE_URL"], timeout=5).raise_for_status()
        except requests.RequestException:
            time.sleep(2**attempt)
    raise RuntimeError("gave up")


async def report(text):
    print("start")
    try:
        await fetch(text)
    finally:
        print("done")


async def entry(text):
    return await asyncio.gather(report(text), report(text), return_exceptions=True)
