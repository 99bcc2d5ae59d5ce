"""IVF-PQ at recall@10 of 0.95, beside FAISS's fast scan with refinement, or on a GPU beside akin's
exact search. Each side takes its fastest setting that reaches it."""

import functools
import itertools
import time
from collections.abc import Callable
from contextlib import closing
from dataclasses import dataclass
from typing import Any

import numpy as np

from tests.bench.harness import Bench, Row, engine_seconds, memory_bytes, timed
from tests.bench.thin_client import ThinClient
from tests.support.daemon import NPY, Daemon, to_json, to_npy
from tests.support.datasets import REFERENCE_DATA, clustered, read_vecs, recall

SIZE = 128
TARGET = 0.95
PROBES = [1, 2, 3, 4, 6, 8, 11, 16, 22, 32, 45]
RESCORES = [20, 30, 50, 100]
# For when none of those reaches the target, as may happen at 10M rows.
WIDER = [(64, 200), (90, 400), (128, 800), (256, 1600)]

# (queries, probes, rescore) to the seconds taken and the ids found
Search = Callable[[Any, int, int], tuple[float, Any]]


@dataclass
class Setting:
    probes: int
    rescore: int
    recall: float
    seconds: float  # a query, in a batch


def options(probes: int, rescore: int) -> str:
    return f"probes={probes}&rescore={rescore}" if probes else "exact=true"


def akin_search(
    akin: Daemon, path: str, queries: Any, probes: int, rescore: int
) -> tuple[float, Any]:
    reply = akin.send("POST", f"{path}/points/query/matrix?{options(probes, rescore)}", queries)
    return engine_seconds(reply), reply.json()["result"]["ids"]


def faiss_search(rows: Any, lists: int) -> Search:
    import faiss

    index: Any = faiss.index_factory(SIZE, f"IVF{lists},PQ{SIZE // 2}x4fsr,RFlat")
    index.train(rows[: 128 * (lists + 64)])
    index.add(rows)

    def search(queries: Any, probes: int, rescore: int) -> tuple[float, Any]:
        faiss.extract_index_ivf(index).nprobe = probes
        index.k_factor = rescore / 10
        start = time.perf_counter()
        ids = index.search(queries, 10)[1]
        return time.perf_counter() - start, ids

    return search


def sweep(bench: Bench, search: Search, queries: Any, truth: Any) -> list[Setting]:
    def measure(probes: int, rescore: int) -> Setting:
        runs = [search(queries, probes, rescore) for _ in range(2)]
        seconds = min(seconds for seconds, _ in runs) / len(queries)
        return Setting(probes, rescore, recall(runs[0][1], truth), seconds)

    usual = [(4, 50)] if bench.emulated else itertools.product(PROBES, RESCORES)
    settings = [measure(*pair) for pair in usual]
    for pair in WIDER:
        if all(setting.recall < TARGET for setting in settings):
            settings.append(measure(*pair))
    return settings


def fastest(settings: list[Setting]) -> Setting:
    enough = [setting for setting in settings if setting.recall >= TARGET]
    assert enough, f"the best recall is {max(setting.recall for setting in settings):.3f}"
    return min(enough, key=lambda setting: setting.seconds)


def one_at_a_time(search: Search, queries: Any, probes: int, rescore: int) -> float:
    return float(np.median([search(query[None], probes, rescore)[0] for query in queries[:200]]))


def back_to_back(
    akin: Daemon, path: str, queries: Any, probes: int, rescore: int
) -> tuple[float, float]:
    """Engine and HTTP time, asked as the peer is: in a client's pauses the caches go cold."""
    route = f"{path}/points/query/matrix?{options(probes, rescore)}"
    bodies = [to_npy(query[None]) for query in queries[:201]]
    with closing(ThinClient(akin, route, NPY)) as client:

        def ask(index: int) -> float:
            client.post(bodies[index])
            return client.engine_seconds()

        over_http, engine = timed(ask, len(bodies) - 1)
    return float(np.median(engine)), over_http


def compare(bench: Bench, name: str, rows: Any, queries: Any) -> None:
    with bench.daemon() as akin:
        path = akin.load("rows", rows, "Euclid")
        ours = functools.partial(akin_search, akin, path)
        _, truth = ours(queries, 0, 0)
        whole, [state] = timed(
            lambda _: akin.put(f"{path}/vector-index?wait=true", {}), 1, warm=False
        )
        default = recall(akin.post(f"{path}/points/query/matrix", queries)["ids"], truth)
        note = f"default recall {default:.3f} at {state['probes']} of {state['lists']} lists"
        bench.record(
            Row(
                f"IVF-PQ {name}: train, encode and tune",
                whole,
                peak_bytes=memory_bytes(akin),
                note=note,
            )
        )

        best = fastest(sweep(bench, ours, queries, truth))
        note = f"recall {best.recall:.3f}"
        if bench.backend == "gpu":
            peer, needed = "exact search", 2
            peer_single, _ = back_to_back(akin, path, queries, 0, 0)
            peer_batch = min(ours(queries, 0, 0)[0] for _ in range(2))
        else:
            peer, needed = "FAISS", 1
            theirs = faiss_search(rows, state["lists"])
            rival = fastest(sweep(bench, theirs, queries, truth))
            peer_single = one_at_a_time(theirs, queries, rival.probes, rival.rescore)
            peer_batch = rival.seconds * len(queries)
            note += f", the peer's {rival.recall:.3f}"
        single, over_http = back_to_back(akin, path, queries, best.probes, best.rescore)
        paused = one_at_a_time(ours, queries, best.probes, best.rescore)
        row = Row(f"IVF-PQ {name}, 1 query", single, peer, peer_single, needed, over_http)
        row.note = f"{note}; {paused * 1000:.3g} ms from a client that pauses"
        bench.record(row)
        batch = best.seconds * len(queries)
        bench.record(
            Row(
                f"IVF-PQ {name}, {len(queries):,} queries",
                batch,
                peer,
                peer_batch,
                needed,
                note=note,
            )
        )
        insert(bench, akin, path, name, rows)


def insert(bench: Bench, akin: Daemon, path: str, name: str, present: Any) -> None:
    first_id = len(present)
    count = bench.size(10_000, 10_000, 100)
    rows = np.resize(present, (count, SIZE)) + clustered(count, SIZE, seed=2) / 10
    body = to_json({"batch": {"ids": np.arange(len(rows)) + first_id, "vectors": rows}})
    seconds, _ = timed(lambda _: akin.put(f"{path}/points", body), 1, warm=False)
    after, [ids] = akin_search(akin, path, rows[-1:], 8, 100)
    assert ids[0] == first_id + len(rows) - 1
    note = f"as JSON; needs under 250 ms; the next query took {after * 1000:.0f} ms"
    bench.record(Row(f"IVF-PQ {name}: {count:,} durable inserts", seconds, note=note))


def run(bench: Bench) -> None:
    count = bench.size(10_000_000 if bench.backend == "gpu" else 1_000_000, 20_000, 1000)
    centres = bench.size(1000, 50)
    name = f"{count:,} x {SIZE}"
    queries = clustered(bench.size(1000, 200, 8), SIZE, 1, centres)
    compare(bench, name, clustered(count, SIZE, 0, centres), queries)
    sift = REFERENCE_DATA / "sift5k"
    if sift.is_dir() and not bench.quick:
        base, asked = read_vecs(sift / "base.fvecs"), read_vecs(sift / "query.fvecs")
        compare(bench, "SIFT 4,900 x 128", base, asked)
