"""A clock that skips every pause and timeout, and a watch on the sockets of the process that runs a program."""

import asyncio
import math
import random
import selectors
import socket
import sys
import threading
import time
from dataclasses import dataclass, field
from typing import Any
from unittest.mock import patch

from server import HANG

LOOPBACK = {"127.0.0.1", "localhost", b"127.0.0.1", None}


class Hung(BaseException):
    """The program would wait for ever."""


@dataclass
class Record:
    """What one run did."""

    # Where in its range each random number falls. retrylint predicts a count under a deadline for the middle.
    draw: float = 0.5
    pauses: list[float] = field(default_factory=list)
    timeouts: list[float] = field(default_factory=list)
    ports: list[int] = field(default_factory=list)
    strays: list[str] = field(default_factory=list)
    started: float = field(default_factory=time.perf_counter)
    # The real time until the first timeout, any of which a client may have counted towards it.
    lag: float = 0


class Wire:
    """Patches the process for good. Each run gets a new `record`."""

    def __init__(self) -> None:
        self.record = Record()
        self.skipped = 0.0
        self.hanging: tuple[socket.socket, int] | None = None
        self.skip_pauses()
        self.skip_timeouts()
        sys.addaudithook(self.watch)

    def skip_pauses(self) -> None:
        wall, monotonic, real_sleep, real_sleep_async = time.time, time.monotonic, time.sleep, asyncio.sleep

        def skip(seconds: float) -> float:
            # A library's background threads would spin, and move the clock.
            if threading.current_thread().daemon:
                return seconds
            self.skipped += seconds
            self.record.pauses += [seconds] if seconds > 0 else []
            return 0

        async def sleep_async(seconds: float, result: object = None) -> object:
            return await real_sleep_async(skip(seconds), result)

        patch.object(time, "sleep", lambda seconds: real_sleep(skip(seconds))).start()
        patch.object(time, "time", lambda: wall() + self.skipped).start()
        patch.object(time, "monotonic", lambda: monotonic() + self.skipped).start()
        patch.object(asyncio, "sleep", sleep_async).start()

    def skip_timeouts(self) -> None:
        recv, recv_into, select = socket.socket.recv, socket.socket.recv_into, selectors.DefaultSelector.select

        def wait(seconds: float | None) -> None:
            self.record.timeouts[-1] += math.inf if seconds is None else seconds
            if len(self.record.timeouts) == 1:
                self.record.lag = time.perf_counter() - self.record.started
            if seconds is None:
                self.hanging = None
                raise Hung
            self.skipped += seconds

        def check(peer: socket.socket) -> None:
            if recv(peer, len(HANG), socket.MSG_PEEK) != HANG:
                return
            recv(peer, len(HANG))
            self.record.timeouts.append(0)
            if peer.gettimeout() == 0:
                self.hanging = (peer, threading.get_ident())
                raise BlockingIOError
            wait(peer.gettimeout())
            raise TimeoutError("timed out")

        def checked(read: Any) -> Any:
            def checked_read(peer: socket.socket, *arguments: Any) -> Any:
                if peer.family == socket.AF_INET:
                    check(peer)
                return read(peer, *arguments)

            return checked_read

        def select_or_skip(selector: Any, timeout: float | None = None) -> Any:
            """While a request hangs, an event loop goes straight to its next timer."""
            if self.hanging is None or self.hanging[0].fileno() < 0 or self.hanging[1] != threading.get_ident():
                return select(selector, timeout)
            if not (events := select(selector, 0)):
                wait(timeout)
            return events

        patch.multiple(socket.socket, recv=checked(recv), recv_into=checked(recv_into)).start()
        patch.object(selectors.DefaultSelector, "select", select_or_skip).start()

    def fix_draws(self) -> None:
        def uniform(low: float, high: float) -> float:
            return low + (high - low) * self.record.draw

        patch.multiple(random, uniform=uniform, random=lambda: self.record.draw).start()

    def watch(self, event: str, arguments: tuple[Any, ...]) -> None:
        """Notes each connection, and refuses any but those to loopback."""
        if event == "socket.connect" and isinstance(arguments[1], tuple):
            host, port = arguments[1][:2]
            self.record.ports.append(port)
        elif event == "socket.getaddrinfo":
            host = arguments[0]
        else:
            return
        if host not in LOOPBACK:
            self.record.strays.append(str(host))
            raise OSError(f"a conformance program may not reach {host}")
