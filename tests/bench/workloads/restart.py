"""From starting the process to an index's first answer, with a warm file cache."""

import time

from tests.bench.harness import Bench, Row, memory_bytes
from tests.bench.large import Nearest, load_in_slices
from tests.support.datasets import clustered

SIZE = 128
RESTARTS = 3
ALLOWED_SECONDS = 2


def run(bench: Bench) -> None:
    count = bench.size(10_000_000, 50_000)
    nearest = Nearest(clustered(RESTARTS, SIZE, seed=1))
    with bench.daemon() as akin:
        path, _ = load_in_slices(
            akin, "large", count, lambda rows, seed: clustered(rows, SIZE, seed), nearest
        )
        akin.put(f"{path}/vector-index?wait=true", {"type": "ivf_pq"}, timeout=None)

        def ask(i: int) -> list[dict[str, float]]:
            body = {"query": nearest.queries[i], "limit": 10}
            return list(akin.post(f"{path}/points/query", body)["points"])

        before = [ask(i) for i in range(RESTARTS)]
        assert nearest.ids.tolist() == [hits[0]["id"] for hits in before]
        times = []
        for i in range(RESTARTS):
            akin.kill()
            start = time.perf_counter()
            akin.start()
            hits = ask(i)
            times.append(time.perf_counter() - start)
            assert hits == before[i]
        # Encoding would begin within a second, and would show as more kernel calls.
        time.sleep(1.5)
        operations = akin.get("/stats")["operations"]
        calls = {name: op["cpu"]["count"] + op["gpu"]["count"] for name, op in operations.items()}
        assert calls["list_scan"] == max(calls.values()) == 1, calls
        bench.record(
            Row(
                f"restart after kill -9, {count:,} x {SIZE} with IVF-PQ, to the first answer",
                max(times),
                "the target",
                ALLOWED_SECONDS,
                needed=1,
                peak_bytes=memory_bytes(akin, "RssAnon"),
                note=f"the slowest of {RESTARTS}",
            )
        )
