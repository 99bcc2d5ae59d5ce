"""Fails each allocation and each disk call of a request in turn, and kills the daemon at each.

Every round works on a fresh copy of one collection or decoder. A request must give the answer and
the state that it gives undisturbed, or a clean error and the state before it. A request with more
than AKIN_FAULT_STEPS steps is sampled evenly, and one with megabytes of data more thinly.
"""

import contextlib
import io
import itertools
import json
import math
import os
import shutil
import signal
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pytest
import requests

from tests.faults.injector import DISK, MEMORY, MOST_STEPS, NEVER, Call, Failure, FaultyDaemon
from tests.support.forests import DATA
from tests.support.wire import eventually

ROWS = np.random.default_rng(0).integers(0, 5, (12, 4)).astype(np.float32)
QUERIES = ROWS[:2]
TAGGED = {"must": {"key": "tag", "match": {"any": ["t0", "new"]}}}
MIXED = {
    "must": [{"key": "n", "range": {"gte": 1}}],
    "should": [
        {"key": "tag", "match": {"text": "t1"}},
        {"nested": {"key": "parts", "filter": {"must": {"key": "k", "match": {"value": 2}}}}},
    ],
}
PHRASE = {"must": {"key": "tag", "match": {"phrase": "the T1"}}}
DECODER = {
    "position_bin_centers": [[1], [3], [5]],
    "position_std": 6,
    "position": [[0.5], [2.5], [4.5]],
    "position_time": [0, 1, 2],
    "electrodes": [{"mark_std": 24, "marks": [[80, 95]], "spike_times": [0.5]}],
}
SPIKES = {"time_bin_edges": [0, 1, 2], "electrodes": [{"spike_times": [1.5], "marks": [[80, 90]]}]}
TRACK = {"position": [[3], [4]], "position_time": [3, 4]}
PAST_THE_LOG = {"x": "x" * (4 << 20)}
INDEX = {"type": "ivf_pq", "lists": 2}


def point(n, tag=None):
    payload = {"n": n, "tag": tag or f"t{n % 3}", "parts": [{"k": n % 4}]}
    return {"id": n, "vector": ROWS[n % len(ROWS)], "payload": payload}


def filled(distance):
    def build(akin, path):
        akin.put(path, {"vectors": {"size": 4, "distance": distance}})
        akin.put(f"{path}/points", {"points": [point(n) for n in range(len(ROWS))]})

    return build


dense, leaves = filled("Euclid"), filled("Leaf")


def drawn(akin, path):
    akin.put(path, {"vectors": {name: {"size": 4, "distance": "Leaf"} for name in ("", "bag")}})
    points = [point(n) | {"vector": {"": [n % 2, 1, 2, 3], "bag": [1, 0, 2, 1]}} for n in range(4)]
    akin.put(f"{path}/points", {"points": points})


def scored(akin, path):
    dense(akin, path)
    schema = {"type": "text", "scoring": True}
    akin.put(f"{path}/index", {"field_name": "tag", "field_schema": schema})


def indexed(akin, path):
    dense(akin, path)
    akin.put(f"{path}/vector-index?wait=true", INDEX)


def analysed(akin, path):
    dense(akin, path)
    schema = {
        "type": "text",
        "stopwords": "english",
        "ascii_folding": True,
        "phrase_matching": True,
    }
    akin.put(f"{path}/index", {"field_name": "tag", "field_schema": schema})
    akin.call("PATCH", path, {"strict_mode_config": {"enabled": True}})


def bloated(akin, path):
    """Deleting point 99 starts a compaction."""
    indexed(akin, path)
    akin.put(f"{path}/points", {"points": [point(99) | {"payload": {"x": "x" * (1 << 20)}}]})


def sealed(akin, path):
    """Restored, this is one segment, and deleting point 99 starts a merge."""
    dense(akin, path)
    akin.put(f"{path}/points", {"points": [point(99) | {"payload": PAST_THE_LOG}]})


def hybrid_point(n):
    more = {
        "words": {"text": f"word{n % 3} all", "model": "qdrant/bm25"},
        "many": ROWS[: n % 3 + 1],
    }
    return point(n) | {"vector": {"": ROWS[n % len(ROWS)], **more}}


