import anthropic
import backoff
import requests
from tenacity import retry, retry_if_exception_type, stop_after_attempt, wait_exponential
from urllib3.util import Retry

client = anthropic.Anthropic(max_retries=0)
session = requests.Session()
session.mount("https://", requests.adapters.HTTPAdapter(max_retries=Retry(total=5, backoff_factor=1)))


@retry(
    retry=retry_if_exception_type((anthropic.RateLimitError, anthropic.InternalServerError)),
    stop=stop_after_attempt(14),
    wait=wait_exponential(),
)
def ask(messages):
    return client.messages.create(model="claude", max_tokens=64, messages=messages)


@backoff.on_exception(backoff.expo, requests.ConnectionError, jitter=None)
def fetch(url):
    return requests.get(url, timeout=10)


def status():
    return session.get("https://example.com/status", timeout=10)
