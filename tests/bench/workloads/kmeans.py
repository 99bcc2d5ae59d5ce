"""k-means and PQ training beside FAISS, or on a GPU k-means beside PyTorch."""

import time
from typing import Any

import numpy as np

from tests.bench.harness import Bench, Row, engine_seconds, memory_bytes, timed
from tests.support.daemon import Daemon
from tests.support.datasets import clustered

SIZE = 128
ITERATIONS = 20


def inertia(rows: Any, centroids: Any) -> float:
    halves = (centroids**2).sum(1) / 2
    total = 0.0
    for part in np.array_split(rows, len(rows) // 8192 + 1):
        nearest = centroids[(halves - part @ centroids.T).argmin(1)]
        total += float(((part - nearest) ** 2).sum(dtype=np.float64))
    return total


def faiss_kmeans(rows: Any, k: int) -> tuple[float, Any]:
    import faiss

    peer = faiss.Kmeans(SIZE, k, niter=ITERATIONS)
    start = time.perf_counter()
    peer.train(rows)
    return time.perf_counter() - start, peer.centroids


def torch_kmeans(rows: Any, k: int, products: str) -> tuple[float, Any]:
    import torch

    torch.backends.cuda.matmul.allow_tf32 = False
    kind = getattr(torch, products)
    resident = torch.from_numpy(rows).cuda()
    rounded = resident.to(kind)

    def train(_: int) -> Any:
        centroids = resident[torch.randperm(len(rows), device="cuda")[:k]]
        for _ in range(ITERATIONS):
            halves = centroids.square().sum(1) / 2
            labels = torch.addmm(halves.to(kind), rounded, centroids.to(kind).T, alpha=-1).argmin(1)
            sizes = torch.bincount(labels, minlength=k)[:, None]
            sums = torch.zeros_like(centroids).index_add_(0, labels, resident)
            centroids = torch.where(sizes > 0, sums / sizes, centroids)
        return centroids.cpu().numpy()

    seconds, answers = timed(train, 3)
    return seconds, answers[0]


def scikit_kmeans(rows: Any, k: int) -> tuple[float, Any]:
    from sklearn.cluster import KMeans

    peer = KMeans(k, init="random", n_init=1, max_iter=ITERATIONS, random_state=0)
    seconds, _ = timed(lambda _: peer.fit(rows), 1, warm=False)
    return seconds, peer.cluster_centers_


def kmeans_peers(bench: Bench, rows: Any, k: int) -> dict[str, tuple[float, Any]]:
    """The peer that has a target, then any stronger one."""
    if bench.backend == "cpu":
        return {"FAISS": faiss_kmeans(rows, k)}
    if bench.emulated:
        return {"scikit-learn": scikit_kmeans(rows, k)}
    return {f"PyTorch FP{bits}": torch_kmeans(rows, k, f"float{bits}") for bits in (32, 16)}


def large_kmeans(bench: Bench) -> None:
    on_gpu = bench.backend == "gpu"
    count, k = bench.size((1_000_000 if on_gpu else 200_000, 1024), (20_000, 128), (1000, 32))
    rows = clustered(count, SIZE, centres=k)
    (peer, (peer_seconds, peer_centroids)), *stronger = kmeans_peers(bench, rows, k).items()
    with bench.daemon() as akin:
        path = akin.load("rows", rows, "Euclid")
        akin.restart()  # so that the import's peak is not taken for training's
        before = memory_bytes(akin, "VmRSS")
        asked = {"k": k, "iterations": ITERATIONS}
        repeats = 3 if on_gpu and not bench.emulated else 1
        replies = [akin.send("POST", f"{path}/kmeans", asked) for _ in range(repeats)]
        peak = memory_bytes(akin)
    found = replies[0].json()["result"]
    quality = inertia(rows, np.float32(found["centroids"])) / inertia(rows, peer_centroids)
    assert quality <= 1.01
    trained = min(count, 256 * 1024)
    row = Row(
        f"k-means {count:,} x {SIZE}, k={k:,}",
        float(np.median([engine_seconds(reply) for reply in replies])),
        peer,
        peer_seconds,
        needed=4 if on_gpu else 1.2,
        operations=2 * trained * k * SIZE * found["iterations"],
        unit="float16" if on_gpu else "float32",
        peak_bytes=peak,
        note=f"inertia {quality:.3f} of the peer's; {found['iterations']} iterations "
        f"on {trained:,} rows; memory {(peak - before) / rows.nbytes:.2f} x the input on top of it",
    )
    for name, (seconds, _) in stronger:
        row.strong_peer, row.strong_seconds = name, seconds
    bench.record(row)


def pq_training(bench: Bench) -> None:
    import faiss

    rows = clustered(10_000, SIZE)

    def train_peer(_: int) -> Any:
        peer = faiss.ProductQuantizer(SIZE, 8, 8)
        peer.cp.min_points_per_centroid = 1
        peer.train(rows)
        return faiss.vector_to_array(peer.centroids).reshape(8, 256, -1)

    peer_seconds, peer_books = timed(train_peer, 3)
    with bench.daemon() as akin:
        path = f"{akin.load('rows', rows, 'Euclid')}/vector-index"
        settings = {"type": "pq", "subvectors": 8, "bits": 8}
        whole, states = timed(lambda n: akin.put(f"{path}?wait=true", settings | {"seed": n}), 3)
        books = akin.get(f"{path}/codebooks")
    ours = np.float32(books["codebooks"]).reshape(8, 256, -1)
    residuals = rows - np.float32(books["centroids"])
    quality = sum(map(inertia, np.hsplit(residuals, 8), ours))
    quality /= sum(map(inertia, np.hsplit(rows, 8), peer_books[0]))
    assert quality <= 1.01
    bench.record(
        Row(
            f"PQ training 8 x 256 on {len(rows):,} rows",
            float(np.median([state["training_seconds"] for state in states])),
            "FAISS",
            peer_seconds,
            needed=1.2,
            http_seconds=whole,
            note=f"inertia {quality:.3f} of the peer's; HTTP adds encoding, tuning and the commit",
        )
    )


def tiny_pq_training(akin: Daemon, count: int, subvectors: int, bits: int) -> Row:
    path = akin.load(f"rows-{count}-{bits}", clustered(count, SIZE), "Euclid")
    settings = {"type": "pq", "subvectors": subvectors, "bits": bits}
    whole, states = timed(lambda _: akin.put(f"{path}/vector-index?wait=true", settings), 9)
    assert all(state["recall"] >= 0.97 for state in states)
    return Row(
        f"PQ training {subvectors} x {1 << bits} on {count} rows",
        float(np.median([state["training_seconds"] for state in states])),
        http_seconds=whole,
        note="needs under 10 ms",
    )


def run(bench: Bench) -> None:
    large_kmeans(bench)
    if bench.backend == "gpu":
        return
    pq_training(bench)
    with bench.daemon() as akin:
        for count, subvectors in [(200, 8), (100, 8), (50, 16), (30, 8)]:
            for bits in (8, 4):
                bench.record(tiny_pq_training(akin, count, subvectors, bits))
