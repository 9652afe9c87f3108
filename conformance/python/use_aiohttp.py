"""aiohttp, alone and with aiohttp-retry."""

import os

import aiohttp
from aiohttp_retry import ExponentialRetry, RetryClient


async def plain() -> None:
    async with aiohttp.ClientSession() as session, session.get(os.environ["BASE_URL"]) as response:
        response.raise_for_status()


async def default() -> None:
    async with RetryClient() as client, client.post(os.environ["BASE_URL"]) as response:
        response.raise_for_status()


async def knob() -> None:
    async with (
        RetryClient(
            retry_options=ExponentialRetry(attempts=5, statuses={429}), timeout=aiohttp.ClientTimeout(4)
        ) as client,
        client.post(os.environ["BASE_URL"]) as response,
    ):
        response.raise_for_status()
