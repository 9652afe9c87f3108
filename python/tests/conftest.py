import http.server
import json
import os
import threading

import pytest

# The SDKs must look nothing up.
os.environ.update(
    AWS_EC2_METADATA_DISABLED="true",
    LITELLM_LOCAL_MODEL_COST_MAP="True",
    LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS="True",
    LANGSMITH_TRACING="false",
    NO_PROXY="127.0.0.1",
)


class Server(http.server.ThreadingHTTPServer):
    """Gives its `replies` in turn, and then the last one for ever. Each is a status, headers and a body."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.replies = []
        self.requests = 0
        self.closing = threading.Event()


class Handler(http.server.BaseHTTPRequestHandler):
    wbufsize = -1  # A short reply goes in one packet.

    def do_POST(self):
        self.rfile.read(int(self.headers.get("content-length", 0)))
        server = self.server
        reply = server.replies[min(server.requests, len(server.replies) - 1)]
        server.requests += 1
        if reply == "stall":
            server.closing.wait()
        elif reply != "drop":
            status, headers, body = reply
            body = (body if isinstance(body, str) else json.dumps(body)).encode()
            self.send_response(status)
            for name, value in {"content-type": "application/json", "content-length": len(body), **headers}.items():
                self.send_header(name, value)
            self.end_headers()
            self.wfile.write(body)

    def log_message(self, *args):
        pass


@pytest.fixture
def server():
    with Server() as server:
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.closing.set()
        server.shutdown()
