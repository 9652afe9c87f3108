"""The SDKs that Stainless generates."""

import os

import llama_api_client
import perplexity
import sambanova
import together
import writerai
from cerebras.cloud.sdk import Cerebras


def on_together() -> None:
    together.Together(api_key="dummy", base_url=os.environ["BASE_URL"]).chat.completions.create(
        model="m", messages=[{"role": "user", "content": "hi"}]
    )


def on_cerebras() -> None:
    Cerebras(api_key="dummy", base_url=os.environ["BASE_URL"], warm_tcp_connection=False).chat.completions.create(
        model="m", messages=[{"role": "user", "content": "hi"}]
    )


def on_perplexity() -> None:
    perplexity.Perplexity(api_key="dummy", base_url=os.environ["BASE_URL"]).chat.completions.create(
        model="m", messages=[{"role": "user", "content": "hi"}]
    )


def on_sambanova() -> None:
    sambanova.SambaNova(api_key="dummy", base_url=os.environ["BASE_URL"]).chat.completions.create(
        model="m", messages=[{"role": "user", "content": "hi"}]
    )


def on_llama() -> None:
    llama_api_client.LlamaAPIClient(api_key="dummy", base_url=os.environ["BASE_URL"]).chat.completions.create(
        model="m", messages=[{"role": "user", "content": "hi"}]
    )


def on_writer() -> None:
    writerai.Writer(api_key="dummy", base_url=os.environ["BASE_URL"]).chat.chat(
        model="m", messages=[{"role": "user", "content": "hi"}]
    )
