"""Adding and removing a named vector."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.support.segments import usage
from tests.support.wire import eventually

DOT = {"size": 2, "distance": "Dot"}


def test_all_else_stays(start_akin):
    akin, path = start_akin("--backend", "cpu"), "/collections/c"
    rows = np.random.default_rng(0).normal(size=(3000, 128)).astype(np.float32)
    wide = {"size": 128, "distance": "Dot"}
    vectors = {"old": wide | {"on_disk": True}, "kept": DOT | {"on_disk": True}}
    akin.put(path, {"vectors": vectors, "metadata": {"owner": "me"}})
    akin.post(f"{path}/points/import?using=old", rows)
    akin.post(f"{path}/points/import?using=kept&mode=merge", rows[:, :2].copy())
    akin.put(f"{path}/index", {"field_name": "n", "field_schema": "integer"})
    akin.put(f"{path}/vector-index?wait=true", {"using": "kept", "type": "ivf_flat"})
    written = akin.post(f"{path}/points/payload", {"points": [7], "payload": {"n": 1}})

    def state():
        query = {"query": [1, 2], "using": "kept", "with_payload": True, "limit": 3000}
        described = akin.get(path)
        found = akin.post(f"{path}/points/query", query | {"params": {"exact": True}})
        index = akin.get(f"{path}/vector-index/codebooks?using=kept")
        return found, index, described["payload_schema"], described["config"]["metadata"]

    before = state()
    assert akin.delete(f"{path}/vectors/old") == written
    eventually(lambda: usage(akin, path)["mapped_bytes"] < rows.nbytes / 2)
    akin.put(f"{path}/vectors/old", {"dense": DOT})
    akin.kill()
    akin.start()
    assert state() == before
    assert akin.get(path)["config"]["params"]["vectors"] == {"kept": vectors["kept"], "old": DOT}
    assert akin.post(f"{path}/points/count", {"filter": {"must": {"has_vector": "old"}}}) == {
        "count": 0
    }
    later = akin.put(f"{path}/points/vectors", {"points": [{"id": 7, "vector": {"old": [1, 2]}}]})
    assert later["operation_id"] > written["operation_id"]


def test_repeats_change_nothing_and_conflicts_are_refused(akin):
    path = "/collections/repeats"
    akin.put(path, {"vectors": DOT})
    sparse = {"sparse": {"modifier": "idf", "datatype": "float16"}}
    for _ in range(2):
        akin.put(f"{path}/vectors/é x", {"dense": DOT})
        akin.put(f"{path}/vectors/s", sparse)
        akin.delete(f"{path}/vectors/absent")
    for name, body, words in [
        ("é x", {"dense": DOT | {"size": 3}}, "already exists"),
        ("é x", {"sparse": {}}, "already exists"),
        ("s", {"sparse": {}}, "another modifier"),
        ("new", {}, "either `dense` or `sparse`"),
        ("new", {"dense": {"size": 0, "distance": "Dot"}}, "size"),
        ("%ff", {"dense": DOT}, "UTF-8"),
    ]:
        assert words in akin.refused(400, "PUT", f"{path}/vectors/{name}", body)
    akin.refused(404, "PUT", "/collections/absent/vectors/s", sparse)
    params = akin.get(path)["config"]["params"]
    assert params["vectors"] == {"": DOT, "é x": DOT}
    assert params["sparse_vectors"] == {"s": {"modifier": "idf", "index": {"datatype": "float16"}}}


@pytest.mark.heavy
def test_no_write_or_search_fails_meanwhile(akin):
    path = "/collections/busy"
    akin.put(path, {"vectors": {"first": DOT, "kept": DOT}})
    ids, done = itertools.count(), threading.Event()

    def write():
        while not done.is_set():
            n = next(ids)
            akin.put(f"{path}/points", {"points": [{"id": n, "vector": {"kept": [n, 1]}}]})
            assert akin.get(f"{path}/points/{n}")["vector"] == {"kept": [n, 1]}

    with ThreadPoolExecutor(3) as pool:
        writers = [pool.submit(write) for _ in range(3)]
        try:
            for _ in range(8):
                akin.delete(f"{path}/vectors/first")
                akin.put(f"{path}/vectors/first", {"sparse": {}})
        finally:
            done.set()
    for writer in writers:
        writer.result()
    assert akin.get(path)["points_count"] == next(ids)
