"""The whole path under wrk: p50 and p99 by connections, and beside a large batch and writes."""

import contextlib
import itertools
import json
import os
import subprocess
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Any

import numpy as np

from tests.bench.harness import Bench, Row, memory_bytes
from tests.support.daemon import Daemon, to_json

# Sends the bodies in turn, and prints one line of JSON at the end.
SCRIPT = """
local asks, turn = {}, 0
function init(arguments)
  for body in io.lines(arguments[1]) do asks[#asks + 1] = wrk.format("POST", nil, nil, body) end
end
function request()
  turn = turn % #asks + 1
  return asks[turn]
end
function done(summary, latency)
  local e = summary.errors
  print(string.format('{"rate": %f, "p50": %f, "p99": %f, "errors": %d}',
    summary.requests / summary.duration * 1e6, latency:percentile(50) / 1e6,
    latency:percentile(99) / 1e6, e.connect + e.read + e.write + e.status + e.timeout))
end
"""


def under_load(bench: Bench, akin: Daemon, path: str, asks: list[Any], connections: int) -> Row:
    script, bodies = akin.data.with_name("ask.lua"), akin.data.with_name("bodies")
    script.write_text(SCRIPT)
    bodies.write_bytes(b"\n".join(map(to_json, asks)))
    threads = max(1, min(connections, len(os.sched_getaffinity(0)) // 4))
    command = f"wrk -t {threads} -c {connections} -d {bench.size(2, 1, 2)} --timeout 60 -s".split()
    url = f"{akin.url}{path}?backend={bench.backend}"
    printed = subprocess.check_output([*command, script, url, "--", bodies], text=True)
    found = json.loads(printed.splitlines()[-1])
    assert found["errors"] == 0 and found["rate"] > 0, printed
    return Row(
        f"p50 on {connections} connection{'' if connections == 1 else 's'}",
        found["p50"],
        peak_bytes=memory_bytes(akin),
        note=f"p99 {found['p99'] * 1000:.3g} ms; {found['rate']:,.0f} queries/s",
    )


class Load:
    """Single JSON queries against a collection of random vectors."""

    def __init__(self, bench: Bench, akin: Daemon, rows: int, size: int) -> None:
        self.bench, self.akin = bench, akin
        self.label = f"latency {rows:,} x {size}"
        random = np.random.default_rng(rows)
        self.rows = random.standard_normal((rows, size), np.float32)
        self.queries = random.standard_normal((1024, size)).round(5).astype(np.float64)
        self.path = akin.load(f"rows-{rows}", self.rows, "Cosine")
        self.check()

    def check(self) -> None:
        unit = self.rows / np.linalg.norm(self.rows, axis=1, keepdims=True)
        for query in self.queries[:3]:
            hits = self.akin.post(f"{self.path}/points/query", {"query": query})["points"]
            best = np.sort(unit @ (query / np.linalg.norm(query)).astype(np.float32))[:-11:-1]
            np.testing.assert_allclose([hit["score"] for hit in hits], best, atol=1e-5)

    def measure(self, connections: int, circumstance: str = "") -> None:
        asks = [{"query": query} for query in self.queries]
        row = under_load(self.bench, self.akin, f"{self.path}/points/query", asks, connections)
        self.bench.record(replace(row, name=f"{self.label}, {row.name}{circumstance}"))


@contextlib.contextmanager
def repeating(work: Callable[[int], Any]) -> Iterator[None]:
    stop = threading.Event()

    def repeat() -> None:
        for turn in itertools.count():
            work(turn)
            if stop.is_set():
                return

    with ThreadPoolExecutor(1) as thread:
        running = thread.submit(repeat)
        try:
            yield
        finally:
            stop.set()
        running.result()


def measure_voicings(bench: Bench, akin: Daemon) -> None:
    path = "/voicings/guitar/search"
    akin.put("/voicings/guitar", {"instrument": "guitar", "max_fret": bench.size(15, 5, 3)})
    symbols = [{"chord": root + kind} for root in "ABCDEFG" for kind in ["", "m", "7", "maj7"]]
    shapes = [{"like": v["diagram"]} for ask in symbols for v in akin.post(path, ask)["voicings"]]
    assert len(akin.post(path, shapes[0])["voicings"]) == 10
    for name, asks in [("by symbol", symbols), ("like a shape", shapes)]:
        row = under_load(bench, akin, path, asks, bench.size(256, 256, 4))
        if bench.backend == "gpu":
            row.note += "; needs 40,000"
        bench.record(replace(row, name=f"latency guitar voicings {name}, {row.name}"))


def run(bench: Bench) -> None:
    with bench.daemon() as akin:
        small = Load(bench, akin, 1000, 32)
        for connections in bench.size([1, 64, 256], [256], [4]):
            small.measure(connections)
        large = Load(bench, akin, bench.size(100_000, 10_000, 500), 128)
        for connections in bench.size([1, 64, 256], []):
            large.measure(connections)

        batch = np.tile(large.queries, (4, 1))[: bench.size(4096, 1024, 16)].astype(np.float32)
        with repeating(lambda _: akin.arrays(f"{large.path}/points/query/matrix", batch)):
            large.measure(1, f", during batches of {len(batch):,}")

        def overwrite(turn: int) -> None:
            ids = (np.arange(100) + turn * 100) % len(large.rows)
            akin.put(f"{large.path}/points", {"batch": {"ids": ids, "vectors": large.rows[ids]}})

        with repeating(overwrite):
            large.measure(1, ", during writes")
        large.check()
        if not bench.quick or bench.backend == "gpu":
            measure_voicings(bench, akin)
