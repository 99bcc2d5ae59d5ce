"""What a cluster adds to one daemon, and what each of its shards takes off it.

The nodes and three NATS servers share this machine, and its disk.
"""

import contextlib
import itertools
import os
import sys
import tempfile
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from tests.bench.harness import Bench, Row, timed
from tests.bench.large import Nearest
from tests.bench.thin_client import ThinClient
from tests.support.cluster import Cluster
from tests.support.daemon import NPY, Daemon, to_json, to_npy
from tests.support.datasets import clustered
from tests.support.nats import Nats, find_server
from tests.support.segments import usage
from tests.support.wire import eventually

SIZE = 384
JSON = "application/json"
# Processes that share cores would otherwise be charged for their threads' waiting.
FLAGS = ["--threads", "1"]
MOST_OF_SHARE = 1.3
ALLOWED_SECONDS = 15
PEER = "one daemon"


@contextlib.contextmanager
def start_cluster(bench: Bench, shards: int, copies: int) -> Iterator[Cluster]:
    flags = ["--backend", bench.backend, "--instruction-set", bench.instruction_set]
    with (
        tempfile.TemporaryDirectory(prefix="akin-bench-") as folder,
        Nats(Path(folder)) as nats,
        Cluster(Path(folder), nats, shards, copies, [*flags, *bench.flags, *FLAGS]) as cluster,
    ):
        for node in cluster.nodes:
            node.backend = bench.backend
        yield cluster


def processor_seconds(akin: Daemon) -> float:
    fields = Path(f"/proc/{akin.process.pid}/stat").read_text().rpartition(")")[2].split()
    return (int(fields[11]) + int(fields[12])) / os.sysconf("SC_CLK_TCK")


@dataclass
class Costs:
    """Those of a query and of the vectors are the largest of any node."""

    read: float
    write: float
    load: float
    query: float
    held_bytes: int
    answers: Any


def time_small_requests(akin: Daemon, repeats: int) -> tuple[float, float]:
    rows = clustered(1000, SIZE)
    path = f"{akin.load('small', rows, 'Dot')}/points"
    queries = [to_json({"query": row}) for row in rows]
    upserts = [{"upsert": {"points": [{"id": n, "vector": row}]}} for n, row in enumerate(rows)]
    writes = [to_json({"operations": [upsert]}) for upsert in upserts]
    with (
        contextlib.closing(ThinClient(akin, f"{path}/query", JSON, JSON)) as reader,
        contextlib.closing(ThinClient(akin, f"{path}/batch", JSON, JSON)) as writer,
    ):
        read, _ = timed(lambda i: reader.post(queries[i]), repeats)
        return read, timed(lambda i: writer.post(writes[i]), repeats)[0]


def measure(bench: Bench, nodes: list[Daemon], rows: Any) -> Costs:
    read, write = time_small_requests(nodes[0], bench.size(900, 50))
    nearest = Nearest(clustered(bench.size(200, 100), SIZE, seed=1))
    nearest.see(0, rows)
    path, body = "/collections/large", to_npy(rows)
    nodes[0].put(path, {"vectors": {"size": SIZE, "distance": "Dot"}})
    start = time.perf_counter()
    nodes[0].post(f"{path}/points/import", body, headers={"Content-Type": NPY})
    load = time.perf_counter() - start

    def ask_all() -> Any:
        asked = zip(itertools.cycle(nodes), nearest.queries)
        return [node.post(f"{path}/points/query", {"query": query}) for node, query in asked]

    ask_all()
    before = [processor_seconds(node) for node in nodes]
    answers = ask_all()
    spent = max(processor_seconds(node) - was for node, was in zip(nodes, before, strict=True))
    assert [answer["points"][0]["id"] for answer in answers] == nearest.ids.tolist()
    sizes = [usage(node, path) for node in nodes]
    held = max(size["mapped_bytes"] + size["host_bytes"] for size in sizes)
    return Costs(read, write, load, spent / len(answers), held, answers)


def compare(bench: Bench, shards: int, rows: Any, alone: Costs) -> None:
    with start_cluster(bench, shards, 1) as cluster:
        own = measure(bench, cluster.nodes, rows)
    assert own.answers == alone.answers
    name = f"cluster of {shards} shard{'s' * (shards > 1)}"
    for what, seconds, single in [
        ("a query of 1,000 points", own.read, alone.read),
        ("a write of one point", own.write, alone.write),
    ]:
        added = f"adds {1000 * (seconds - single):.2f} ms"
        bench.record(Row(f"{name}, {what}", seconds, PEER, single, note=added))
    count = len(rows)
    rate = f"{count / own.load:,.0f} points/s"
    bench.record(Row(f"{name}, import {count:,} x {SIZE}", own.load, PEER, alone.load, note=rate))
    bench.record(
        Row(
            f"{name}, a node's processor time for an exact query",
            own.query,
            "its share",
            alone.query / shards,
            needed=1 / MOST_OF_SHARE,
            peak_bytes=own.held_bytes,
            note=f"holds {own.held_bytes * shards / alone.held_bytes:.2f} times its share; "
            f"{MOST_OF_SHARE} is allowed",
        )
    )


def time_failover(cluster: Cluster, path: str) -> float:
    """Until a node has written a point, and found it among both shards."""
    node, lost = cluster.nodes[:2]
    count = node.get(path)["points_count"]
    point = {"id": count, "vector": [count]}
    cluster.wait_until_log_is_whole()
    leader = cluster.find_leader()
    start = time.perf_counter()
    leader.kill()
    lost.kill()
    eventually(lambda: node.send("PUT", f"{path}/points", {"points": [point]}).ok)
    found = eventually(lambda: node.send("POST", f"{path}/points/query", {"query": [1]}))
    seconds = time.perf_counter() - start
    assert found.json()["result"]["points"][0]["id"] == count
    leader.start()
    cluster.start()
    return seconds


def run(bench: Bench) -> None:
    if not find_server():
        print("skipped: there is no nats-server 2.15 or later", file=sys.stderr)
        return
    rows = clustered(bench.size(1_000_000, 20_000, 200), SIZE)
    with bench.daemon(*FLAGS) as akin:
        alone = measure(bench, [akin], rows)
    for shards in bench.size([1, 2, 4], [2]):
        compare(bench, shards, rows, alone)
    with start_cluster(bench, 2, 2) as cluster:
        path = cluster.load("small", clustered(1000, 1), "Dot")
        times = sorted(time_failover(cluster, path) for _ in range(bench.size(7, 1)))
    bench.record(
        Row(
            "cluster, kill -9 of the leading NATS server and a node, to the next write and query",
            times[-1],
            "the target",
            ALLOWED_SECONDS,
            needed=1,
            note=f"the slowest of {len(times)}; the median is {times[len(times) // 2]:.1f} s",
        )
    )
