"""Many small collections, on 1,024 descriptors and under --max-memory 200M."""

import dataclasses
import time
from pathlib import Path

from tests.bench.harness import Bench, Row, memory_bytes, timed
from tests.support.daemon import Daemon

POINTS = [{"id": i, "vector": [i, 1, 0, 0], "payload": {"n": i}} for i in range(3)]


def processor_seconds(akin: Daemon) -> float:
    threads = Path(f"/proc/{akin.process.pid}/task").glob("*/schedstat")
    return sum(int(path.read_text().split()[0]) for path in threads) / 1e9


def run(bench: Bench) -> None:
    count, idle_seconds = bench.size((10_000, 10), (200, 1))
    limited = dataclasses.replace(bench, launcher=["prlimit", "--nofile=1024", *bench.launcher])
    with limited.daemon("--max-memory", "200M") as akin:

        def create(i: int) -> None:
            akin.put(f"/collections/t{i}", {"vectors": {"size": 4, "distance": "Dot"}})
            akin.put(f"/collections/t{i}/points", {"points": POINTS})

        def query(i: int) -> int:
            body = {"query": [1, 0, 0, 0], "limit": 1}
            return int(akin.post(f"/collections/t{i}/points/query", body)["points"][0]["id"])

        name = f"{count:,} collections"
        seconds, _ = timed(create, count, warm=False)
        bench.record(Row(f"{name}: create and fill one", seconds, peak_bytes=memory_bytes(akin)))
        akin.stop()
        start = time.perf_counter()
        akin.start()
        bench.record(Row(f"{name}: start", time.perf_counter() - start))
        seconds, best = timed(query, count, warm=False)
        assert best == [2] * count
        bench.record(Row(f"{name}: query each in turn", seconds, peak_bytes=memory_bytes(akin)))
        time.sleep(idle_seconds)
        before = processor_seconds(akin)
        time.sleep(idle_seconds)
        used = processor_seconds(akin) - before
        bench.record(Row(f"{name}: processor time an idle second", used / idle_seconds))