def hybrid(akin, path):
    """Deleting point 99 starts a seal."""
    plain = {"size": 4, "distance": "Euclid"}
    vectors = {"": plain, "many": plain | {"multivector_config": {"comparator": "max_sim"}}}
    akin.put(path, {"vectors": vectors, "sparse_vectors": {"words": {"modifier": "idf"}}})
    ballast = point(99) | {"payload": {"x": "x" * (1 << 20)}}
    akin.put(f"{path}/points", {"points": [*map(hybrid_point, range(4)), ballast]})


def forest(akin, path):
    akin.put(path, {"vectors": {"size": 2, "distance": "Leaf"}})


def decoder(akin, path):
    akin.put(path, DECODER)


def two_trees():
    model = json.loads((DATA / "xgb_model.json").read_text())
    booster = model["learner"]["gradient_booster"]["model"]
    booster.update(trees=booster["trees"][:2], tree_info=booster["tree_info"][:2])
    booster["gbtree_model_param"]["num_trees"] = "2"
    return model


def deflated(rows):
    stream = io.BytesIO()
    np.savez_compressed(stream, rows=rows)
    return stream.getvalue()


@dataclass
class Case:
    build: Callable | None
    request: str
    body: object = None
    media_type: str | None = None
    kind: str = "collections"
    writes: bool = True
    shown_by: str | None = None  # a route to GET, for state that a search does not show
    compacts: bool = False  # in the background, until no dead row is left
    is_large: bool = False  # it has segments, so only its deaths are not sampled thinly
    uploads: Callable | None = None  # builds a collection, whose snapshot is the body


def reading(build, request, body, **options):
    return Case(build, f"POST {request}", body, writes=False, **options)


def lines_of(points):
    return "".join(json.dumps(p) + "\n" for p in points).encode()


def two_segments():
    """The first is cut at 8 MiB, and the second replaces points that were there."""
    payload = {"tag": "new", "x": "x" * 4100}
    ids = range(2059, 5, -1)
    return lines_of({"id": n, "vector": [n % 5, 1, 2, 3], "payload": payload} for n in ids)


