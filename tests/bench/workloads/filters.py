"""One cosine query through HTTP, filtered to 50%, 1% and 0.01%, against the same unfiltered."""

from typing import Any

import numpy as np

from tests.bench.harness import Bench, Row, timed
from tests.bench.workloads.cosine import LIMIT, SIZE, check, unit_rows
from tests.support.daemon import Daemon, to_json

REPEATS = 21
LOTS = 1_000_000


def add_lots(akin: Daemon, path: str, lots: Any) -> None:
    lines = "".join(
        f'{{"id":{row},"payload":{{"lot":{lot}}}}}\n' for row, lot in enumerate(lots.tolist())
    )
    headers = {"Content-Type": "application/x-ndjson"}
    akin.post(f"{path}/points/import?mode=merge", lines.encode(), headers=headers)


def measure(akin: Daemon, path: str, rows: Any, lots: Any, share: float) -> float:
    """Each repeat has a range of its own, so that no cached bitmap can serve it."""
    queries = unit_rows(int(share * LOTS), REPEATS + 1)
    ranges = [{"gte": first, "lt": first + int(share * LOTS)} for first in range(REPEATS + 1)]
    bodies = [
        to_json(
            {"query": query, "limit": LIMIT}
            | ({"filter": {"must": [{"key": "lot", "range": limits}]}} if share < 1 else {})
        )
        for query, limits in zip(queries, ranges, strict=True)
    ]
    seconds, replies = timed(lambda i: akin.post(f"{path}/points/query", bodies[i]), REPEATS)
    for query, limits, scores, reply in zip(
        queries, ranges, queries @ rows.T, replies, strict=False
    ):
        passing = np.flatnonzero((share == 1) | (lots >= limits["gte"]) & (lots < limits["lt"]))
        best = passing[np.argpartition(-scores[passing], min(LIMIT, len(passing)) - 1)[:LIMIT]]
        ids = [point["id"] for point in reply["points"]]
        check(rows, query[None], [ids], [best[np.argsort(-scores[best])]])
    return seconds


def run(bench: Bench) -> None:
    count = bench.size(1_000_000, 30_000)
    rows = unit_rows(0, count)
    lots = np.random.default_rng(1).permutation(count) * LOTS // count
    with bench.daemon() as akin:
        path = akin.load("filters", rows, "Cosine")
        add_lots(akin, path, lots)
        unfiltered = measure(akin, path, rows, lots, 1)
        for share in (0.5, 0.01, 0.0001):
            bench.record(
                Row(
                    f"cosine {count:,} x {SIZE}, {share * 100:g}% pass a filter",
                    measure(akin, path, rows, lots, share),
                    "akin, unfiltered",
                    unfiltered,
                    needed=1 / 1.5,
                )
            )
