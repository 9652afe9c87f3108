"""requests, with urllib3's Retry."""

import os

import requests
from requests.adapters import HTTPAdapter
from urllib3.util import Retry


def outranked_prefix() -> None:
    session = requests.Session()
    session.mount("", HTTPAdapter(max_retries=Retry(total=4, status_forcelist=[429, 500])))
    session.get(os.environ["BASE_URL"], timeout=9)


def default() -> None:
    requests.get(os.environ["BASE_URL"], timeout=9).raise_for_status()


def count_only() -> None:
    session = requests.Session()
    session.mount("http://", HTTPAdapter(max_retries=3))
    session.get(os.environ["BASE_URL"], timeout=9).raise_for_status()


def default_total() -> None:
    session = requests.Session()
    session.mount("http://", HTTPAdapter(max_retries=Retry(status_forcelist=[429, 500])))
    session.get(os.environ["BASE_URL"], timeout=9).raise_for_status()


def knob() -> None:
    session = requests.Session()
    session.mount("http://", HTTPAdapter(max_retries=Retry(total=3, status_forcelist=[429])))
    session.get(os.environ["BASE_URL"], timeout=9).raise_for_status()


def status_limit() -> None:
    session = requests.Session()
    session.mount("http://", HTTPAdapter(max_retries=Retry(total=5, status=2, status_forcelist=[500])))
    session.get(os.environ["BASE_URL"], timeout=9).raise_for_status()


def post() -> None:
    session = requests.Session()
    session.mount("http://", HTTPAdapter(max_retries=Retry(total=3, status_forcelist=[500])))
    session.post(os.environ["BASE_URL"], timeout=9).raise_for_status()


def post_allowed() -> None:
    session = requests.Session()
    session.mount("http://", HTTPAdapter(max_retries=Retry(total=3, status_forcelist=[500], allowed_methods=None)))
    session.post(os.environ["BASE_URL"], timeout=9).raise_for_status()


def backoff() -> None:
    session = requests.Session()
    session.mount("http://", HTTPAdapter(max_retries=Retry(total=4, status_forcelist=[429], backoff_factor=1)))
    session.get(os.environ["BASE_URL"], timeout=9)
