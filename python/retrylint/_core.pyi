from collections.abc import Callable
from os import PathLike
from typing import final

@final
class Tables:
    def __new__(cls, *paths: str | PathLike[str]) -> Tables: ...
    def _classify(self, url: str, status: int, headers: list[tuple[str, str]], body: bytes) -> Verdict: ...

@final
class Verdict:
    kind: str
    retry: bool
    is_success: bool
    wait_seconds: float | None
    request_id: str | None
    code: str | None
    advice: str | None
    @staticmethod
    def _unknown() -> Verdict: ...
    @staticmethod
    def _unanswered(timed_out: bool) -> Verdict: ...

@final
class Event:
    action: str
    reason: str | None
    attempt: int
    kind: str | None
    wait_seconds: float | None
    limit: int
    in_flight: int
    waiting: int

@final
class Route:
    def __new__(
        cls,
        *,
        max_concurrency: int | None = None,
        max_waiting: int | None = None,
        retry_budget: int | None = None,
        on_event: Callable[[Event], object] | None = None,
    ) -> Route: ...

class Refused(Exception):
    kind: str | None
    wait_seconds: float | None

@final
class Policy:
    def __new__(
        cls,
        max_attempts: int | None = None,
        deadline: float | None = None,
        first_pause: float | None = None,
        max_pause: float | None = None,
    ) -> Policy: ...
    def pause(self, verdict: Verdict, attempt: int) -> float | None: ...

@final
class Call:
    def __new__(cls, policy: Policy, route: Route | None) -> Call: ...
    def admit(self, wake: Callable[[], object] | None = None) -> float | None: ...
    def finish(self, verdict: Verdict | None) -> float | None: ...
    def close(self) -> None: ...
