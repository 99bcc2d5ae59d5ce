"""points/neighbors and points/mean as a client sees them. tests/parity checks their numbers."""

import io

import numpy as np
import pytest

from tests.support.daemon import NPY
from tests.support.wire import connect, eventually, whole

UUID = "5c56c793-69f3-4fbf-87e6-c4bf54c28c26"


@pytest.fixture(scope="module")
def few(akin):
    """Point 4 is deleted, 5 lacks the vectors, and the ids are not in the order of writing."""
    vectors = {"at": {"size": 1, "distance": "Euclid"}, "dot": {"size": 1, "distance": "Dot"}}
    akin.put("/collections/few", {"vectors": vectors})
    payloads = {
        UUID: {"y": 8, "bad": "8"},
        3: {"y": None, "list": [{"y": 1}, {"y": 2}]},
        1: {"y": 1, "in": {"y": 5}},
        4: {"y": 100},
        2: {"y": -2.5},
    }
    points = [
        {"id": id, "vector": {"at": [x], "dot": [x]}, "payload": payload}
        for (id, payload), x in zip(payloads.items(), [8, 4, 1, 3, 2], strict=True)
    ]
    path = "/collections/few/points"
    akin.put(path, {"points": [*points, {"id": 5, "vector": {}, "payload": {"y": 100}}]})
    akin.post(f"{path}/delete", {"points": [4]})
    return path


def only(*ids):
    return {"must": [{"has_id": list(ids)}]}


def test_the_graph_has_a_row_for_each_point_with_the_vector(akin, few):
    assert akin.post(f"{few}/neighbors", {"using": "at", "limit": 2}) == {
        "ids": [1, 2, 3, UUID],
        "neighbors": [[2, 3], [1, 3], [2, 1], [3, 2]],
        "scores": [[1, 3], [1, 2], [2, 3], [4, 6]],
    }
    reply = akin.send("POST", f"{few}/neighbors?using=dot&limit=1", headers={"Accept": NPY})
    assert np.load(io.BytesIO(reply.content)).tolist() == [[UUID], [UUID], [UUID], ["3"]]


@pytest.mark.parametrize(
    ("ids", "include_self", "neighbors"),
    [
        ([1, 3], False, [[3], [1]]),
        ([1, 3], True, [[1, 3], [3, 1]]),
        ([1], False, [[]]),
        ([1], True, [[1]]),
        ([], False, []),
        ([], True, []),
    ],
)
def test_a_filter_chooses_the_rows_and_their_neighbors(akin, few, ids, include_self, neighbors):
    body = {"using": "at", "filter": only(4, 5, *ids), "include_self": include_self}
    graph = akin.post(f"{few}/neighbors", body)
    assert (graph["ids"], graph["neighbors"]) == (ids, neighbors)
    assert akin.arrays(f"{few}/neighbors", body)["neighbors"].tolist() == neighbors


def test_a_mean_skips_points_without_a_value(akin, few):
    def mean(**options):
        body = {"queries": [[1], [0]], "using": "dot", "key": "y"} | options
        return akin.post(f"{few}/mean", body)["mean"]

    assert mean() == [(1 - 2 * 2.5 + 8 * 8) / 11, None]
    assert mean(limit=2) == [8, None]
    assert mean(filter=only(1, 2)) == [-4 / 3, None]
    assert mean(key="in.y") == [5, None]
    assert mean(key="absent") == mean(filter=only()) == mean(filter=only(), limit=1) == [None, None]
    assert mean(queries=[]) == mean(queries=[], limit=1) == []


ONE = {"queries": [[1]], "using": "dot"}


@pytest.mark.parametrize(
    ("route", "body", "words"),
    [
        ("neighbors", {}, "a vector name is required"),
        ("neighbors", {"using": "at", "limit": 0}, "limit"),
        ("neighbors", {"using": "at", "include_self": 1}, "include_self"),
        ("neighbors", {"using": "at", "params": {"proximity": "gap"}}, "proximity"),
        ("neighbors", ONE, "takes no queries"),
        ("neighbors?using=at", np.ones((1, 1)), "takes no queries"),
        ("mean", ONE, "key"),
        ("mean", ONE | {"key": "a..b"}, "expected a payload key"),
        ("mean", ONE | {"key": "y", "limit": 0}, "limit"),
        ("mean", ONE | {"key": "y", "params": {"proximity": "gap"}}, "proximity"),
        ("mean", ONE | {"key": "y", "using": "at"}, "Euclid scores are distances"),
        ("mean", ONE | {"key": "bad"}, f'point {UUID}: expected one number, got "8"'),
        ("mean", ONE | {"key": "list[].y", "limit": 2}, "point 3: expected one number"),
    ],
)
def test_bad_requests(akin, few, route, body, words):
    assert words in akin.refused(400, "POST", f"{few}/{route}", body)


def test_an_index_answers_unless_exact(akin):
    rows = np.random.default_rng(1).normal(size=(6000, 8)).astype(np.float32)
    path = akin.load("indexed", rows, "Euclid")
    exact = akin.arrays(f"{path}/points/neighbors", {})["neighbors"]
    akin.put(f"{path}/vector-index?wait=true", {"type": "ivf_flat"})

    def recall(**body):
        found = akin.arrays(f"{path}/points/neighbors", body)["neighbors"]
        assert (found != np.arange(len(rows))[:, None]).all()
        return (found[:, :, None] == exact[:, None]).any(axis=2).mean()

    assert recall(params={"probes": 1}) < 0.8
    assert recall() > 0.9
    assert recall(params={"probes": 1, "exact": True}) == 1


@pytest.mark.heavy
def test_a_graph_may_outgrow_memory_and_max_results(start_akin):
    count, limit = 6000, 2000
    akin = start_akin("--backend", "cpu", "--max-memory", "40M", "--max-results", 200_000)
    path = akin.load("line", np.arange(count, dtype=np.float32)[:, None], "Euclid")
    graph = akin.arrays(f"{path}/points/neighbors", {"limit": limit})
    assert graph["neighbors"].nbytes + graph["scores"].nbytes > 130 << 20
    gaps = np.abs(graph["neighbors"].astype(np.int32) - np.arange(count, dtype=np.int32)[:, None])
    np.testing.assert_array_equal(graph["scores"], gaps)
    np.testing.assert_array_equal(graph["neighbors"][0], np.arange(1, limit + 1))
    assert (gaps[limit:-limit] == np.arange(limit) // 2 + 1).all()
    assert not list((akin.data / "tmp").iterdir())


@pytest.mark.concurrent
def test_progress_shows_in_stats_until_the_client_leaves(start_akin):
    """The reply is not read, and outgrows the sockets' buffers, so the work cannot finish."""
    akin = start_akin("--backend", "cpu", "--max-results", 20_000)
    rows = np.random.default_rng(2).normal(size=(20_000, 2)).astype(np.float32)
    path = akin.load("long", rows, "Euclid")
    ask = whole("POST", f"{path}/points/neighbors", b'{"limit": 500}')
    with connect(akin, ask):
        eventually(lambda: any(job["done"] for job in akin.get("/stats")["jobs"]))
        [job] = akin.get("/stats")["jobs"]
    assert (job["type"], job["collection"], job["total"]) == ("neighbors", "long", len(rows))
    assert job["done"] < len(rows)
    assert job["progress"] == pytest.approx(job["done"] / len(rows))
    eventually(lambda: akin.get("/stats")["jobs"] == [])
