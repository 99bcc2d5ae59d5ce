"""Sparse vectors, multivectors and datatypes: their edges, and what is refused."""

import json

import numpy as np
import pytest

from tests.support.segments import usage

MAX_SIM = {"multivector_config": {"comparator": "max_sim"}}
CONFIG = {
    "vectors": {
        "dense": {"size": 2, "distance": "Dot"},
        "multi": {"size": 2, "distance": "Dot", **MAX_SIM},
        "half": {"size": 2, "distance": "Dot", "datatype": "float16"},
        "bytes": {"size": 2, "distance": "Cosine", "datatype": "uint8"},
    },
    "sparse_vectors": {"sparse": {}, "text": {"modifier": "idf"}},
}


def sparse(entries):
    return {"indices": list(entries), "values": list(entries.values())}


def bm25(text, **options):
    return {"text": text, "model": "qdrant/bm25", "options": options}


@pytest.fixture
def path(akin):
    akin.put("/collections/c", CONFIG)
    yield "/collections/c"
    akin.delete("/collections/c")


def put(akin, path, name, vectors, first=0):
    ids = list(range(first, first + len(vectors)))
    akin.put(f"{path}/points", {"batch": {"ids": ids, "vectors": {name: vectors}}})


def search(akin, path, using, query, **more):
    points = akin.post(f"{path}/points/query", {"query": query, "using": using, **more})["points"]
    return [(point["id"], point["score"]) for point in points]


def test_the_description_has_every_kind(akin, path):
    params = akin.get(path)["config"]["params"]
    assert {key: params[key] for key in CONFIG} == CONFIG


def test_only_points_that_score_are_found_and_the_earlier_wins_a_tie(akin, path):
    rows = [{7: 2, 1: 1}, {}, {9: 1}, {7: -1}, {7: 2}, {7: 0}]
    put(akin, path, "sparse", list(map(sparse, rows)))
    assert search(akin, path, "sparse", sparse({7: 1, 8: 1})) == [(0, 2), (4, 2), (3, -1)]
    assert search(akin, path, "sparse", sparse({7: 1}), limit=1) == [(0, 2)]
    assert search(akin, path, "sparse", sparse({})) == []
    assert search(akin, path, "sparse", 4) == [(0, 4), (3, -2)]
    assert akin.get(f"{path}/points/0")["vector"] == {"sparse": sparse({1: 1, 7: 2})}
    legacy = {"vector": {"name": "sparse", "vector": sparse({9: 3})}, "limit": 5}
    assert [hit["id"] for hit in akin.post(f"{path}/points/search", legacy)] == [2]
    largest = {"params": {"max_sparse_dims": 1}}
    assert search(akin, path, "sparse", sparse({1: 1, 9: -2}), **largest) == [(2, -2)]


def test_the_modifier_can_be_changed(akin, path):
    put(akin, path, "sparse", [sparse({1: 1}), sparse({2: 1}), sparse({2: 1})])
    for modifier, score in [("idf", np.log(2.5 / 1.5 + 1)), ("none", 1)]:
        akin.call("PATCH", path, {"sparse_vectors": {"sparse": {"modifier": modifier}}})
        assert search(akin, path, "sparse", sparse({1: 1})) == [(0, pytest.approx(score))]


def test_a_failed_write_leaves_nothing_in_the_index(akin, path):
    put(akin, path, "text", [sparse({1: 1}), sparse({2: 1})])
    before = search(akin, path, "text", sparse({1: 1, 2: 2}))
    points = [{"id": n, "vector": {"text": sparse({1: 5})}} for n in range(10, 20)]
    edits = [{"upsert": {"points": points}}, {"set_payload": {"points": [99], "payload": {"a": 1}}}]
    akin.refused(404, "POST", f"{path}/points/batch", {"operations": edits})
    akin.put(f"{path}/points", {"points": [{"id": 50, "vector": {}}]})
    assert search(akin, path, "text", sparse({1: 1, 2: 2})) == before
    put(akin, path, "text", [sparse({3: 1})], first=2)
    assert [n for n, _ in search(akin, path, "text", sparse({1: 1, 2: 2, 3: 3}))] == [2, 1, 0]


