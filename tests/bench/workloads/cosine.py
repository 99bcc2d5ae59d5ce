"""Exact cosine top 10 over 1M x 384: one query through HTTP, and a batch in the engine."""

import io
from collections.abc import Callable
from typing import Any

import numpy as np

from tests.bench.harness import Bench, Row, engine_seconds, memory_bytes, timed
from tests.support.daemon import Daemon, to_json

SIZE, LIMIT = 384, 10
# Takes unit queries, and gives the ids of each one's best rows, the best first.
Peer = Callable[[Any], Any]


def unit_rows(seed: int, count: int) -> Any:
    rows = np.random.default_rng(seed).standard_normal((count, SIZE), dtype=np.float32)
    rows /= np.sqrt(np.einsum("ij,ij->i", rows, rows))[:, None]
    return rows


def cpu_peers(rows: Any) -> dict[str, Peer]:
    import faiss

    def with_numpy(queries: Any) -> Any:
        scores = queries @ rows.T
        best = np.argpartition(scores, -LIMIT, axis=1)[:, -LIMIT:]
        order = np.argsort(-np.take_along_axis(scores, best, axis=1), axis=1)
        return np.take_along_axis(best, order, axis=1)

    def with_faiss(queries: Any) -> Any:
        """The search of IndexFlatIP, without its second copy of the rows."""
        return faiss.knn(queries, rows, LIMIT, faiss.METRIC_INNER_PRODUCT)[1]

    return {"NumPy": with_numpy, "FAISS flat": with_faiss}


def gpu_peers(rows: Any) -> dict[str, Peer]:
    import torch

    torch.backends.cuda.matmul.allow_tf32 = False
    resident = torch.from_numpy(rows).cuda()

    def with_torch(queries: Any) -> Any:
        scores = torch.from_numpy(queries).cuda() @ resident.T
        return scores.topk(LIMIT, dim=1).indices.cpu().numpy()

    return {"PyTorch FP32": with_torch}


def check(rows: Any, queries: Any, ids: Any, peer_ids: Any) -> None:
    """Compares float64 scores, since a float32 peer may swap rows that nearly tie."""
    ours, theirs = (
        np.einsum("qkd,qd->qk", rows[np.asarray(found)].astype(np.float64), queries)
        for found in (ids, peer_ids)
    )
    np.testing.assert_allclose(ours, theirs, rtol=0, atol=1e-6)


def fastest_peer(
    peers: dict[str, Peer], rows: Any, batches: Any, answers: list[Any]
) -> tuple[float, str]:
    """Runs each peer on the batches that gave `answers`, and checks those against it."""

    def measure(peer: Peer) -> float:
        seconds, found = timed(lambda i: peer(batches[i]), len(answers))
        for queries, ids, peer_ids in zip(batches, answers, found, strict=False):
            check(rows, queries, ids, peer_ids)
        return seconds

    return min((measure(peer), name) for name, peer in peers.items())


def scanned_bytes(count: int) -> int:
    """A byte for each value, and four floats for each row."""
    return count * (SIZE + 16)


def one_query(bench: Bench, akin: Daemon, path: str, rows: Any, peers: dict[str, Peer]) -> None:
    repeats = 21
    batches = unit_rows(1, repeats + 1)[:, None]
    bodies = [to_json({"query": batch[0], "limit": LIMIT}) for batch in batches]
    seconds, replies = timed(lambda i: akin.post(f"{path}/points/query", bodies[i]), repeats)
    answers = [[[point["id"] for point in reply["points"]]] for reply in replies]
    peer_seconds, peer = fastest_peer(peers, rows, batches, answers)
    bench.record(
        Row(
            f"cosine {len(rows):,} x {SIZE}, one query",
            seconds,
            peer,
            peer_seconds,
            needed=2 if bench.backend == "gpu" else 3,
            bytes_read=scanned_bytes(len(rows)),
            peak_bytes=memory_bytes(akin),
        )
    )


def a_batch(bench: Bench, akin: Daemon, path: str, rows: Any, peers: dict[str, Peer]) -> None:
    count, needed, repeats = (1024, 8, 5) if bench.backend == "gpu" else (64, 2, 5)
    batches = unit_rows(2, (repeats + 1) * count).reshape(-1, count, SIZE)
    route = f"{path}/points/query/matrix?limit={LIMIT}"
    headers = {"Accept": "application/x-npz"}
    http_seconds, replies = timed(
        lambda i: akin.send("POST", route, batches[i], headers=headers), repeats
    )
    answers = [np.load(io.BytesIO(reply.content))["ids"] for reply in replies]
    peer_seconds, peer = fastest_peer(peers, rows, batches, answers)
    bench.record(
        Row(
            f"cosine {len(rows):,} x {SIZE}, {count:,} queries",
            float(np.median([engine_seconds(reply) for reply in replies])),
            peer,
            peer_seconds,
            needed=needed,
            http_seconds=http_seconds,
            operations=2 * count * rows.size,
            peak_bytes=memory_bytes(akin),
            note="the operations are int8",
        )
    )


def run(bench: Bench) -> None:
    rows = unit_rows(0, bench.size(1_000_000, 30_000))
    peers = gpu_peers(rows) if bench.backend == "gpu" else cpu_peers(rows)
    with bench.daemon() as akin:
        path = akin.load("cosine", rows, "Cosine")
        one_query(bench, akin, path, rows, peers)
        a_batch(bench, akin, path, rows, peers)
