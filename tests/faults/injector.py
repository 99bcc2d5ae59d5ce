"""Runs the daemon that is linked with injector.c, and gives it its orders."""

import contextlib
import enum
import os
from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np

from tests.support.daemon import BUILD, Daemon

KINDS, CALLS_LEFT, FAILURE, STRUCK, SYNCS = range(5)
MOST_STEPS = int(os.environ.get("AKIN_FAULT_STEPS", "100"))
NEVER = 10**9


class Call(enum.IntFlag):
    ALLOCATE = 1
    THREAD = 2
    WRITE = 4
    SYNC = 8
    SQLITE_ALLOCATE = 16


MEMORY, DISK = Call.ALLOCATE | Call.THREAD, Call.WRITE | Call.SYNC


class Failure(enum.IntEnum):
    ONCE = 0  # a disk call gives EIO
    FROM_THEN_ON = 1  # disk calls give ENOSPC
    DIE = 2


class FaultyDaemon(Daemon):
    program = BUILD / "akin-faulty"

    def __init__(self, folder: Path, flags: Sequence[str] = ()) -> None:
        flags = ["--backend", "cpu", "--threads", "2", "--log-level", "debug", *flags]
        super().__init__(folder, flags, {"INJECTOR_ORDERS": str(folder / "orders")})
        self.orders = np.memmap(folder / "orders", np.int32, "w+", shape=5)

    @contextlib.contextmanager
    def failing(self, kinds: Call, nth: int, failure: Failure) -> Iterator[None]:
        self.orders[[CALLS_LEFT, FAILURE, STRUCK]] = nth, failure, 0
        self.orders[KINDS] = kinds
        try:
            yield
        finally:
            self.orders[KINDS] = 0

    def calls_left(self) -> int:
        return int(self.orders[CALLS_LEFT])

    def syncs(self) -> int:
        """How many have been recorded, by this process and those before it."""
        return int(self.orders[SYNCS])

    def struck(self) -> Call:
        """The kinds of call that failed under the last orders."""
        return Call(int(self.orders[STRUCK]))
