"""Retries LLM and HTTP calls by what each failure means."""

from ._classify import classify, should_retry, wait
from ._core import Event, Refused, Route, Tables, Verdict
from ._retry import retry

__all__ = ["Event", "Refused", "Route", "Tables", "Verdict", "classify", "retry", "should_retry", "wait"]
