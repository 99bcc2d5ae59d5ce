"""A stretch of a soak: clients repeat their steps while the daemon is measured."""

import contextlib
import os
import threading
import time
from collections.abc import Callable
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from tests.support.daemon import Daemon

PROBE_PATIENCE_SECONDS = 5


def folder_bytes(folder: Path) -> int:
    """Logs and half-written segments too."""
    total = 0
    for parent, _, names in os.walk(folder):
        for name in names:
            with contextlib.suppress(FileNotFoundError):
                total += Path(parent, name).stat().st_size
    return total


def measure(akin: Daemon) -> dict[str, float]:
    start = time.monotonic()
    assert akin.send("GET", "/healthz", timeout=PROBE_PATIENCE_SECONDS).status_code == 200
    probe_seconds = time.monotonic() - start
    stats = akin.get("/stats")
    return {
        "heap MiB": stats["memory"]["host_bytes"] / 2**20,
        "resident MiB": stats["memory"]["resident_bytes"] / 2**20,
        "disk MiB": folder_bytes(akin.data) / 2**20,
        "descriptors": len(list(Path(f"/proc/{akin.process.pid}/fd").iterdir())),
        "/healthz ms": probe_seconds * 1e3,
    }


def run_phase(
    akin: Daemon, steps: list[Callable[[], None]], seconds: float, interval: float
) -> list[dict[str, float]]:
    """Repeats each step on a thread of its own, and measures the daemon meanwhile."""
    finished = threading.Event()

    def repeat(step: Callable[[], None]) -> None:
        due = time.monotonic()
        while not finished.wait(due - time.monotonic()):
            step()
            due += interval

    samples = []
    with ThreadPoolExecutor(len(steps)) as pool:
        threads: list[Future[None]] = [pool.submit(repeat, step) for step in steps]
        end = time.monotonic() + seconds
        try:
            while time.monotonic() < end and not any(thread.done() for thread in threads):
                samples.append(measure(akin))
                time.sleep(min(0.5, seconds / 40))
        finally:
            finished.set()
    for thread in threads:
        thread.result()
    return samples
