import requests
from tenacity import retry, retry_if_exception_type, wait_random_exponential


@retry(retry=retry_if_exception_type(requests.ConnectionError), wait=wait_random_exponential(max=30))
def fetch_feed(url: str) -> str:
    response = requests.get(url, timeout=10)
    response.raise_for_status()
    return response.text