@pytest.mark.heavy
def test_more_rows_than_one_run_of_the_index_holds(akin, path):
    random = np.random.default_rng(0)
    terms = random.integers(0, 50, (140_000, 2)) + [0, 50]
    values = random.random(terms.shape, np.float32)
    rows = [
        {"indices": i, "values": v} for i, v in zip(terms.tolist(), values.tolist(), strict=True)
    ]
    weights = np.zeros(100)
    weights[[3, 60, 61]] = [1, 2, 0.5]
    for first, end in [(0, 70_000), (70_000, 139_000), (139_000, 140_000)]:
        put(akin, path, "sparse", rows[first:end], first)
        scores = (weights[terms[:end]] * values[:end]).sum(axis=1).astype(np.float32)
        best = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores)]
        found = search(akin, path, "sparse", sparse({3: 1, 60: 2, 61: 0.5}), limit=end)
        assert [n for n, _ in found] == best.tolist()
    assert usage(akin, path)["segments"] > 0


def test_a_vector_by_itself_is_a_multivector_of_one(akin, path):
    put(akin, path, "multi", [[1, 2], [[3, 0], [0, 1]]])
    assert akin.get(f"{path}/points/0")["vector"] == {"multi": [[1, 2]]}
    assert search(akin, path, "multi", [1, 0]) == [(1, 3), (0, 1)]


def test_cosine_bytes_come_back_as_whole_numbers(akin, path):
    put(akin, path, "bytes", [[254.9, 999], [6, 9], [0, 0]])
    points = akin.post(f"{path}/points", {"ids": [0, 1, 2], "with_vector": True})
    assert [point["vector"]["bytes"] for point in points] == [[254, 255], [2, 3], [0, 0]]


@pytest.mark.parametrize("body", [{}, {"vectors": {}}, {"vectors": None, "sparse_vectors": {}}])
def test_a_collection_with_no_vector(akin, body):
    path = "/collections/bare"
    akin.put(path, body)
    akin.put(f"{path}/points", {"points": [{"id": 1, "vector": {}, "payload": {"a": 1}}]})
    assert akin.get(path)["config"]["params"]["vectors"] == {}
    assert akin.get(f"{path}/points/1") == {"id": 1, "payload": {"a": 1}, "vector": {}}
    assert "has none" in akin.refused(400, "POST", f"{path}/points/query", {"query": [1]})
    akin.delete(path)


@pytest.mark.parametrize(
    ("name", "vector", "words"),
    [
        ("sparse", {"indices": [1, 2], "values": [1]}, "values: expected 2"),
        ("sparse", {"indices": [4, 1, 4], "values": [1, 1, 1]}, "4 is given twice"),
        ("sparse", {"indices": [-1], "values": [1]}, "indices[0]"),
        ("sparse", {"indices": [0, 2**32], "values": [1, 1]}, "indices[1]"),
        ("sparse", {"indices": [1.5], "values": [1]}, "indices[0]"),
        ("sparse", {"indices": [[1]], "values": [1]}, "indices"),
        ("sparse", {"indices": [1], "values": [None]}, "values"),
        ("sparse", {"indices": [1], "values": [1e30]}, "norm"),
        ("sparse", {"indices": [1]}, "values"),
        ("sparse", [1, 2], "a sparse vector"),
        ("text", {"text": "a", "model": "other/model"}, "other/model"),
        ("text", {"text": 1, "model": "qdrant/bm25"}, "text"),
        ("text", bm25("a", b=2), "options.b"),
        ("text", bm25("a", k=-1), "options.k"),
        ("text", bm25("a", avg_len=0), "options.avg_len"),
        ("text", bm25("a", language="klingon"), "language"),
        ("text", bm25("a", colour=1), "colour"),
        ("dense", bm25("a"), "for a sparse vector"),
        ("dense", sparse({1: 1}), "not sparse"),
        ("dense", [[1, 2]], "dense"),
        ("multi", [], "one or more vectors"),
        ("multi", [[]], "expected 2, got 0"),
        ("multi", [[1, 2, 3]], "expected 2, got 3"),
        ("multi", [[1, 2], [3]], "multi"),
        ("multi", [[[1, 2]]], "one or more vectors"),
        ("multi", [[9e17, 0], [9e17, 0]], "add up"),
        ("half", [65520, 0], "float16"),
    ],
)
def test_bad_vectors(akin, path, name, vector, words):
    points = [{"id": 1, "vector": {"dense": [1, 1]}}, {"id": 2, "vector": {name: vector}}]
    assert words in akin.refused(400, "PUT", f"{path}/points", {"points": points})
    query = {"query": vector, "using": name}
    assert words in akin.refused(400, "POST", f"{path}/points/query", query)
    assert akin.get(path)["points_count"] == 0


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({"sparse_vectors": {"": {}}}, "needs a name"),
        ({"sparse_vectors": {"s": {"modifier": "tf"}}}, "modifier"),
        ({"sparse_vectors": {"s": {"size": 2}}}, "size"),
        ({"vectors": {"s": {"size": 1, "distance": "Dot"}}, "sparse_vectors": {"s": {}}}, "twice"),
        ({"vectors": {"size": 2, "distance": "Leaf", **MAX_SIM}}, "multivector_config"),
        ({"vectors": {"size": 2, "distance": "Leaf", "datatype": "uint8"}}, "datatype"),
        ({"vectors": {"size": 2, "distance": "Dot", "datatype": "turbo4"}}, "not supported"),
        ({"vectors": {"size": 2, "distance": "Dot", "multivector_config": {}}}, "comparator"),
    ],
)
def test_bad_collections(akin, body, words):
    assert words in akin.refused(400, "PUT", "/collections/bad", body)


