"""Exact cosine top 10 over 1M x 384: one query through HTTP, and a batch in the engine."""

import functools
import io
import json
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from tests.bench.harness import Bench, Row, engine_seconds, memory_bytes, timed
from tests.bench.thin_client import ThinClient
from tests.support.daemon import Daemon, to_json
from tests.support.datasets import recall

SIZE, LIMIT = 384, 10
# Takes unit queries, and gives the ids of each one's best rows, the best first.
Peer = Callable[[Any], Any]


def unit_rows(seed: int, count: int) -> Any:
    rows = np.random.default_rng(seed).standard_normal((count, SIZE), dtype=np.float32)
    rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    return rows


@dataclass
class Peers:
    exact: dict[str, Peer]
    rounded: dict[str, Peer]  # at most one, which is faster but may miss a neighbour


def with_numpy(rows: Any, queries: Any) -> Any:
    scores = queries @ rows.T
    best = np.argpartition(scores, -LIMIT, axis=1)[:, -LIMIT:]
    order = np.argsort(-np.take_along_axis(scores, best, axis=1), axis=1)
    return np.take_along_axis(best, order, axis=1)


def with_faiss(rows: Any, queries: Any) -> Any:
    """The search of IndexFlatIP, without its second copy of the rows."""
    import faiss

    return faiss.knn(queries, rows, LIMIT, faiss.METRIC_INNER_PRODUCT)[1]


def gpu_peers(rows: Any) -> Peers:
    import torch

    def search(resident: Any, queries: Any) -> Any:
        scores = torch.from_numpy(queries).cuda().to(resident.dtype) @ resident.T
        return scores.topk(LIMIT, dim=1).indices.cpu().numpy()

    torch.backends.cuda.matmul.allow_tf32 = False
    floats = torch.from_numpy(rows).cuda()
    return Peers(
        {"PyTorch FP32": functools.partial(search, floats)},
        {"PyTorch FP16": functools.partial(search, floats.half())},
    )


def peers_of(bench: Bench, rows: Any) -> Peers:
    numpy: dict[str, Peer] = {"NumPy": functools.partial(with_numpy, rows)}
    if bench.backend == "cpu":
        return Peers(numpy | {"FAISS flat": functools.partial(with_faiss, rows)}, {})
    return Peers(numpy, numpy) if bench.emulated else gpu_peers(rows)


def check(rows: Any, queries: Any, ids: Any, peer_ids: Any) -> None:
    """Compares float64 scores, since a float32 peer may swap rows that nearly tie."""
    ours, theirs = (
        np.einsum("qkd,qd->qk", rows[np.asarray(found)].astype(np.float64), queries)
        for found in (ids, peer_ids)
    )
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-6)


def add_peers(row: Row, peers: Peers, rows: Any, batches: Any, answers: list[Any]) -> Row:
    """Runs each peer on the batches that gave `answers`, and holds those to the exact peers."""

    def run_peer(peer: Peer) -> tuple[float, list[Any]]:
        return timed(lambda i: peer(batches[i]), len(answers))

    def measure(peer: Peer) -> float:
        seconds, found = run_peer(peer)
        for queries, ids, peer_ids in zip(batches, answers, found, strict=False):
            check(rows, queries, ids, peer_ids)
        return seconds

    row.peer_seconds, row.peer = min((measure(peer), name) for name, peer in peers.exact.items())
    for name, peer in peers.rounded.items():
        row.strong_seconds, found = run_peer(peer)
        row.strong_peer = f"{name}, recall {recall(np.vstack(found), np.vstack(answers)):.3f}"
    return row


def scanned_bytes(bench: Bench, rows: Any) -> int:
    """What one query reads at least: four floats a row, and a byte a value or its high half."""
    return len(rows) * 16 + int(rows.size) // (1 if bench.backend == "gpu" else 2)


def one_query(bench: Bench, akin: Daemon, path: str, rows: Any, peers: Peers) -> None:
    repeats = bench.size(101 if bench.backend == "gpu" else 21, 21, 3)
    batches = unit_rows(1, repeats + 1)[:, None]
    bodies = [to_json({"query": batch[0], "limit": LIMIT}) for batch in batches]
    kind = "application/json"
    with closing(ThinClient(akin, f"{path}/points/query", kind, accept=kind)) as client:
        seconds, replies = timed(lambda i: client.post(bodies[i]), repeats)
    found = [json.loads(reply)["result"]["points"] for reply in replies]
    row = Row(
        f"cosine {len(rows):,} x {SIZE}, one query",
        seconds,
        needed=2 if bench.backend == "gpu" else 3,
        bytes_read=scanned_bytes(bench, rows),
        peak_bytes=memory_bytes(akin),
    )
    answers = [[[point["id"] for point in points]] for points in found]
    bench.record(add_peers(row, peers, rows, batches, answers))


def a_batch(bench: Bench, akin: Daemon, path: str, rows: Any, peers: Peers) -> None:
    count, needed = (bench.size(1024, 1024, 32), 8) if bench.backend == "gpu" else (64, 2)
    repeats = bench.size(5, 5, 1)
    batches = unit_rows(2, (repeats + 1) * count).reshape(-1, count, SIZE)
    route = f"{path}/points/query/matrix?limit={LIMIT}"
    headers = {"Accept": "application/x-npz"}
    http_seconds, replies = timed(
        lambda i: akin.send("POST", route, batches[i], headers=headers), repeats
    )
    row = Row(
        f"cosine {len(rows):,} x {SIZE}, {count:,} queries",
        float(np.median([engine_seconds(reply) for reply in replies])),
        needed=needed,
        http_seconds=http_seconds,
        operations=2 * count * rows.size,
        peak_bytes=memory_bytes(akin),
        unit="int8",
    )
    answers = [np.load(io.BytesIO(reply.content))["ids"] for reply in replies]
    bench.record(add_peers(row, peers, rows, batches, answers))


def run(bench: Bench) -> None:
    rows = unit_rows(0, bench.size(1_000_000, 30_000, 2000))
    peers = peers_of(bench, rows)
    with bench.daemon() as akin:
        path = akin.load("cosine", rows, "Cosine")
        one_query(bench, akin, path, rows, peers)
        a_batch(bench, akin, path, rows, peers)
