import os
import time

import requests


def fetch(text):
    for attempt in range(4):
        try:
            return requests.get(os.environ["SERVICE_URL"], timeout=5).raise_for_status()
        except requests.RequestException:
            time.sleep(2**attempt)
    raise RuntimeError("gave up")
