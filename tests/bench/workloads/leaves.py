"""Top-100 leaf search on trained forests, one query and a batch."""

import contextlib
import http.client
import statistics
from typing import Any

from tests.bench.forests import DeepForest, Forest, K, Scan, boosted_forest, scans, unpack
from tests.bench.harness import Bench, Row, engine_seconds, memory_bytes, timed
from tests.support.daemon import NPY, Daemon, to_npy

HEADERS = {"Content-Type": NPY, "Accept": "application/x-npz"}


def compare(akin: Daemon, path: str, peers: list[Scan], batches: Any) -> Row:
    """Through HTTP, with a bare client: `requests` takes as long as one query does."""
    repeats = len(batches) - 1
    bodies = [to_npy(batch) for batch in batches]
    target = f"{path}/points/query/matrix?limit={K}&backend={akin.backend}"
    with contextlib.closing(http.client.HTTPConnection(akin.url.split("/")[-1])) as connection:

        def ask(index: int) -> tuple[Any, bytes]:
            connection.request("POST", target, bodies[index], HEADERS)
            reply = connection.getresponse()
            return reply, reply.read()

        seconds, replies = timed(ask, repeats)

    def time_peer(peer: Scan) -> float:
        peer_seconds, answers = timed(lambda index: peer.search(batches[index]), repeats)
        for answer, (_, body) in zip(answers, replies, strict=True):
            peer.check(answer, unpack(body))
        return peer_seconds

    row = Row("", seconds, peers[0].name, time_peer(peers[0]))
    for strong in peers[1:]:
        row.strong_peer, row.strong_seconds = strong.name, time_peer(strong)
    engine = statistics.median(engine_seconds(reply) for reply, _ in replies)
    if akin.backend == "gpu" and batches.shape[1] > 1:
        row.seconds, row.http_seconds = engine, seconds
    else:
        row.note = f"engine {engine * 1000:.2f} ms"
    return row


def measure(bench: Bench, forest: Forest, rows: int, needed: dict[int, float]) -> None:
    leaves = forest.leaves(forest.samples(rows)[0])
    peers = [scan(leaves) for scan in scans(bench)]
    with bench.daemon() as akin:
        idle = memory_bytes(akin, "VmRSS")
        path = akin.load("leaves", leaves, "Leaf")
        held = (memory_bytes(akin, "VmRSS") - idle - 64 * rows) / leaves.size
        for count, ratio in needed.items():
            rounds = 1 + (2 if bench.emulated else 40 if count == 1 else 9)
            queries = forest.leaves(forest.samples(rounds * count)[0])
            row = compare(akin, path, peers, queries.reshape(rounds, count, forest.trees))
            row.name = f"{forest.name} leaves {rows:,} x {forest.trees:,}, {count:,} at a time"
            row.needed = None if bench.quick else ratio
            # A query reads at least two bits of each cell; a batch reads all that is held.
            row.bytes_read = leaves.size * (2 / 8 if count == 1 else held)
            row.peak_bytes = memory_bytes(akin)
            row.note = "; ".join(filter(None, [row.note, f"{held:.2f} bytes a cell"]))
            bench.record(row)


def run(bench: Bench) -> None:
    on_gpu = bench.backend == "gpu"
    full = (800_000, 2048) if on_gpu else (200_000, 512)
    rows, trees = bench.size(full, (40_000, 128), (4500, 32))
    needed: dict[int, float] = {1: 100, bench.size(1024, 1024, 64): 8} if on_gpu else {1: 4, 32: 4}
    training_rows = bench.size(10_000 if on_gpu else 20_000, 2000)
    measure(bench, boosted_forest(bench, trees, training_rows), rows, needed)
    if not on_gpu and not bench.quick:
        measure(bench, DeepForest(trees, 20_000), rows, needed)
