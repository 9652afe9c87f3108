"""Finds the response in an SDK's exception. It goes by shape and by name, so it imports no SDK."""

import json
import traceback
from collections.abc import Mapping
from typing import Any

from ._core import Policy, Tables, Verdict

_BUILT_IN = Tables()
_POLICY = Policy()

# A class with one of these among its bases means that no whole response came.
_TIMEOUTS = {
    "TimeoutError",
    "Timeout",
    "TimeoutException",
    "APITimeoutError",
    "ReadTimeoutError",
    "ConnectTimeoutError",
}
_CONNECTION_FAULTS = {
    *("ConnectionError", "gaierror", "IncompleteRead"),  # Python, requests and botocore
    "APIConnectionError",  # openai, anthropic and google-genai
    *("NetworkError", "RemoteProtocolError"),  # httpx
    "ChunkedEncodingError",  # requests
    *("ClientConnectionError", "ClientPayloadError"),  # aiohttp
    *("ConnectionClosedError", "ResponseStreamingError", "ProtocolError"),  # botocore, and urllib3 beneath it
}
# This derives from a `ProtocolError` too, but is a mistake in the request.
_MISTAKE = "LocalProtocolError"


def classify(failure: object, *, tables: Tables | None = None) -> Verdict:
    """Say what an SDK's exception, or an HTTP response, means. An exception's `__cause__` is tried after it."""
    tables = tables or _BUILT_IN
    if not isinstance(failure, BaseException):
        status = _status(failure)
        if status is None:
            raise TypeError(f"expected an exception or an HTTP response, not {type(failure).__name__}")
        return tables._classify(_url(failure), status, _headers(failure), _content(failure, status))

    error: BaseException | None = failure
    seen = set()
    while isinstance(error, Exception) and id(error) not in seen:
        seen.add(id(error))
        verdict = _of_error(error, tables)
        if verdict is not None and verdict.kind != "ok":
            return verdict
        error = error.__cause__
    return Verdict._unknown()


def should_retry(error: BaseException) -> bool:
    """For `tenacity.retry_if_exception`: whether the error clears with a wait of under two minutes."""
    return _POLICY.pause(classify(error), 1) is not None


def wait(retry_state: Any) -> float:
    """For tenacity's `wait`: the server's wait, or else a backoff, with jitter."""
    error = retry_state.outcome.exception()
    verdict = classify(error) if error is not None else None
    if verdict is None or not verdict.retry:
        verdict = Verdict._unanswered(False)
    return _POLICY.pause(verdict, retry_state.attempt_number) or verdict.wait_seconds or 0


def _of_error(error: Exception, tables: Tables) -> Verdict | None:
    response = getattr(error, "response", None)
    if isinstance(response, Mapping) and "Error" in response:
        return _of_botocore(response, tables)

    if type(error).__name__ == "ClientResponseError":
        response = _raiser(error)

    status = _status(error) or _status(response)
    names = {base.__name__ for base in type(error).__mro__}
    # google-genai calls it `details`. An error inside a stream has nothing but this.
    parsed = getattr(error, "body", None) or getattr(error, "details", None)
    body = b""
    if isinstance(parsed, Mapping):
        body = json.dumps(parsed if "error" in parsed else {"error": parsed}, default=str, skipkeys=True).encode()

    if status is not None and status >= 400:
        if (_status(response) or 0) >= 400:
            body = _content(response, status) or body
        # litellm may keep the provider's body only in its message.
        text = str(error)
        body = body or (text if "{" in text else json.dumps({"error": {"message": text}})).encode(errors="replace")
    elif not body or "APIError" not in names or "APIResponseValidationError" in names:
        is_fault = names & (_TIMEOUTS | _CONNECTION_FAULTS) and _MISTAKE not in names
        return Verdict._unanswered(bool(names & _TIMEOUTS)) if is_fault else None
    headers = _headers(error, "litellm_response_headers") or _headers(response) or _headers(error)
    return tables._classify(_url(response), status or 200, headers, body)


def _raiser(error: Exception) -> object:
    """aiohttp's error leaves out the body, but the response that raised it is still in the traceback."""
    frames = [frame for frame, _ in traceback.walk_tb(error.__traceback__)]
    return frames[-1].f_locals.get("self") if frames else None


def _of_botocore(response: Mapping[str, Any], tables: Tables) -> Verdict:
    metadata, error = response.get("ResponseMetadata", {}), response["Error"]
    headers = {"x-amzn-errortype": error.get("Code", ""), **metadata.get("HTTPHeaders", {})}
    body = json.dumps({"error": {"message": error.get("Message")}}).encode()
    return tables._classify("", metadata.get("HTTPStatusCode", 200), list(headers.items()), body)


def _status(holder: object) -> int | None:
    # Only google-genai and urllib mean a status by `code`, and they have a response or headers beside it.
    is_http = hasattr(holder, "response") or hasattr(holder, "headers")
    for name in ("status_code", "status", "code") if is_http else ("status_code",):
        status = getattr(holder, name, None)
        if isinstance(status, int) and 100 <= status < 600:
            return status
    return None


def _headers(holder: object, name: str = "headers") -> list[tuple[str, str]]:
    headers: Any = getattr(holder, name, None)
    pairs = headers.items() if hasattr(headers, "items") else ()
    return [(str(key), str(value)) for key, value in pairs if str(value).isascii()]


def _url(response: object) -> str:
    try:
        return str(getattr(response, "url", ""))
    except RuntimeError:  # An httpx response that was made without a request.
        return ""


def _content(response: object, status: int) -> bytes:
    """The body, if it has been read. The public names would raise, or use up a stream."""
    content = getattr(response, "_content", None) or getattr(response, "_body", None)
    if not content and status >= 400:
        try:
            content = getattr(response, "content", None)
        except (RuntimeError, OSError):  # httpx does not read on demand, and requests may find the body cut.
            return b""
        # aiohttp keeps what arrived with the headers.
        content = b"".join(getattr(content, "_buffer", ())) or content
    return content if isinstance(content, bytes) else b""
