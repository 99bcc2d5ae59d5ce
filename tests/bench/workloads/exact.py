"""Exact cosine top 10 of real embeddings on one core, against FAISS's fastest scan that finds the
same neighbours, though it proves nothing."""

import io
from collections.abc import Callable
from contextlib import closing
from typing import Any

import numpy as np

from tests.bench import embeddings
from tests.bench.harness import Bench, Row, timed
from tests.bench.thin_client import ThinClient
from tests.bench.workloads.cosine import LIMIT, check, scanned_bytes, with_numpy
from tests.support.daemon import NPY, to_npy
from tests.support.datasets import clustered

PEER = "PQ384x4fs,RFlat"
TRAINING_ROWS = 4000
# Each side takes its turn so many times, since the machine's speed drifts.
TURNS = 5


def data(bench: Bench) -> tuple[Any, Any]:
    if not bench.quick:
        return embeddings.held_out()
    both = clustered(5000 + 320, 384)
    both /= np.linalg.norm(both, axis=1, keepdims=True)
    return both[320:], both[:320]


def fast_scan(rows: Any, queries: Any, truth: Any) -> Any:
    """It rescores as few candidates as will find 999 in 1,000 of these very queries' neighbours."""
    import faiss

    index: Any = faiss.index_factory(rows.shape[1], PEER, faiss.METRIC_INNER_PRODUCT)
    index.train(rows[:TRAINING_ROWS])
    index.add(rows)
    least = np.einsum("qd,qd->q", rows[truth[:, -1]], queries)[:, None] - 1e-6
    for index.k_factor in (1, 2, 3, 4, 6, 8, 16, 64):
        if (index.search(queries, LIMIT)[0] >= least).mean() >= 0.999:
            break
    return index


def on_one_core(search: Callable[[], float]) -> float:
    import faiss

    threads = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    try:
        return search()
    finally:
        faiss.omp_set_num_threads(threads)


def take_turn(client: ThinClient, index: Any, batches: Any) -> tuple[list[float], Any]:
    """The median times of the engine, of HTTP and of the peer, and akin's ids."""
    asked = [*batches, -batches[0]]  # the last warms up
    bodies = [to_npy(batch) for batch in asked]
    http_seconds, replies = timed(
        lambda i: (client.post(bodies[i]), client.engine_seconds()), len(batches)
    )
    peer_seconds = on_one_core(
        lambda: timed(lambda i: index.search(asked[i], LIMIT), len(batches))[0]
    )
    ids = [np.load(io.BytesIO(reply))["ids"] for reply, _ in replies]
    return [float(np.median([engine for _, engine in replies])), http_seconds, peer_seconds], ids


def run(bench: Bench) -> None:
    if bench.backend == "gpu":
        return
    rows, queries = data(bench)
    queries = queries[: TURNS * bench.size(128, 64)]
    truth = np.vstack([with_numpy(rows, some) for some in np.split(queries, TURNS)])
    index = fast_scan(rows, queries, truth)
    with bench.daemon("--threads", "1") as akin:
        route = f"{akin.load('rows', rows, 'Cosine')}/points/query/matrix?limit={LIMIT}"
        for count, needed in [(1, 1), (64, 2.4)]:
            with closing(ThinClient(akin, route, NPY, accept="application/x-npz")) as client:
                turns = [
                    take_turn(client, index, batches)
                    for batches in queries.reshape(TURNS, -1, count, rows.shape[1])
                ]
            check(rows, queries, np.reshape([ids for _, ids in turns], truth.shape), truth)
            seconds, http_seconds, peer_seconds = np.median([times for times, _ in turns], axis=0)
            row = Row(
                f"exact cosine, {len(rows):,} {'clustered rows' if bench.quick else 'embeddings'}, "
                f"one core, {'one query' if count == 1 else f'{count} queries'}",
                seconds,
                f"FAISS {PEER}, rescoring {index.k_factor * LIMIT:.0f}",
                peer_seconds,
                needed,
                http_seconds,
                bytes_read=scanned_bytes(bench, rows),
                operations=2 * count * rows.size,
                unit="int8",
                cores=1,
            )
            bench.record(row)