NDJSON = "application/x-ndjson"
EDITS = [
    {"upsert": {"points": [point(20, "new")]}},
    {"set_payload": {"filter": TAGGED, "payload": {"seen": True}}},
    {"update_vectors": {"points": [{"id": 1, "vector": ROWS[7]}]}},
    {"delete": {"filter": MIXED}},
]
LINES = lines_of(point(n) | {"vector": [n, 1, 2, 3]} for n in (2, 30))
TREE = {
    "prefetch": [
        {"query": {"discover": {"target": 3, "context": {"positive": 1, "negative": 2}}}},
        {"query": {"formula": {"sum": ["$score", "n", TAGGED]}}, "prefetch": {"query": 4}},
        {"query": {"nearest": 5, "mmr": {}}, "prefetch": {"query": {"order_by": "n"}}},
    ],
    "query": {"fusion": "dbsf"},
    "filter": MIXED,
}
CASES = {
    "create": Case(None, "PUT ", {"vectors": {"size": 4, "distance": "Dot"}}),
    "drop": Case(dense, "DELETE "),
    "upsert": Case(indexed, "PUT /points", {"points": [point(3, "new"), point(21)]}),
    "upsert-leaves": Case(leaves, "PUT /points", {"points": [{"id": 2, "vector": [999] * 4}]}),
    "edits": Case(dense, "POST /points/batch", {"operations": EDITS}),
    "payload-index": Case(
        dense, "PUT /index", {"field_name": "tag", "field_schema": "keyword"}, shown_by=""
    ),
    "metadata": Case(dense, "PATCH ", {"metadata": {"a": 1}, "hnsw_config": {"m": 8}}, shown_by=""),
    "phrase": reading(analysed, "/points/count", {"filter": PHRASE}),
    "import-npy": Case(dense, "POST /points/import?first_id=10", ROWS),
    "import-lines": Case(dense, "POST /points/import", LINES, NDJSON),
    "import-csv": Case(dense, "POST /points/import?mode=merge", b"id,tag\n1,new\n", "text/csv"),
    "import-npz": Case(dense, "POST /points/import", deflated(ROWS), "application/x-npz"),
    "import-words": Case(dense, "POST /points/import", b"1 4\nthe 1 2 3 4\n", "text/x-word2vec"),
    "train": Case(dense, "PUT /vector-index?wait=true", INDEX, shown_by="/vector-index/codebooks"),
    "train-graph": Case(
        dense, "PUT /vector-index?wait=true", {"type": "graph"}, shown_by="/vector-index/codebooks"
    ),
    "model": Case(forest, "PUT /model", two_trees(), shown_by="/model"),
    "snapshot": Case(dense, "POST /snapshots"),
    "restore": Case(leaves, "POST /snapshots/upload", uploads=indexed),
    "seal": Case(bloated, "POST /points/delete", {"points": [99]}, compacts=True),
    "merge": Case(
        sealed,
        "POST /points/batch",
        {"operations": [*EDITS, {"delete": {"points": [99]}}]},
        compacts=True,
        is_large=True,
    ),
    "import-segments": Case(leaves, "POST /points/import", two_segments(), NDJSON, is_large=True),
    "import-segments-merge": Case(
        dense,
        "POST /points/import?mode=merge",
        lines_of([{"id": 1, "payload": {"tag": "new"} | PAST_THE_LOG}]),
        NDJSON,
        is_large=True,
    ),
    "restore-segments": Case(None, "POST /snapshots/upload", uploads=sealed, is_large=True),
    "drop-segments": Case(sealed, "DELETE ", is_large=True),
    "seal-hybrid": Case(
        hybrid,
        "POST /points/batch",
        {"operations": [{"upsert": {"points": [hybrid_point(5)]}}, {"delete": {"points": [99]}}]},
        compacts=True,
        is_large=True,
    ),
    "add-vector": Case(sealed, "PUT /vectors/new", {"sparse": {}}, shown_by="", is_large=True),
    "remove-vector": Case(hybrid, "DELETE /vectors/many", is_large=True),
    "search-hybrid": reading(
        hybrid,
        "/points/query",
        {"prefetch": {"query": 0, "using": "words"}, "query": QUERIES, "using": "many"},
        is_large=True,
    ),
    "fit": Case(None, "PUT ", DECODER, kind="decoders"),
    "append": Case(
        decoder, "POST /append", TRACK | {"electrodes": SPIKES["electrodes"]}, kind="decoders"
    ),
    "search": reading(dense, "/points/query", {"query": 3, "filter": MIXED, "with_payload": True}),
    "search-index": reading(
        indexed, "/points/query/matrix", {"queries": QUERIES, "filter": TAGGED}
    ),
    "search-leaves": reading(leaves, "/points/query/matrix", QUERIES),
    "query-tree": reading(dense, "/points/query", TREE | {"with_prefetch_scores": True}),
    "text": reading(scored, "/points/query", {"query": {"text": "t1"}, "using": "tag"}),
    "groups": reading(
        dense, "/points/recommend/groups", {"positive": [1], "group_by": "tag", "limit": 2}
    ),
    "facet": reading(dense, "/facet", {"key": "tag", "filter": MIXED}),
    "distances": reading(dense, "/points/search/matrix/pairs", {"sample": len(ROWS)}),
    "scroll": reading(dense, "/points/scroll", {"filter": TAGGED, "with_vector": True}),
    "classes": reading(leaves, "/points/classes", {"queries": QUERIES, "key": "tag"}),
    "neighbors": reading(leaves, "/points/neighbors", {"limit": 1, "include_self": True}),
    "gap": reading(drawn, "/points/query/matrix?proximity=gap&in_bag=bag", QUERIES),
    "outliers": reading(leaves, "/points/outliers", {"key": "n"}),
    "mean": reading(leaves, "/points/mean", {"queries": QUERIES, "key": "n"}),
    "payloads": reading(dense, "/points/query/matrix", {"queries": QUERIES, "with_payload": ["n"]}),
    "density": reading(dense, "/density", {"queries": QUERIES, "bandwidth": 2, "weight_key": "n"}),
    "kmeans": reading(dense, "/kmeans", {"k": 2}),
    "likelihood": reading(decoder, "/likelihood", SPIKES, kind="decoders"),
    "posterior": reading(decoder, "/posterior", SPIKES, kind="decoders"),
    "local": reading(decoder, "/likelihood/local", SPIKES | TRACK, kind="decoders"),
}
WRITES = [name for name, case in CASES.items() if case.writes]
HEAP_NOISE = 256  # malloc rounds the blocks of /stats itself differently from time to time


