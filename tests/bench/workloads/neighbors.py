"""The exact 15-nearest-neighbour graph, beside a flat search and beside batched queries."""

from collections.abc import Callable
from typing import Any

import numpy as np

from tests.bench.harness import Bench, Row, memory_bytes, timed
from tests.support.daemon import Daemon
from tests.support.datasets import REFERENCE_DATA, clustered, read_vecs

LIMIT, BATCH = 15, 1024
SIFT = REFERENCE_DATA / "sift5k" / "base.fvecs"


def batches(rows: Any) -> list[Any]:
    return [rows[first : first + BATCH] for first in range(0, len(rows), BATCH)]


def flat_search(rows: Any, backend: str) -> tuple[str, Callable[[int], Any]]:
    """The peer gives each row's nearest rows, itself among them."""
    if backend == "cpu":
        import faiss

        return "FAISS flat", lambda _: faiss.knn(rows, rows, LIMIT)[1]
    import torch

    torch.backends.cuda.matmul.allow_tf32 = False
    resident = torch.from_numpy(rows).cuda()
    halves = resident.square().sum(1) / 2

    def with_torch(_: int) -> Any:
        gaps = (torch.addmm(halves, part, resident.T, alpha=-1) for part in batches(resident))
        return torch.cat([gap.topk(LIMIT, largest=False).indices for gap in gaps]).cpu().numpy()

    return "PyTorch FP32", with_torch


def check(rows: Any, graph: dict[str, Any], peer_ids: Any) -> None:
    """Compares distances, since a float32 peer may swap rows that nearly tie."""
    some = slice(None, None, len(rows) // 1000)
    ours, theirs = (
        np.sort(np.linalg.norm(rows[ids[some]] - np.float64(rows[some, None]), axis=2))
        for ids in (graph["neighbors"], peer_ids)
    )
    np.testing.assert_allclose(graph["scores"][some], ours, rtol=1e-6)
    np.testing.assert_allclose(ours, theirs, rtol=1e-4)


def measure(bench: Bench, akin: Daemon, data: str, rows: Any, repeats: int) -> None:
    path = f"{akin.load(data, rows, 'Euclid')}/points"
    body = {"limit": LIMIT, "include_self": True}

    def by_batches(_: int) -> Any:
        found = [akin.arrays(f"{path}/query/matrix", part, limit=LIMIT) for part in batches(rows)]
        return np.vstack([part["scores"] for part in found])

    seconds, graphs = timed(lambda _: akin.arrays(f"{path}/neighbors", body), repeats)
    peak = memory_bytes(akin)
    batched_seconds, batched = timed(by_batches, repeats)
    np.testing.assert_array_equal(graphs[0]["scores"], batched[0])
    peer, search = flat_search(rows, bench.backend)
    peer_seconds, peer_ids = timed(search, repeats, warm=bench.backend == "gpu" or repeats > 1)
    check(rows, graphs[0], peer_ids[0])
    bench.record(
        Row(
            f"neighbour graph, {data} {len(rows):,} x {rows.shape[1]}, k={LIMIT}",
            seconds,
            peer,
            peer_seconds,
            needed=1,
            peak_bytes=peak,
            note=f"through HTTP; {batched_seconds / seconds:.2f} x as fast as the same points "
            f"sent to query/matrix {BATCH:,} at a time",
        )
    )


def run(bench: Bench) -> None:
    with bench.daemon() as akin:
        if SIFT.exists():
            measure(bench, akin, "SIFT", read_vecs(SIFT), repeats=5)
        measure(bench, akin, "clustered", clustered(bench.size(100_000, 8_000), 128), repeats=1)
