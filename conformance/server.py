"""A loopback server that fails on cue and counts the requests that arrive."""

import contextlib
import json
import socket
import threading
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

# Sent in place of an answer. The watch on a program's sockets takes it for a server that says nothing.
HANG = b"HANG"


@dataclass
class Cue:
    """How every request to one base URL fails, and how many have come."""

    provider: str
    failure: str
    url: str
    requests: int = 0


class Server(ThreadingHTTPServer):
    """Serves each cue under a path of its own, so that programs can run side by side."""

    def __init__(self) -> None:
        super().__init__(("127.0.0.1", 0), Handler)
        self.cues: list[Cue] = []
        self.lock = threading.Lock()
        # It is bound and never listens, so a connection to it is refused.
        self.closed = socket.socket()
        self.closed.bind(("127.0.0.1", 0))
        self.closed_port: int = self.closed.getsockname()[1]
        threading.Thread(target=self.serve_forever, daemon=True).start()

    def cue(self, provider: str, failure: str) -> Cue:
        with self.lock:
            port = self.closed_port if failure == "connection" else self.server_port
            url = f"http://127.0.0.1:{port}/{len(self.cues)}"
            self.cues.append(Cue(provider, failure, url))
            return self.cues[-1]


class Handler(BaseHTTPRequestHandler):
    server: Server

    def fail(self) -> None:
        self.rfile.read(int(self.headers.get("content-length", 0)))
        with self.server.lock:
            cue = self.server.cues[int(self.path.split("?")[0].split("/")[1])]
            cue.requests += 1
        if cue.failure == "timeout":
            self.wfile.write(HANG)
            with contextlib.suppress(ConnectionError):
                self.rfile.read()
            return
        status, _, code = cue.failure.partition(":")
        body = json.dumps(error_body(cue.provider, int(status), code or None)).encode()
        self.send_response(int(status))
        self.send_header("content-type", "application/json")
        self.send_header("content-length", str(len(body)))
        self.send_header("connection", "close")
        self.end_headers()
        self.wfile.write(body)

    do_GET = do_POST = do_PUT = do_PATCH = do_HEAD = do_DELETE = fail

    def log_message(self, format: str, *args: object) -> None:
        """Stays quiet: the counts are the output."""


def error_body(provider: str, status: int, code: str | None) -> object:
    message = "failing on cue"
    kind = {400: "invalid_request_error", 401: "authentication_error", 429: "rate_limit_error", 529: "overloaded_error"}
    if provider == "anthropic":
        details = {"details": {"error_code": code}} if code else {}
        return {"type": "error", "error": {"type": kind.get(status, "api_error"), "message": message, **details}}
    if provider == "openai":
        error = {"message": message, "type": code or kind.get(status, "server_error"), "param": None, "code": code}
        return {"error": error}
    if provider == "gemini":
        name = {400: "INVALID_ARGUMENT", 429: "RESOURCE_EXHAUSTED", 503: "UNAVAILABLE"}.get(status, "INTERNAL")
        return {"error": {"code": status, "message": message, "status": name}}
    return {"message": message}