@pytest.mark.parametrize("using", ["sparse", "multi"])
@pytest.mark.parametrize(
    ("method", "route", "body"),
    [
        ("POST", "points/query/matrix", {"queries": [[1, 2]]}),
        ("POST", "points/scores", {"queries": [[1, 2]]}),
        ("POST", "points/classes", {"queries": [[1, 2]], "key": "k"}),
        ("POST", "points/mean", {"queries": [[1, 2]], "key": "k"}),
        ("POST", "points/neighbors", {}),
        ("POST", "density", {"queries": [[1, 2]], "bandwidth": 1}),
        ("POST", "kmeans", {"k": 1}),
        ("PUT", "vector-index", {}),
        ("POST", "points/import", np.ones((1, 2), np.float32)),
    ],
)
def test_routes_for_rows_of_one_length_say_so(akin, path, using, method, route, body):
    vector = {"sparse": sparse({1: 1}), "multi": [[1, 2]]}
    akin.put(f"{path}/points", {"points": [{"id": 1, "vector": vector}]})
    if isinstance(body, dict):
        message = akin.refused(400, method, f"{path}/{route}", body | {"using": using})
    else:
        message = akin.refused(400, method, f"{path}/{route}?using={using}", body)
    assert "needs vectors of one length" in message


def test_json_lines_take_every_kind(akin, path):
    def body(vectors):
        lines = (json.dumps({"id": n, "vector": vector}) for n, vector in enumerate(vectors))
        return "\n".join(lines).encode()

    route, lines = f"{path}/points/import", {"headers": {"Content-Type": "application/x-ndjson"}}
    vectors = [{"sparse": sparse({n: 1}), "multi": [[n, 2], [3, 4]]} for n in range(3000)]
    vectors[1] = {"dense": [1, 2]}
    akin.post(route, body(vectors), **lines)
    points = akin.post(f"{path}/points/scroll", {"with_vector": True, "limit": 3000})["points"]
    assert [point["vector"] for point in points] == vectors
    akin.post(f"{route}?using=text&mode=merge", body([bm25("foxes"), sparse({1: 1})]), **lines)
    akin.post(route, {"id": 5000, "text": bm25("a fox and a dog")}, **lines)
    assert [n for n, _ in search(akin, path, "text", bm25("fox"))] == [0, 5000]
    preview = akin.post(f"{route}?dry_run=true", body(vectors), **lines)["preview"]
    assert preview[0]["vector"] == vectors[0]
    message = akin.refused(400, "POST", route, body([*vectors[:2], {"sparse": [1]}]), **lines)
    assert "line 3" in message and "a sparse vector" in message


def test_limits_and_params(akin, path):
    long = {"indices": list(range(65537)), "values": [1] * 65537}
    query = {"query": long, "using": "sparse"}
    assert "max-dimensions" in akin.refused(413, "POST", f"{path}/points/query", query)
    query = {"query": sparse({1: 1}), "using": "sparse", "params": {"idf": "global"}}
    assert "idf modifier" in akin.refused(400, "POST", f"{path}/points/query", query)


@pytest.mark.heavy
def test_a_long_search_ends_at_its_deadline(start_akin):
    akin, path = start_akin("--backend", "cpu", "--max-request-seconds", 1), "/collections/long"
    akin.put(path, {"vectors": {"size": 1, "distance": "Dot", **MAX_SIM}})
    longest = "[" + ",".join(["[1]"] * 2**19) + "]"
    akin.put(f"{path}/points", f'{{"points": [{{"id": 1, "vector": {longest}}}]}}'.encode())
    reply = akin.send("POST", f"{path}/points/query", f'{{"query": {longest}}}'.encode())
    assert "max-request-seconds" in reply.json()["status"]["error"]
