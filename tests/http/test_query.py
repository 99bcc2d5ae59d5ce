import json

import numpy as np
import pytest

RANDOM = np.random.default_rng(5)


def create(akin, name, rows, distance, payloads=None):
    path = f"/collections/{name}"
    akin.put(path, {"vectors": {"size": np.shape(rows)[1], "distance": distance}})
    batch = {"ids": list(range(len(rows))), "vectors": rows, "payloads": payloads}
    akin.put(f"{path}/points", {"batch": batch})
    return f"{path}/points"


def ranked(akin, points, **body):
    return [(hit["id"], hit["score"]) for hit in akin.post(f"{points}/query", body)["points"]]


def ids(akin, points, **body):
    return [id for id, _ in ranked(akin, points, **body)]


@pytest.fixture(scope="module")
def line(akin):
    """Point i lies at distance i from the origin."""
    payloads = [{"n": i} for i in range(1000)]
    return create(akin, "line", [[i, 0] for i in range(1000)], "Euclid", payloads)


def test_a_hit_shows_what_was_asked_for(akin, line):
    body = {"query": {"nearest": [3, 4]}, "limit": 1}
    (bare,) = akin.post(f"{line}/query", body)["points"]
    (full,) = akin.post(f"{line}/query", {**body, "with_payload": True, "with_vector": True})[
        "points"
    ]
    assert bare == {"id": 3, "version": bare["version"], "score": 4}
    assert full == {**bare, "payload": {"n": 3}, "vector": [3, 0]}


def test_zero_vectors_score_zero(akin):
    points = create(akin, "zero", [[0, 0], [1, 0]], "Cosine")
    assert ranked(akin, points, query=[1, 0]) == [(1, 1), (0, 0)]
    assert ranked(akin, points, query=[0, 0]) == [(0, 0), (1, 0)]


def test_a_limit_may_exceed_the_points(akin):
    points = create(akin, "few", [[1], [3], [2]], "Dot")
    assert ids(akin, points, query=[1], limit=6) == [1, 2, 0]
    assert ids(akin, points, query=[1], limit=2**64 - 1, offset=1) == [2, 0]
    assert ids(akin, points, query=[1], offset=2**64 - 1) == []
    empty = create(akin, "empty", np.zeros((0, 1)), "Dot")
    assert ids(akin, empty, query=[1]) == ids(akin, empty) == []
    assert akin.post(f"{empty}/query/matrix", {"queries": [[1]]}) == {"ids": [[]], "scores": [[]]}


def test_the_filter_comes_before_the_selection(akin, line):
    three = {"must": {"key": "n", "match": {"any": [999, 500, 998]}}}
    assert ids(akin, line, query=[0, 0], filter=three) == [500, 998, 999]


def test_offset_and_threshold(akin, line):
    assert ids(akin, line, query=[0, 0]) == list(range(10))
    assert ids(akin, line, query=[0, 0], offset=3, limit=2) == [3, 4]
    assert ids(akin, line, query=[0, 0], offset=1, score_threshold=3) == [1, 2]
    points = create(akin, "threshold", [[1], [2], [3]], "Dot")
    assert ids(akin, points, query=[1], score_threshold=2) == [2]


def test_a_point_as_the_query_is_left_out(akin, line):
    assert ids(akin, line, query=5, limit=4) == [4, 6, 3, 7]
    assert ids(akin, line, query={"nearest": 5}, limit=1, filter={"must": {"has_id": [8, 9]}}) == [
        8
    ]
    assert "1000" in akin.refused(404, "POST", f"{line}/query", {"query": 1000})
    twins = create(akin, "twins", [[1]] * 5, "Dot")
    assert ids(akin, twins, query=4, limit=2) == [0, 1]


def test_no_query_lists_by_id(akin, line):
    high = {"must": {"key": "n", "range": {"gte": 990}}}
    assert ids(akin, line, filter=high, offset=2, limit=3) == [992, 993, 994]


def test_ties_keep_their_order_through_payload_edits(akin):
    points = create(akin, "ties", [[1]] * 3, "Dot")
    akin.post(f"{points}/payload", {"points": [0], "payload": {"x": 1}})
    akin.put(points, {"points": [{"id": 1, "vector": [1]}]})
    assert ids(akin, points, query=[1]) == [0, 2, 1]


def test_mmr_passes_over_near_duplicates(akin):
    points = create(akin, "mmr", [[10, 0], [10, -0.1], [10, 7], [-1, 0]], "Cosine")

    def picked(**mmr):
        return ids(akin, points, query={"nearest": [10, 1], "mmr": mmr}, limit=2)

    assert picked(diversity=0, candidates_limit=4) == picked(diversity=1) == [0, 1]
    assert picked(candidates_limit=3) == [0, 2]
    assert picked(diversity=1, candidates_limit=4) == [0, 3]
    assert picked(candidates_limit=0) == []


