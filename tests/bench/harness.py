"""What a workload is made of. A module in workloads/ has a docstring and a run(bench) function."""

import contextlib
import re
import statistics
import tempfile
import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import TypeVar

import requests

from tests.support.daemon import Daemon

T = TypeVar("T")


@dataclass
class Row:
    """One measurement. Its answers were checked before it was recorded."""

    name: str
    seconds: float
    peer: str = ""
    peer_seconds: float | None = None
    needed: float | None = None  # the ratio to the peer that a release must reach
    http_seconds: float | None = None  # given where `seconds` is engine time
    bytes_read: float | None = None  # what the work must read, for the share of the bandwidth
    operations: float | None = None  # its multiplies and adds, for the share of the arithmetic
    peak_bytes: int | None = None
    note: str = ""
    strong_peer: str = ""  # a faster rival that has no target yet
    strong_seconds: float | None = None
    unit: str = "float32"  # the type of number in its operations
    cores: int | None = None  # that it ran on, if not on all


@dataclass
class Bench:
    quick: bool  # small sizes: a workload takes about three seconds
    backend: str  # "cpu" or "gpu"; each has its own sizes and peers
    instruction_set: str = "auto"
    # An emulated GPU: the sizes are tiny, and NumPy stands in for the peers that need a card.
    emulated: bool = False
    flags: list[str] = field(default_factory=list)  # for every daemon
    rows: list[Row] = field(default_factory=list)
    save: Callable[[], None] = lambda: None  # called after each row
    # Given each daemon once it has started; `./dev profile` attaches here.
    watch: Callable[[Daemon], None] | None = None
    launcher: list[str] = field(default_factory=list)

    def size(self, full: T, quick: T, emulated: T | None = None) -> T:
        if self.emulated and emulated is not None:
            return emulated
        return quick if self.quick else full

    @contextlib.contextmanager
    def daemon(self, *flags: str) -> Iterator[Daemon]:
        with tempfile.TemporaryDirectory(prefix="akin-bench-") as folder:
            every_flag = [
                "--backend",
                self.backend,
                "--instruction-set",
                self.instruction_set,
                *self.flags,
                *flags,
            ]
            with Daemon(Path(folder), every_flag, None, self.backend, self.launcher) as akin:
                if self.watch:
                    self.watch(akin)
                yield akin

    def record(self, row: Row) -> None:
        self.rows.append(row)
        self.save()


def timed(work: Callable[[int], T], repeats: int, warm: bool = True) -> tuple[float, list[T]]:
    """The median time of work(0) ... work(repeats - 1), and their answers.

    work(repeats) runs first, untimed, to warm up. Give each index fresh queries.
    """
    if warm:
        work(repeats)
    times, answers = [], []
    for index in range(repeats):
        start = time.perf_counter()
        answers.append(work(index))
        times.append(time.perf_counter() - start)
    return statistics.median(times), answers


def engine_seconds_in(headers: str) -> float:
    """Arrays in to arrays out, as the daemon timed it. A streamed reply covers only its start."""
    found = re.search(r"engine;dur=([\d.]+)", headers)
    assert found
    return float(found[1]) / 1000


def engine_seconds(reply: requests.Response) -> float:
    return engine_seconds_in(reply.headers["Server-Timing"])


def memory_bytes(akin: Daemon, kind: str = "VmHWM") -> int:
    """The daemon's peak resident memory, or with "VmRSS" its present one."""
    found = re.search(rf"{kind}:\s+(\d+) kB", Path(f"/proc/{akin.process.pid}/status").read_text())
    assert found
    return int(found[1]) * 1024
