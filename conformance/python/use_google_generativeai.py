"""google-generativeai, over REST."""

import os

import google.generativeai as genai
from google.api_core import retry


def default() -> None:
    genai.configure(api_key="dummy", transport="rest", client_options={"api_endpoint": os.environ["BASE_URL"]})
    genai.GenerativeModel("m").count_tokens("hi")


def own_policy() -> None:
    genai.configure(api_key="dummy", transport="rest", client_options={"api_endpoint": os.environ["BASE_URL"]})
    policy = retry.Retry(initial=20, maximum=20, timeout=45)
    genai.GenerativeModel("m").generate_content("hi", request_options={"retry": policy})
