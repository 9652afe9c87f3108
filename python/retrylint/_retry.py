"""The decorator. It sleeps and calls, and the Rust library decides."""

import asyncio
import contextlib
import functools
import inspect
import queue
import time
from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from types import CoroutineType
from typing import Any, TypeVar, cast, overload

from ._classify import _status, classify
from ._core import Call, Policy, Refused, Route, Tables, Verdict

F = TypeVar("F", bound=Callable[..., Any])

_HTTP_CLIENTS = {"httpx", "httpx2", "requests", "aiohttp"}
_RESPONSES = {"Response", "ClientResponse"}


@overload
def retry(function: F, /) -> F: ...
@overload
def retry(
    *,
    max_attempts: int | None = None,
    deadline: float | None = None,
    first_pause: float | None = None,
    max_pause: float | None = None,
    route: Route | None = None,
    tables: Tables | None = None,
) -> Callable[[F], F]: ...
def retry(
    function: Any = None,
    /,
    *,
    max_attempts: int | None = None,
    deadline: float | None = None,
    first_pause: float | None = None,
    max_pause: float | None = None,
    route: Route | None = None,
    tables: Tables | None = None,
) -> Any:
    """Retry a function or a generator, plain or async, by the verdicts on its failures, and raise its last error.

    By default it makes 4 attempts within 120 seconds, with pauses that double from 1 second up to 30. A generator is
    retried only until its first item.
    """
    policy = Policy(max_attempts, deadline, first_pause, max_pause)

    def decorate(function: F) -> F:
        if not callable(function):
            raise TypeError(f"retry takes a function, and its options by keyword, not {function!r}")
        return cast(F, functools.wraps(function)(_wrapper(function, policy, route, tables)))

    return decorate if function is None else decorate(function)


def _wrapper(function: Callable[..., Any], policy: Policy, route: Route | None, tables: Tables | None) -> Any:
    def plain(*args: Any, **kwargs: Any) -> Any:
        call = Call(policy, route)
        try:
            result = _run(call, function, args, kwargs, tables)
        finally:
            call.close()
        if type(result) is not CoroutineType:
            return result
        # Nothing has been sent yet. The SDKs' async methods look like plain functions, and so does a lambda.
        if route is not None:
            result.close()
            raise TypeError(f"with a route, {function!r} must be an `async def`, or it would block the event loop")
        made = [result]
        return awaiting(lambda: made.pop() if made else function(*args, **kwargs), (), {})

    async def awaiting(start: Callable[..., Awaitable[Any]], args: Any, kwargs: Any) -> Any:
        call = Call(policy, route)
        try:
            return await _run_async(call, start, args, kwargs, tables)
        finally:
            call.close()

    async def coroutine(*args: Any, **kwargs: Any) -> Any:
        return await awaiting(function, args, kwargs)

    def generator(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
        def start() -> tuple[Any, Any]:
            items = function(*args, **kwargs)
            try:
                return items, next(items)
            except StopIteration as end:
                return None, end.value

        with contextlib.closing(Call(policy, route)) as call:
            items, item = _run(call, start, (), {}, tables)
            if items is None:
                return item
            with contextlib.closing(items):
                while True:
                    try:
                        step, value = items.send, (yield item)
                    except GeneratorExit:
                        raise
                    except BaseException as thrown:  # noqa: BLE001 (it is passed on)
                        step, value = items.throw, thrown
                    try:
                        item = step(value)
                    except StopIteration as end:
                        return end.value

    async def async_generator(*args: Any, **kwargs: Any) -> AsyncGenerator[Any, Any]:
        async def start() -> tuple[Any, Any]:
            items = function(*args, **kwargs)
            try:
                return items, await anext(items)
            except StopAsyncIteration:
                return None, None

        with contextlib.closing(Call(policy, route)) as call:
            items, item = await _run_async(call, start, (), {}, tables)
            if items is None:
                return
            async with contextlib.aclosing(items):
                while True:
                    try:
                        step, value = items.asend, (yield item)
                    except GeneratorExit:
                        raise
                    except BaseException as thrown:  # noqa: BLE001 (it is passed on)
                        step, value = items.athrow, thrown
                    try:
                        item = await step(value)
                    except StopAsyncIteration:
                        return

    for is_kind, wrapper in [
        (inspect.iscoroutinefunction, coroutine),
        (inspect.isgeneratorfunction, generator),
        (inspect.isasyncgenfunction, async_generator),
    ]:
        if is_kind(function) or is_kind(type(function).__call__):
            return wrapper
    return plain


def _run(call: Call, attempt: Callable[..., Any], args: Any, kwargs: Any, tables: Tables | None) -> Any:
    if call.admit() is not None:
        _queue(call)
    while True:
        try:
            result = attempt(*args, **kwargs)
            is_response = _is_response(result)
            if is_response and _has_unread_error(result) and hasattr(result, "read"):
                result.read()
        except Exception as error:
            if not _pause(call, classify(error, tables=tables)):
                raise
            continue
        if not is_response:
            call.finish(None)
            return result
        if not _pause(call, classify(result, tables=tables)):
            return result


async def _run_async(call: Call, attempt: Callable[..., Any], args: Any, kwargs: Any, tables: Tables | None) -> Any:
    if call.admit() is not None:
        await _queue_async(call)
    while True:
        try:
            result = await attempt(*args, **kwargs)
            is_response = _is_response(result)
            if is_response and _has_unread_error(result):
                await (result.aread() if hasattr(result, "aread") else result.read())
        except Exception as error:
            if _is_cancelling() or not await _pause_async(call, classify(error, tables=tables)):
                raise
            continue
        if not is_response:
            call.finish(None)
            return result
        if not await _pause_async(call, classify(result, tables=tables)):
            return result


def _pause(call: Call, verdict: Verdict) -> bool:
    """Wait until the next attempt may start, or say that none follows."""
    pause = call.finish(verdict)
    if pause is not None:
        time.sleep(pause)
        with contextlib.suppress(Refused):
            _queue(call)
            return True
    return False


async def _pause_async(call: Call, verdict: Verdict) -> bool:
    pause = call.finish(verdict)
    if pause is not None:
        await asyncio.sleep(pause)
        with contextlib.suppress(Refused):
            await _queue_async(call)
            return True
    return False


def _queue(call: Call) -> None:
    wakes: queue.SimpleQueue[None] = queue.SimpleQueue()
    while (longest := call.admit(functools.partial(wakes.put, None))) is not None:
        with contextlib.suppress(queue.Empty):
            wakes.get(timeout=longest)


async def _queue_async(call: Call) -> None:
    loop, woken = asyncio.get_running_loop(), asyncio.Event()
    while (longest := call.admit(functools.partial(loop.call_soon_threadsafe, woken.set))) is not None:
        # Before Python 3.12, `asyncio.wait_for` can swallow a cancellation.
        timer = loop.call_later(longest, woken.set)
        try:
            await woken.wait()
        finally:
            timer.cancel()
        woken.clear()


def _is_cancelling() -> bool:
    """Whether the task is being cancelled, even if a library has turned that into an error of its own."""
    return bool(getattr(asyncio.current_task(), "cancelling", int)())


def _is_response(result: object) -> bool:
    kind = type(result)
    return kind.__name__ in _RESPONSES and kind.__module__.partition(".")[0] in _HTTP_CLIENTS


def _has_unread_error(response: object) -> bool:
    """httpx and aiohttp leave a body unread until asked. requests reads it on demand."""
    is_open = getattr(response, "is_closed", None) is False or getattr(response, "_released", None) is False
    return is_open and (_status(response) or 0) >= 400
