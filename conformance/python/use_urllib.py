"""The standard library's client."""

import os
import urllib.request


def default() -> None:
    urllib.request.urlopen(os.environ["BASE_URL"], timeout=9)