def outcome(reply):
    return reply.json()["result"] if reply.status_code == 200 else reply.status_code


class Sweep:
    def __init__(self, akin, name):
        self.akin, self.name, self.case = akin, name, CASES[name]
        self.error = ""
        self.paths = (f"/{self.case.kind}/n{n}" for n in itertools.count())
        self.body = self.snapshot_of(self.case.uploads) if self.case.uploads else self.case.body
        self.start = self.case.build and self.snapshot_of(self.case.build)
        path = self.fresh()
        self.before = self.state(path)
        self.answer = self.perform(path)
        self.after = self.state(path)
        assert not isinstance(self.answer, int) or self.answer is True
        assert (self.before != self.after) == self.case.writes
        akin.delete(path)

    def snapshot_of(self, build):
        path = next(self.paths)
        build(self.akin, path)
        file = self.akin.post(f"{path}/snapshots")["name"]
        contents = self.akin.send("GET", f"{path}/snapshots/{file}").content
        self.akin.delete(path)
        return contents

    def fresh(self):
        path = next(self.paths)
        if self.start:
            self.akin.post(f"{path}/snapshots/upload", self.start)
        return path

    def state(self, path, akin=None):
        akin = akin or self.akin
        if self.name == "snapshot":
            return len(akin.get(f"{path}/snapshots"))
        if self.case.shown_by is not None:
            return outcome(akin.send("GET", path + self.case.shown_by))
        if self.case.kind == "decoders":
            return outcome(akin.send("POST", f"{path}/likelihood", SPIKES))
        whole = {"query": ROWS[0], "limit": 99, "with_payload": {"exclude": ["x"]}}
        searches = [whole | {"with_vector": True}, whole | {"filter": TAGGED}]
        return outcome(akin.send("POST", f"{path}/points/query/batch", {"searches": searches}))

    def perform(self, path):
        """The answer, without what differs from run to run, or the code of an error."""
        method, route = self.case.request.split(" ")
        headers = {"Content-Type": self.case.media_type} if self.case.media_type else {}
        try:
            reply = self.akin.send(method, path + route, self.body, headers=headers)
        except requests.RequestException:
            return None
        if reply.status_code != 200:
            self.error = reply.json()["status"]["error"]
            return reply.status_code
        if self.case.compacts:
            eventually(lambda: self.has_logged(path, "compact"))
        return True if self.name in ("train", "train-graph", "snapshot") else outcome(reply)

    def has_logged(self, path, words):
        has_died = self.akin.process.poll() is not None
        return has_died or f'"{path.split("/")[-1]}": {words}' in self.akin.log()

    def is_tidy(self, path, is_written):
        """With no help, compaction has finished, and each file that is left is in use."""
        name = path.split("/")[-1]
        usage = self.akin.get("/stats")["collections"].get(name, {"segments": 0})
        if self.case.compacts and is_written and usage["dead_rows"] > 0:
            return False
        files = (self.akin.data / "collections").glob(f"{name}.segments/*.segment")
        return len(list(files)) == usage["segments"] and not any((self.akin.data / "tmp").iterdir())

    def await_tidy(self, path, is_written):
        if self.case.compacts or self.case.is_large:
            eventually(lambda: self.is_tidy(path, is_written))

    def steps(self, kinds, most):
        path = self.fresh()
        with self.akin.failing(kinds, NEVER, Failure.ONCE):
            assert self.perform(path) == self.answer
        self.akin.delete(path)
        count = NEVER - self.akin.calls_left()
        assert count > 0
        # Counted from the end, where a write is committed and must still be reported.
        return range(count, 0, -math.ceil(count / most))

    def rounds(self, kinds, failure, steps):
        for nth in steps:
            path = self.fresh()
            with self.akin.failing(kinds, nth, failure):
                answer = self.perform(path)
            assert self.akin.struck() or nth > 1
            yield path, answer