def test_every_route_gives_the_same_answer(akin):
    rows, queries = RANDOM.normal(size=(300, 7)), RANDOM.normal(size=(5, 7))
    points = create(akin, "routes", rows, "Cosine", [{"n": i % 3} for i in range(300)])
    shared = {"filter": {"must_not": {"key": "n", "match": {"value": 0}}}, "limit": 4}
    singles = [akin.post(f"{points}/query", {"query": q, **shared})["points"] for q in queries]

    scores = queries @ (rows / np.linalg.norm(rows, axis=1, keepdims=True)).T
    scores[:, ::3] = -np.inf
    expected = np.argsort(-scores)[:, :4].tolist()
    assert [[hit["id"] for hit in hits] for hits in singles] == expected

    batch = akin.post(
        f"{points}/query/batch", {"searches": [{"query": q, **shared} for q in queries]}
    )
    assert [answer["points"] for answer in batch] == singles
    searches = [{"vector": {"name": "", "vector": q}, **shared} for q in queries]
    assert akin.post(f"{points}/search/batch", {"searches": searches}) == singles
    assert akin.post(f"{points}/search", {"vector": queries[0], **shared}) == singles[0]
    assert akin.post(f"{points}/query/matrix", {"queries": queries, **shared}) == {
        "ids": expected,
        "scores": [[hit["score"] for hit in hits] for hits in singles],
    }
    in_url = '{"must_not": {"key": "n", "match": {"value": 0}}}'
    arrays = akin.arrays(f"{points}/query/matrix", queries, limit=4, filter=in_url)
    assert arrays["ids"].tolist() == expected


@pytest.mark.parametrize(
    ("choice", "shown"),
    [
        (True, [{"a": 1, "b": {"c": "é"}}, {}, {"a": 2**64 - 1}]),
        (["b.c"], [{"b": {"c": "é"}}, {}, {}]),
        ({"exclude": ["b"]}, [{"a": 1}, {}, {"a": 2**64 - 1}]),
    ],
)
def test_a_matrix_query_lays_out_payloads_as_its_ids(akin, choice, shown):
    payloads = [{"a": 1, "b": {"c": "é"}}, None, {"a": 2**64 - 1}]
    points = create(akin, f"labels-{type(choice).__name__}", [[0], [1], [2]], "Euclid", payloads)
    route, queries = f"{points}/query/matrix", np.float32([[0], [2]])
    assert akin.post(route, {"queries": queries, "with_payload": choice})["payloads"] == [
        shown,
        shown[::-1],
    ]
    texts = akin.arrays(route, queries, with_payload=json.dumps(choice))["payloads"]
    assert [json.loads(text) for text in texts[0]] == shown
    assert "payloads" not in akin.post(route, {"queries": queries, "with_payload": False})


def test_a_batch_may_mix_kinds_of_query(akin, line):
    searches = [
        {"query": [0, 0], "limit": 2, "offset": 1},
        {"limit": 2, "offset": 2**64 - 1},
        {"query": 7, "score_threshold": 2, "filter": {"must_not": [{"has_id": [6]}]}},
        {"limit": 1, "offset": 5},
        {"query": {"nearest": [0, 0], "mmr": {"diversity": 1, "candidates_limit": 9}}, "limit": 2},
        {"query": 999, "limit": 2**64 - 1, "offset": 998},
    ]
    answers = akin.post(f"{line}/query/batch", {"searches": searches})
    found = [[hit["id"] for hit in answer["points"]] for answer in answers]
    assert found == [[1, 2], [], [8], [5], [0, 8], [0]]


def test_a_batch_reaches_the_kernels_as_one_call(akin, line):
    def calls():
        return akin.get("/stats")["operations"]["dense_top"]["cpu"]["count"]

    before = calls()
    searches = [{"query": n, "offset": n % 2, "score_threshold": 9} for n in range(50)]
    assert len(akin.post(f"{line}/query/batch", {"searches": searches})) == 50
    assert calls() == before + 1


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({"query": [1]}, "expected 2, got 1"),
        ({"query": [1, None]}, "null"),
        ({"query": [1, 0], "using": "image"}, "image"),
        ({"query": [1, 0], "limit": 0}, "limit"),
        ({"query": [1, 0], "limit": -1}, "limit"),
        ({"query": [1, 0], "top_k": 3}, "top_k"),
        ({"query": [1, 0], "params": {"nprobe": 3}}, "nprobe"),
        ({"query": [1, 0], "with_payload": "n"}, "with_payload"),
        ({"query": [1, 0], "with_payload": ["n."]}, "with_payload[0]"),
        ({"query": {"nearest": [1, 0], "mmr": {"diversity": 2}}}, "from 0 to 1"),
        ({"query": {"mmr": {}}}, "nearest"),
        ({"score_threshold": 1}, "needs a query"),
    ],
)
def test_a_bad_query_is_named(akin, line, body, words):
    assert words in akin.refused(400, "POST", f"{line}/query", body)
    message = akin.refused(400, "POST", f"{line}/query/batch", {"searches": [{}, body]})
    assert words in message and "searches[1]" in message


def test_aliases_remains_a_possible_name(akin):
    assert akin.put("/collections/aliases", {"vectors": {"size": 1, "distance": "Dot"}}) is True
