"""Under --max-memory 200M: an import and exact searches of far more, and steady overwrites."""

import time
from typing import Any

import numpy as np

from tests.bench.harness import Bench, Row, memory_bytes, timed
from tests.bench.large import Nearest, load_in_slices
from tests.faults.soak_phase import folder_bytes

LIMIT = ("--max-memory", "200M")
QUERIES = 10
BATCH = 1_000


def noise(rows: int, size: int, seed: int) -> Any:
    return np.random.default_rng(seed).random((rows, size), np.float32) - np.float32(0.5)


def whole_numbers(rows: int, size: int, seed: int) -> Any:
    """Python prints these fast enough to keep the daemon busy."""
    return np.random.default_rng(seed).integers(-99, 100, (rows, size), np.int8)


def search(bench: Bench, count: int, size: int) -> None:
    nearest = Nearest(noise(QUERIES + 1, size, 1))
    with bench.daemon(*LIMIT) as akin:
        path, seconds = load_in_slices(
            akin, "large", count, lambda rows, seed: noise(rows, size, seed), nearest
        )
        name = f"{count:,} x {size} under 200M"
        bench.record(Row(f"{name}: import", seconds, note="with the making of the rows"))

        def query(i: int) -> int:
            body = {"query": nearest.queries[i], "limit": 10}
            return int(akin.post(f"{path}/points/query", body)["points"][0]["id"])

        seconds, best = timed(query, QUERIES)
        assert best == nearest.ids[:QUERIES].tolist()
        mapped = akin.get("/stats")["memory"]["mapped_bytes"]
        bench.record(
            Row(
                f"{name}: exact query",
                seconds,
                peak_bytes=memory_bytes(akin, "RssAnon"),
                note=f"{mapped / 1e6:,.0f} MB mapped",
            )
        )


def overwrite(bench: Bench, count: int, size: int, rounds: float) -> None:
    """Random ids are the worst case, since every segment then decays alike."""
    random = np.random.default_rng(count)
    rows = whole_numbers(count, size, 0).astype(np.float32)
    queries = noise(51, size, 1)
    with bench.daemon(*LIMIT) as akin:
        path = akin.load("churn", rows, "Dot")

        def usage() -> dict[str, int]:
            return dict(akin.get("/stats")["collections"]["churn"])

        def query(i: int) -> int:
            body = {"query": queries[i], "limit": 10}
            return int(akin.post(f"{path}/points/query", body)["points"][0]["id"])

        fresh_seconds, _ = timed(query, 50)
        fresh = usage()
        batches = int(rounds * count / BATCH)
        most_disk = most_memory = 0
        start = time.perf_counter()
        for batch in range(batches):
            ids = random.choice(count, BATCH, replace=False)
            rows[ids] = values = whole_numbers(BATCH, size, batch + 2)
            akin.put(f"{path}/points", {"batch": {"ids": ids, "vectors": values}})
            most_disk = max(most_disk, folder_bytes(akin.data))
            most_memory = max(most_memory, memory_bytes(akin, "RssAnon"))
        seconds = time.perf_counter() - start
        written = usage()["written_bytes"] - fresh["written_bytes"]
        name = f"{count:,} x {size} under 200M"
        bench.record(
            Row(
                f"{name}: {BATCH:,} random overwrites",
                seconds / batches,
                peak_bytes=most_memory,
                note=f"of {batches:,} such; disk at most {most_disk / rows.nbytes:.2f}x the floats;"
                f" {written / (batches * BATCH * size * 4):.1f} bytes written for each sent",
            )
        )
        settled = 0
        while settled != (settled := usage()["written_bytes"]):
            time.sleep(0.5)
        seconds, best = timed(query, 50)
        assert best == (queries[:50] @ rows.T).argmax(axis=1).tolist()
        bench.record(
            Row(f"{name}: query after them", seconds, "before them", fresh_seconds, needed=1 / 1.1)
        )


def run(bench: Bench) -> None:
    for scale in bench.size([1.0, 10.0], [0.1]):
        search(bench, int(400_000 * scale), 384)
        overwrite(bench, int(130_000 * scale), 128, rounds=4 if scale <= 1 else 1)
