"""Ten times the rows: query, import, restart and memory grow about tenfold, and a write not at all.

Each row's peer is akin itself on a tenth of the rows, scaled by the growth allowed, so a ratio near
1 or above meets the target.
"""

import os
import tempfile
import time

import numpy as np

from tests.bench.harness import Bench, Row, memory_bytes, timed

SIZE = 128
WRITES = 200


def plain_store_seconds(count: int) -> float:
    """A copy in memory and one on disk. On a virtual machine, this too may outgrow the rows."""
    rows = np.ones((count, SIZE), np.float32)
    with tempfile.TemporaryFile() as file:
        start = time.perf_counter()
        file.write(rows.copy().data)
        os.fsync(file.fileno())
        return time.perf_counter() - start


def measure(bench: Bench, count: int) -> tuple[dict[str, float], int]:
    random = np.random.default_rng(count)
    rows = random.standard_normal((count, SIZE), dtype=np.float32)
    fresh = random.standard_normal((WRITES + 1, SIZE), dtype=np.float32)
    seconds = {}
    with bench.daemon() as akin:
        idle_bytes = memory_bytes(akin, "VmRSS")
        start = time.perf_counter()
        path = akin.load("growth", rows, "Dot")
        seconds["import"] = time.perf_counter() - start

        def query(i: int) -> int:
            hits = akin.post(f"{path}/points/query", {"query": fresh[i], "limit": 10})["points"]
            return int(hits[0]["id"])

        seconds["query"], best = timed(query, 15)
        assert best == (fresh[:15] @ rows.T).argmax(axis=1).tolist()

        def write(i: int) -> None:
            akin.put(f"{path}/points", {"points": [{"id": count + i, "vector": fresh[i]}]})

        seconds["one-point write"], _ = timed(write, WRITES)
        akin.kill()
        start = time.perf_counter()
        akin.start()
        seconds["restart"] = time.perf_counter() - start
        assert akin.post(f"{path}/points/count", {})["count"] == count + WRITES + 1
        return seconds, memory_bytes(akin, "VmRSS") - idle_bytes


def run(bench: Bench) -> None:
    count = bench.size(1_000_000, 100_000)
    small, small_bytes = measure(bench, count // 10)
    large, large_bytes = measure(bench, count)
    for name, seconds in large.items():
        allowed = 1 if name == "one-point write" else 10
        row = Row(
            f"growth: {name}, {count:,} x {SIZE}",
            seconds,
            peer=f"{allowed} x a tenth of the rows",
            peer_seconds=allowed * small[name],
            note=f"grew {seconds / small[name]:.1f}x",
        )
        if name == "import":
            plain = [plain_store_seconds(rows) for rows in (count // 10, count)]
            row.note += f"; a plain copy and synced write grew {plain[1] / plain[0]:.1f}x"
        if name == "restart":
            row.peak_bytes = large_bytes
            row.note += f"; memory grew {large_bytes / small_bytes:.1f}x"
        bench.record(row)