def holdings(akin):
    """Its open files in the data folder, and those in tmp."""
    files = []
    for descriptor in Path(f"/proc/{akin.process.pid}/fd").iterdir():
        with contextlib.suppress(FileNotFoundError):  # closed since it was listed
            files.append(os.readlink(descriptor))
    stored = [file for file in files if str(akin.data) in file]
    return Counter([*stored, *(akin.data / "tmp").iterdir()])


def copy_as_if_killed(akin, folder):
    def copy(source, target):
        (os.link if source.endswith(".segment") else shutil.copyfile)(source, target)

    akin.process.send_signal(signal.SIGSTOP)
    try:
        os.waitid(os.P_PID, akin.process.pid, os.WSTOPPED)
        shutil.copytree(akin.data, folder, copy_function=copy)
    finally:
        akin.process.send_signal(signal.SIGCONT)


def heap_bytes(akin):
    return akin.get("/stats")["memory"]["host_bytes"]


def check_each_step(akin, name, kinds, codes, most=MOST_STEPS):
    sweep = Sweep(akin, name)
    thinning = (8 if kinds == DISK else 20) if sweep.case.is_large else 1
    steps = sweep.steps(kinds, math.ceil(most / thinning))
    heap_bytes(akin)  # the first report reads lower than every later one
    held, most_heap = holdings(akin), heap_bytes(akin) + HEAP_NOISE
    allowed_after_a_crash = {}
    for failure, code in zip([Failure.ONCE, Failure.FROM_THEN_ON], codes, strict=True):
        for path, answer in sweep.rounds(kinds, failure, steps):
            where = f"{path}, {failure.name}, {akin.struck()!r}"
            assert answer in (sweep.answer, code), f"{where}: {answer} {sweep.error}"
            if not (name == "drop-segments" and Call.SYNC in akin.struck()):
                sweep.await_tidy(path, answer == sweep.answer)
            if answer != sweep.answer:
                assert sweep.state(path) == sweep.before, f"{where}: {sweep.error}"
                if failure == Failure.FROM_THEN_ON and sweep.case.writes:
                    in_doubt = [sweep.after] if Call.SYNC in akin.struck() else []
                    allowed_after_a_crash[path] = [sweep.before, *in_doubt]
                    continue
                assert sweep.perform(path) == sweep.answer, f"{where}, again: {sweep.error}"
            assert sweep.state(path) == sweep.after, where
            allowed_after_a_crash[path] = [sweep.after]

    survivor = FaultyDaemon(akin.data.parent / "survivor")
    if sweep.case.writes:
        copy_as_if_killed(akin, survivor.data)
        with survivor:
            for path, allowed in allowed_after_a_crash.items():
                assert sweep.state(path, survivor) in allowed, path
    for path in allowed_after_a_crash:
        akin.delete(path)
    if name.startswith("train"):
        # A failed training holds its collection until the trainer's next round.
        eventually(lambda: heap_bytes(akin) <= most_heap)
    assert not holdings(akin) - held
    assert heap_bytes(akin) <= most_heap


@pytest.fixture
def faulty(tmp_path):
    with FaultyDaemon(tmp_path) as akin:
        yield akin
    shutil.rmtree(tmp_path)


@pytest.mark.parametrize("name", CASES)
def test_each_allocation(faulty, name):
    check_each_step(faulty, name, MEMORY, [503, 503])


@pytest.mark.parametrize("name", [name for name in WRITES if "drop" not in name])
def test_each_allocation_of_sqlite(faulty, name):
    check_each_step(faulty, name, Call.SQLITE_ALLOCATE, [503, 503], math.ceil(MOST_STEPS / 10))


@pytest.mark.parametrize("name", WRITES)
def test_each_disk_call(faulty, name):
    check_each_step(faulty, name, DISK, [500, 507])


@pytest.mark.heavy
@pytest.mark.parametrize("name", WRITES)
def test_death_at_each_disk_call(faulty, name):
    sweep = Sweep(faulty, name)
    for path, answer in sweep.rounds(DISK, Failure.DIE, sweep.steps(DISK, MOST_STEPS)):
        faulty.kill()
        faulty.start()
        allowed = [sweep.after] if answer == sweep.answer else [sweep.before, sweep.after]
        state = sweep.state(path)
        assert state in allowed
        sweep.await_tidy(path, state == sweep.after)
        faulty.delete(path)
