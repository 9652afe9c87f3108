"""The decorator and the route, with no SDK."""

import asyncio
import concurrent.futures
import sys
import threading
import time

import pytest
import retrylint

quickly = retrylint.retry(first_pause=0)


class Failure(Exception):
    def __init__(self, status_code, body=None):
        self.status_code, self.body = status_code, body


def failing(error, calls):
    def function():
        calls.append(error)
        raise error

    return function


def caused_by(cause):
    error = RuntimeError()
    error.__cause__ = cause
    return error


@pytest.mark.parametrize(
    ("error", "kind", "attempts"),
    [
        (ConnectionResetError(), "server-error", 4),
        (caused_by(caused_by(TimeoutError())), "timeout", 4),
        (Failure(402), "spend-cap", 1),
        (ValueError("429"), "unknown", 1),
        (FileNotFoundError(), "unknown", 1),
        (KeyboardInterrupt(), "unknown", 1),
    ],
)
def test_the_last_error_is_raised_as_it_was(error, kind, attempts):
    calls = []
    with pytest.raises(type(error)) as raised:
        quickly(failing(error, calls))()
    assert (raised.value, retrylint.classify(error).kind, len(calls)) == (error, kind, attempts)


def test_a_bug_in_a_handler_is_not_taken_for_the_error_that_it_handled():
    bug = KeyError()
    bug.__context__, bug.__cause__ = Failure(503), bug
    assert not retrylint.classify(bug).retry


def test_bad_input_is_named(tmp_path):
    with pytest.raises(ValueError, match="max_attempts"):
        retrylint.retry(max_attempts=0)
    with pytest.raises(ValueError, match="deadline"):
        retrylint.retry(deadline=float("nan"))
    with pytest.raises(TypeError, match="by keyword"):
        retrylint.retry(3)
    with pytest.raises(TypeError, match="not str"):
        retrylint.classify("429")
    with pytest.raises(ValueError, match="none.toml"):
        retrylint.Tables(tmp_path / "none.toml")


def test_a_teams_table_is_used(tmp_path):
    (tmp_path / "team.toml").write_text("name = 'acme'\n[[failure]]\nclass = 'spend-cap'\ncodes = ['purse']")
    calls, error = [], Failure(429, {"code": "purse"})
    with pytest.raises(Failure):
        retrylint.retry(tables=retrylint.Tables(tmp_path / "team.toml"))(failing(error, calls))()
    assert (len(calls), retrylint.classify(error).kind) == (1, "rate-limit")


def test_a_generator_keeps_its_protocol_and_its_slot():
    retry = retrylint.retry(route=retrylint.Route(max_concurrency=1, max_waiting=0))

    @retry
    def echo():
        try:
            yield (yield 1)
        except KeyError:
            return "caught"

    items = echo()
    assert (next(items), items.send(2)) == (1, 2)
    with pytest.raises(retrylint.Refused, match="too many"):
        next(echo())
    with pytest.raises(StopIteration, match="caught"):
        items.throw(KeyError())
    assert next(echo()) == 1


def test_an_async_generator_is_retried_until_its_first_item_and_is_closed():
    log = []

    @quickly
    async def items():
        log.append("start")
        try:
            if len(log) == 1:
                raise Failure(503)
            log.append((yield 1))
            yield 2
            raise Failure(503)
        finally:
            log.append("end")

    async def main():
        stream = items()
        assert (await anext(stream), await stream.asend("sent")) == (1, 2)
        with pytest.raises(Failure):
            await anext(stream)
        stream = items()
        await anext(stream)
        await stream.aclose()
        assert log == ["start", "end", "start", "sent", "end", "start", "end"]

    asyncio.run(main())


@pytest.mark.skipif(sys.version_info < (3, 11), reason="a task does not know that it is being cancelled")
def test_a_cancellation_that_was_turned_into_an_error_is_not_retried():
    @quickly
    async def hides_it():
        asyncio.current_task().cancel()
        try:
            await asyncio.sleep(1)
        except asyncio.CancelledError:
            calls.append(1)
            raise ConnectionError from None

    calls = []
    with pytest.raises(ConnectionError):
        asyncio.run(hides_it())
    assert calls == [1]


def test_a_call_can_be_cancelled_in_its_pause_or_in_the_queue():
    route = retrylint.Route(max_waiting=1)

    @retrylint.retry(route=route)
    async def limited():
        error = Failure(429)
        error.headers = {"Retry-After": "60"}
        raise error

    async def main():
        # The second queued call would find the queue full if the first had stayed in it.
        for _ in range(3):
            task = asyncio.create_task(limited())
            await asyncio.sleep(0)
            task.cancel()
            with pytest.raises(asyncio.CancelledError):
                await task

    asyncio.run(main())


def test_a_spend_cap_holds_back_the_other_callers():
    retry, calls = retrylint.retry(route=retrylint.Route()), []
    with pytest.raises(Failure):
        retry(failing(Failure(402), calls))()
    with pytest.raises(retrylint.Refused) as refused:
        retry(failing(Failure(402), calls))()
    assert (len(calls), refused.value.kind) == (1, "spend-cap")


def test_threads_and_event_loops_share_one_limit():
    retry, slots = retrylint.retry(route=retrylint.Route(max_concurrency=2)), threading.Semaphore(2)

    @retry
    def plain():
        assert slots.acquire(blocking=False)
        time.sleep(0.001)
        slots.release()
        return 1

    @retry
    async def coroutine():
        assert slots.acquire(blocking=False)
        await asyncio.sleep(0.001)
        slots.release()
        return 1

    async def tasks():
        return sum(await asyncio.gather(*(coroutine() for _ in range(20))))

    with concurrent.futures.ThreadPoolExecutor(8) as pool:
        jobs = [pool.submit(job) for job in [plain, lambda: asyncio.run(tasks())] * 10]
    assert sum(job.result() for job in jobs) == 210


def test_a_hooks_error_does_not_cost_the_call_but_ctrl_c_does(monkeypatch):
    def through(error):
        return retrylint.retry(route=retrylint.Route(on_event=lambda _: failing(error, [])()))(lambda: 1)()

    printed = []
    monkeypatch.setattr(sys, "unraisablehook", printed.append)
    assert (through(ValueError()), len(printed)) == (1, 1)
    with pytest.raises(KeyboardInterrupt):
        through(KeyboardInterrupt())
