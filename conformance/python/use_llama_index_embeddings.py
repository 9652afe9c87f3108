"""LlamaIndex's OpenAI embeddings."""

import os

from llama_index.embeddings.openai import OpenAIEmbedding


def default() -> None:
    OpenAIEmbedding(api_base=os.environ["BASE_URL"]).get_text_embedding("hi")


def knob() -> None:
    OpenAIEmbedding(api_base=os.environ["BASE_URL"], max_retries=2).get_query_embedding("hi")
