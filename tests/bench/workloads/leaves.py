"""Top-100 leaf search on trained forests, one query and a batch, plain and weighted."""

import contextlib
import http.client
import json
import statistics
import urllib.parse
from dataclasses import dataclass
from typing import Any

import numpy as np

from tests.bench.forests import (
    DeepForest,
    Forest,
    K,
    Scan,
    SparseProduct,
    boosted_forest,
    scans,
    unpack,
)
from tests.bench.harness import Bench, Row, engine_seconds_in, memory_bytes, timed
from tests.support.daemon import NPY, Daemon, to_npy
from tests.support.forests import assert_best, load_with_draws, proximities

HEADERS = {"Content-Type": NPY, "Accept": "application/x-npz"}
# A weighted query may take three times a plain one.
WEIGHTED_NEEDS = 1 / 3


@dataclass
class Searched:
    seconds: float  # in the engine
    http_seconds: float
    replies: list[dict[str, Any]]


def search(akin: Daemon, path: str, batches: Any, **options: Any) -> Searched:
    """With a bare client, as `requests` takes longer than a query. The last batch only warms up."""
    bodies = [to_npy(batch) for batch in batches]
    query = urllib.parse.urlencode(options | {"limit": K, "backend": akin.backend})
    with contextlib.closing(http.client.HTTPConnection(akin.url.split("/")[-1])) as connection:

        def ask(index: int) -> tuple[str, bytes]:
            connection.request(
                "POST", f"{path}/points/query/matrix?{query}", bodies[index], HEADERS
            )
            reply = connection.getresponse()
            body = reply.read()
            assert reply.status == 200, body
            return reply.headers["Server-Timing"], body

        seconds, replies = timed(ask, len(batches) - 1)
    engine = statistics.median(engine_seconds_in(timing) for timing, _ in replies)
    return Searched(engine, seconds, [unpack(body) for _, body in replies])


def time_peer(peer: Scan, batches: Any, ours: Searched) -> tuple[float, str]:
    prepared = [peer.prepare(batch) for batch in batches]
    seconds, answers = timed(lambda index: peer.search(prepared[index]), len(batches) - 1)
    for answer, found in zip(answers, ours.replies, strict=True):
        peer.check(answer, found)
    return seconds, peer.name


def compare(akin: Daemon, peers: list[Scan], batches: Any, ours: Searched) -> Row:
    """On the CPU the faster peer sets the target; on the GPU the first does."""
    times = [time_peer(peer, batches, ours) for peer in peers]
    seconds, name = min(times) if akin.backend == "cpu" else times[0]
    row = Row("", ours.seconds, name, seconds, http_seconds=ours.http_seconds)
    if akin.backend == "gpu":
        row.strong_seconds, row.strong_peer = times[1]
        if batches.shape[1] == 1:
            row.seconds, row.http_seconds = ours.http_seconds, None
    return row


def fresh_batches(bench: Bench, forest: Forest, count: int) -> Any:
    rounds = 1 + (2 if bench.emulated else 40 if count == 1 else 9)
    return forest.leaves(forest.samples(rounds * count)[0]).reshape(rounds, count, forest.trees)


def record_weighted(bench: Bench, name: str, plain: Searched, ours: Searched, truth: Any) -> None:
    """`truth` has every score of the first query."""
    assert_best(ours.replies[0]["ids"][:1], ours.replies[0]["scores"][:1], truth, 1e-5)
    needed = None if bench.quick or bench.backend == "gpu" else WEIGHTED_NEEDS
    bench.record(Row(name, ours.seconds, "plain counts", plain.seconds, needed, ours.http_seconds))


def measure(bench: Bench, forest: Forest, rows: int, needed: dict[int, float]) -> None:
    leaves = forest.leaves(forest.samples(rows)[0])
    is_deep = isinstance(forest, DeepForest)
    peers = [scan(leaves) for scan in scans(bench) + [SparseProduct] * is_deep]
    weights = forest.random.uniform(0.5, 1.5, forest.trees).round(2)
    weighings: dict[str, Any] = {
        "leaf_size": {"proximity": "leaf_size"},
        "tree_weights": {"tree_weights": weights},
    }
    with bench.daemon() as akin:
        idle = memory_bytes(akin, "VmRSS")
        path = akin.load("leaves", leaves, "Leaf")
        for count, ratio in needed.items():
            name = f"{forest.name} leaves {rows:,} x {forest.trees:,}, {count:,} at a time"
            batches = fresh_batches(bench, forest, count)
            plain = search(akin, path, batches)
            held = (memory_bytes(akin, "VmRSS") - idle - 64 * rows) / leaves.size
            row = compare(akin, peers, batches, plain)
            row.name, row.needed = name, None if bench.quick else ratio
            # From planes, a query reads two bits or more of each cell, and a batch all of them.
            row.bytes_read = None if is_deep else leaves.size * (2 / 8 if count == 1 else held)
            row.peak_bytes, row.note = memory_bytes(akin), f"{held:.2f} bytes a cell"
            bench.record(row)
            for weighing, params in weighings.items() if akin.backend == "cpu" else ():
                text = json.dumps(params, separators=(",", ":"), default=np.ndarray.tolist)
                ours = search(akin, path, batches, params=text)
                truth = proximities(batches[0, :1], leaves, **params)
                record_weighted(bench, f"{name}, {weighing}", plain, ours, truth)


def measure_gap(bench: Bench, forest: DeepForest) -> None:
    """RF-GAP is defined on the rows that the forest was trained on."""
    leaves, draws = forest.leaves(forest.training_features), forest.draws()
    with bench.daemon() as akin:
        path = load_with_draws(akin, "training", leaves, draws)
        for count in 1, 32:
            batches = fresh_batches(bench, forest, count)
            plain = search(akin, path, batches, using="leaves")
            ours = search(akin, path, batches, using="leaves", proximity="gap", in_bag="bag")
            name = f"training leaves {len(leaves):,} x {forest.trees:,}, {count} at a time, gap"
            truth = proximities(batches[0, :1], leaves, "gap", draws)
            record_weighted(bench, name, plain, ours, truth)


def run(bench: Bench) -> None:
    on_gpu = bench.backend == "gpu"
    full = (800_000, 2048) if on_gpu else (200_000, 512)
    rows, trees = bench.size(full, (40_000, 128), (4500, 32))
    needed = {1: 100.0, bench.size(1024, 1024, 64): 8.0} if on_gpu else {1: 2.5, 32: 3.5}
    training_rows = bench.size(10_000 if on_gpu else 20_000, 2000)
    measure(bench, boosted_forest(bench, trees, training_rows), rows, needed)
    if not on_gpu:
        deep = DeepForest(bench.size(trees, 32), training_rows)
        measure(bench, deep, rows, {1: 10, 32: 10})
        measure_gap(bench, deep)
