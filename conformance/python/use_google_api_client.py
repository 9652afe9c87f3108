"""The Google API client, and httplib2."""

import os

import httplib2
from googleapiclient import discovery


def plain() -> None:
    httplib2.Http(timeout=9).request(os.environ["BASE_URL"])


def knob() -> None:
    drive = discovery.build(
        "drive", "v3", developerKey="dummy", client_options={"api_endpoint": os.environ["BASE_URL"] + "/"}
    )
    drive.files().get(fileId="f").execute(num_retries=3)
