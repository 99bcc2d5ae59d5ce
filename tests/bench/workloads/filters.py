"""A filtered cosine query beside the unfiltered one, and filters by themselves.

Times are the daemon's own for the whole request, since engine time leaves the filter out. The
columns exist, but each filter is new, so that no cached mask answers it.
"""

import statistics
from collections.abc import Callable
from typing import Any

import numpy as np

from tests.bench.harness import Bench, Row
from tests.support.daemon import Daemon

REPEATS = 21
LIMIT = 10
SLOWEST_RATIO = 1.5


def served(akin: Daemon, path: str, body: Callable[[int], Any]) -> tuple[float, list[Any]]:
    akin.post(path, body(REPEATS))
    replies = [akin.send("POST", path, body(index)).json() for index in range(REPEATS)]
    return statistics.median(r["time"] for r in replies), [r["result"] for r in replies]


def load(akin: Daemon, rows: Any, ranks: Any) -> str:
    path = akin.load("filtered", rows, "Cosine")
    lines = (
        f'{{"id":{id},"payload":{{"rank":{rank},"colour":"c{rank % 100}",'
        f'"tags":["t{rank % 100}","u{rank % 7}"]}}}}\n'
        for id, rank in enumerate(ranks.tolist())
    )
    headers = {"Content-Type": "application/x-ndjson"}
    akin.post(f"{path}/points/import?mode=merge", "".join(lines).encode(), headers=headers)
    return f"{path}/points"


def compare_queries(bench: Bench, akin: Daemon, points: str, rows: Any, ranks: Any) -> None:
    queries = np.random.default_rng(1).standard_normal((REPEATS + 1, rows.shape[1]), np.float32)
    scores = queries @ rows.T / np.linalg.norm(rows, axis=1)
    for share in (0.5, 0.01, 0.0001):
        width = max(int(len(rows) * share), LIMIT)

        def body(index: int, width: int = width) -> Any:
            wanted = {"must": {"key": "rank", "range": {"gte": index, "lt": index + width}}}
            return {"query": queries[index], "limit": LIMIT, "filter": wanted}

        plain, _ = served(akin, f"{points}/query", lambda i: {"query": queries[i], "limit": LIMIT})
        seconds, answers = served(akin, f"{points}/query", body)
        for index, answer in enumerate(answers):
            allowed = np.where((ranks >= index) & (ranks < index + width), scores[index], -np.inf)
            best = np.sort(np.partition(allowed, -LIMIT)[-LIMIT:])[::-1]
            found = allowed[[hit["id"] for hit in answer["points"]]]
            np.testing.assert_allclose(found, best, atol=1e-4)
        name = f"cosine {len(rows):,} x {rows.shape[1]}, {share:.2%} pass a filter"
        bench.record(Row(name, seconds, "akin, no filter", plain, needed=1 / SLOWEST_RATIO))


def time_counts(bench: Bench, akin: Daemon, points: str, count: int) -> None:
    kinds: dict[str, tuple[Callable[[int], Any], int]] = {
        "range": (lambda i: {"key": "rank", "range": {"gte": i, "lt": i + 99}}, 99),
        "keyword": (lambda i: {"key": "colour", "match": {"value": f"c{i}"}}, count // 100),
        "any of two": (
            lambda i: {"key": "colour", "match": {"any": [f"c{i}", "c99"]}},
            count // 50,
        ),
        "array": (lambda i: {"key": "tags", "match": {"value": f"t{i}"}}, count // 100),
    }
    for name, (condition, expected) in kinds.items():

        def body(index: int, condition: Callable[[int], Any] = condition) -> Any:
            return {"filter": {"must": condition(index)}}

        seconds, answers = served(akin, f"{points}/count", body)
        assert answers == [{"count": expected}] * REPEATS
        bench.record(Row(f"count among {count:,}, {name}", seconds))


def run(bench: Bench) -> None:
    count, size = bench.size((1_000_000, 128), (50_000, 128))
    random = np.random.default_rng(0)
    rows, ranks = random.standard_normal((count, size), np.float32), random.permutation(count)
    with bench.daemon() as akin:
        points = load(akin, rows, ranks)
        compare_queries(bench, akin, points, rows, ranks)
        time_counts(bench, akin, points, count)
