"""The graph index on real sentence embeddings, beside SymphonyQG and the HNSW of FAISS and of
Qdrant, each on one core. It draws build/recall.png. --quick takes clustered noise and FAISS alone.
AKIN_BENCH_ROWS takes a slice of the embeddings."""

import os
import tempfile
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from tests.bench import embeddings, graph_peers
from tests.bench.graph_peers import Built, Search
from tests.bench.harness import Bench, Row, engine_seconds, memory_bytes, timed
from tests.bench.thin_client import ThinClient
from tests.support.daemon import BUILD, NPY, Daemon, to_json
from tests.support.datasets import clustered, recall
from tests.support.indexes import search, train

BREADTHS = [10, 13, 17, 22, 28, 36, 48, 64, 85, 113, 150, 200, 270, 360, 480, 640]
TARGETS = [0.95, 0.99]
NEEDED = {"SymphonyQG": 1, "FAISS HNSW": 2.5, "Qdrant HNSW": 3}

# Recall, and the seconds a query in a batch, at rising breadths.
Curve = list[tuple[float, float]]


def processor_seconds(akin: Daemon) -> float:
    fields = Path(f"/proc/{akin.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


def build_akin(akin: Daemon, path: str) -> Built:
    def run(queries: Any, breadth: int) -> tuple[float, Any]:
        options = {"params": to_json({"hnsw_ef": breadth})}
        reply = akin.send("POST", f"{path}/points/query/matrix", queries, params=options)
        return engine_seconds(reply), reply.json()["result"]["ids"]

    start = processor_seconds(akin)
    train(akin, path, type="graph")
    size = sum(file.stat().st_size for file in akin.data.rglob("*.index"))
    return Built([run], processor_seconds(akin) - start, size)


def sweep(searches: dict[Any, Search], queries: Any, truth: Any) -> dict[Any, Curve]:
    """The best of three rounds, in which the sides take turns: the machine's speed drifts."""
    curves: dict[Any, Curve] = {name: [] for name in searches}
    for turn in range(3):
        for name, run in searches.items():
            curve = curves[name]
            for at, breadth in enumerate(BREADTHS):
                seconds, ids = run(queries, breadth)
                if turn == 0:
                    curve.append((recall(ids, truth), np.inf))
                curve[at] = (curve[at][0], min(curve[at][1], seconds / len(queries)))
                if curve[at][0] > 0.993:
                    break
    return curves


def seconds_at(curve: Curve, target: float) -> float:
    """Between the two breadths on either side of it; infinite if none reaches it."""
    recalls = np.maximum.accumulate([found for found, _ in curve])
    logs = np.interp(target, recalls, np.log([seconds for _, seconds in curve]), right=np.inf)
    return float(np.exp(logs))


def draw(title: str, curves: dict[str, Curve]) -> None:
    from matplotlib.figure import Figure

    figure = Figure(figsize=(6.4, 3.8), layout="constrained")
    axes = figure.subplots()
    for name, curve in curves.items():
        shown = [(found, 1e-3 / seconds) for found, seconds in curve if found > 0.85]
        axes.plot(*zip(*shown, strict=True), ".-", label=name)
    for target in TARGETS:
        axes.axvline(target, color="grey", linewidth=0.5)
    axes.set(title=title, xlabel="recall@10", ylabel="thousand queries a second, on one core")
    axes.set(xlim=(0.9, 1), ylim=(0, None))
    axes.legend()
    figure.savefig(BUILD / "recall.png", dpi=100)


def nearest(rows: Any, queries: Any, limit: int = 10) -> Any:
    parts = np.array_split(queries, 10)
    return np.concatenate([np.argpartition(-part @ rows.T, limit)[:, :limit] for part in parts])


def lone_queries(bench: Bench, akin: Daemon, path: str, name: str, queries: Any) -> None:
    bodies = [to_json({"query": query}) for query in queries[:201]]
    route = f"{path}/points/query"
    with closing(ThinClient(akin, route, "application/json", f"application/json, {NPY}")) as client:

        def ask(index: int) -> float:
            client.post(bodies[index])
            return client.engine_seconds()

        over_http, engine = timed(ask, len(bodies) - 1)
    row = Row(f"{name}: one query, default settings", float(np.median(engine)))
    row.http_seconds = over_http
    bench.record(row)


def default_recalls(akin: Daemon, path: str, rows: Any, queries: Any) -> str:
    even = {"must": [{"has_id": np.arange(0, len(rows), 2)}]}
    recalls = [
        recall(search(akin, path, queries), nearest(rows, queries)),
        recall(search(akin, path, queries, 100), nearest(rows, queries, 100)),
        recall(search(akin, path, queries, 100, even), 2 * nearest(rows[::2], queries, 100)),
    ]
    assert min(recalls) >= 0.95, recalls
    return "default recall {:.3f}; {:.3f} at limit 100; {:.3f} if half pass".format(*recalls)


def compare(bench: Bench, rows: Any, queries: Any, folder: Path) -> None:
    name = f"graph {len(rows):,} x {rows.shape[1]}"
    built = {"FAISS HNSW": graph_peers.faiss_hnsw(rows, folder)}
    if not bench.quick:
        built["SymphonyQG"] = graph_peers.symphony(rows, folder)
        built["Qdrant HNSW"] = graph_peers.qdrant_hnsw(rows, folder)
    with bench.daemon("--threads", "1") as akin:
        path = akin.load("rows", rows, "Cosine")
        built = {"akin": build_akin(akin, path)} | built
        peak = memory_bytes(akin)
        searches = {
            (side, at): run for side in built for at, run in enumerate(built[side].searches)
        }
        every = sweep(searches, queries, nearest(rows, queries))
        ways = {side: [every[key] for key in every if key[0] == side] for side in built}
        lone_queries(bench, akin, path, name, queries)
        defaults = default_recalls(akin, path, rows, queries)
    ours = built["akin"]
    for peer in [side for side in NEEDED if side in built]:
        for target in TARGETS:
            mine, theirs = (
                min(seconds_at(c, target) for c in ways[side]) for side in ("akin", peer)
            )
            row = Row(f"{name}, recall {target}, a query", mine, peer, theirs, NEEDED[peer])
            bench.record(row)
        row = Row(f"{name}: building", ours.seconds, peer, built[peer].seconds, peak_bytes=peak)
        row.needed = 1 if peer == "SymphonyQG" else None
        sizes = (ours.bytes / 1e6, rows.nbytes / 1e6, built[peer].bytes / 1e6)
        row.note = "{:.0f} MB beside {:.0f} of vectors; the peer {:.0f} in all; ".format(*sizes)
        row.note += defaults
        bench.record(row)
    best = {side: min(ways[side], key=lambda c: seconds_at(c, TARGETS[0])) for side in ways}
    draw(f"{len(rows):,} x {rows.shape[1]}, {'noise' if bench.quick else 'WordNet'}", best)


def unlike_queries(bench: Bench, count: int | None) -> None:
    rows, queries = embeddings.definitions_and_examples(count)
    truth = nearest(rows, queries)
    with bench.daemon() as akin:
        path = akin.load("definitions", rows, "Cosine")
        for kind in ["graph", "ivf_pq"]:
            state = train(akin, path, type=kind)
            reply = akin.send("POST", f"{path}/points/query/matrix", queries)
            found = recall(reply.json()["result"]["ids"], truth)
            row = Row(f"{kind}: definitions by examples", engine_seconds(reply) / len(queries))
            row.note = f"default recall {found:.3f}, where {state['recall']:.3f} is reported"
            bench.record(row)


def run(bench: Bench) -> None:
    if bench.backend == "gpu":
        return
    count = int(os.environ.get("AKIN_BENCH_ROWS", 0)) or None
    if bench.quick:
        both = clustered(5300, 64)
        both /= np.linalg.norm(both, axis=1, keepdims=True)
        rows, queries = both[300:], both[:300]
    else:
        rows, queries = embeddings.held_out(count)
    with tempfile.TemporaryDirectory(prefix="akin-peers-") as folder:
        compare(bench, rows, queries, Path(folder))
    if not bench.quick:
        unlike_queries(bench, count)
