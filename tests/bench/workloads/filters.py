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


def searches_for(share: float) -> list[dict[str, Any]]:
    """Each repeat has a range of its own, so that no cached bitmap can serve it."""
    width = int(share * LOTS)
    searches = [{"query": query, "limit": LIMIT} for query in unit_rows(width, REPEATS + 1)]
    for first, search in enumerate(searches if share < 1 else []):
        search["filter"] = {"must": {"key": "lot", "range": {"gte": first, "lt": first + width}}}
    return searches


def measure(akin: Daemon, path: str, searches: list[dict[str, Any]]) -> tuple[float, list[Any]]:
    bodies = [to_json(search) for search in searches]
    return timed(lambda i: akin.post(f"{path}/points/query", bodies[i]), REPEATS)


def check_replies(rows: Any, lots: Any, searches: list[dict[str, Any]], replies: list[Any]) -> None:
    every_score = np.array([search["query"] for search in searches]) @ rows.T
    for search, scores, reply in zip(searches, every_score, replies, strict=False):
        limits = search["filter"]["must"]["range"] if "filter" in search else {"gte": 0, "lt": LOTS}
        passing = np.flatnonzero((lots >= limits["gte"]) & (lots < limits["lt"]))
        best = passing[np.argpartition(-scores[passing], min(LIMIT, len(passing)) - 1)[:LIMIT]]
        ids = [point["id"] for point in reply["points"]]
        check(rows, search["query"][None], [ids], [best[np.argsort(-scores[best])]])


def run(bench: Bench) -> None:
    count = bench.size(1_000_000, 30_000)
    rows = unit_rows(0, count)
    lots = np.random.default_rng(1).permutation(count) * LOTS // count
    searches = {share: searches_for(share) for share in (1, 0.5, 0.01, 0.0001)}
    with bench.daemon() as akin:
        path = akin.load("filters", rows, "Cosine")
        add_lots(akin, path, lots)
        # All are timed before any is checked: NumPy's threads spin for a while after a product.
        measured = {share: measure(akin, path, asked) for share, asked in searches.items()}
    for share, (seconds, replies) in measured.items():
        check_replies(rows, lots, searches[share], replies)
        if share < 1:
            name = f"cosine {count:,} x {SIZE}, {share * 100:g}% pass a filter"
            bench.record(Row(name, seconds, "akin, unfiltered", measured[1][0], needed=1 / 1.5))
