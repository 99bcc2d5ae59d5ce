"""The details of Qdrant's query API. tests/clients/test_query_api.py has the random comparisons."""

import collections
import math

import numpy as np
import pytest

C = "/collections/shop"
UUID = "0a1b2c3d-0000-4000-8000-00000000000f"
PAYLOADS = [
    {"n": [3, 1, 1], "tag": ["b", "b", "a"], "day": "2020-01-01", "id": UUID.upper()},
    {"n": 1, "tag": "a", "day": "2021-01-01T00:00:00.5Z", "id": UUID.replace("-", "")},
    {"n": 1.0, "tag": 7, "place": [{"lat": 0, "lon": 9}, {"lat": 0, "lon": 1}]},
    {"n": 2.5, "tag": ["a", True], "id": "none"},
    {"n": None, "tag": UUID, "big": [2**64 - 1, -(2**63), 2**53 + 1]},
    {"n": "4", "tag": -1},
]
NEAR, FAR = {"query": [1, 0], "limit": 2}, {"query": [-1, 0], "limit": 2}
NAIVE = {"naive": {"a": 1, "b": 1, "c": 1}}


def fill(akin, path):
    """The point with id i scores i for the query [1, 0]."""
    akin.put(path, {"vectors": {"size": 2, "distance": "Dot"}})
    points = [{"id": i, "vector": [i, 1], "payload": p} for i, p in enumerate(PAYLOADS)]
    akin.put(f"{path}/points", {"points": points[::-1]})
    return path


@pytest.fixture(scope="module", autouse=True)
def shop(akin):
    fill(akin, C)
    akin.put("/collections/tags", {"vectors": {"v": {"size": 3, "distance": "Dot"}}})
    points = [
        {"id": 7, "vector": {"v": [1, 2, 3]}, "payload": {"x": 1}},
        {"id": UUID, "vector": {}},
    ]
    akin.put("/collections/tags/points", {"points": points})


def ranked(akin, path=C, field="score", **body):
    return [(hit["id"], hit[field]) for hit in akin.post(f"{path}/points/query", body)["points"]]


def ids(akin, **body):
    return [id for id, _ in ranked(akin, **body)]


def test_fusion_breaks_ties_by_prefetch_and_admits_a_score_at_the_threshold(akin):
    rrf = {"prefetch": [NEAR, FAR], "query": {"fusion": "rrf"}}
    third = pytest.approx(1 / 3)
    assert ranked(akin, **rrf) == [(5, 0.5), (0, 0.5), (4, third), (1, third)]
    assert ids(akin, **rrf, score_threshold=0.5) == [5, 0]
    assert ids(akin, **rrf, offset=3) == [1]
    assert ids(akin, prefetch=[NEAR, FAR], query={"rrf": {"weights": [0, 1]}}) == [0, 1, 5, 4]
    assert ranked(akin, prefetch=NEAR | {"limit": 1}, query={"fusion": "dbsf"}) == [(5, 0.5)]


def test_a_point_named_anywhere_is_left_out_everywhere(akin):
    assert ids(akin, prefetch=[NEAR, {"query": 5, "limit": 1}], query={"fusion": "rrf"}) == [4, 3]
    assert ids(akin, prefetch={"limit": 2}, query=0) == [2, 1]
    assert ids(akin, query={"recommend": {"positive": [1] * 40}}, limit=9) == [5, 4, 3, 2, 0]


def test_filters_reach_the_prefetches(akin):
    low = {"must_not": {"has_id": [5]}}
    inner = NEAR | {"filter": {"must_not": {"has_id": [4]}}}
    assert ids(akin, prefetch=inner, query=[-1, 0], filter=low) == [2, 3]
    assert ids(akin, prefetch=NEAR | {"score_threshold": 9}, query=[1, 0]) == []


def test_order_by_lists_a_point_once_for_each_value(akin):
    def ordered(path=C, **order):
        return ranked(akin, path, "order_value", query={"order_by": order})

    assert ordered(key="n") == [(0, 1), (1, 1), (2, 1), (3, 2.5), (0, 3)]
    assert ordered(key="n", direction="desc", start_from=2.5) == [(3, 2.5), (2, 1), (1, 1), (0, 1)]
    assert ordered(key="day", start_from="2020-01-01 00:00:01") == [(1, 1609459200500000)]
    assert ordered(key="big") == [(4, -(2**63)), (4, 2**53 + 1), (4, 2**64 - 1)]
    page = akin.post(f"{C}/points/scroll", {"order_by": "n", "limit": 1, "with_payload": False})
    assert page == {"points": [{"id": 0, "order_value": 1}], "next_page_offset": None}
    assert "offset" in akin.refused(
        400, "POST", f"{C}/points/scroll", {"order_by": "n", "offset": 1}
    )

    typed = fill(akin, "/collections/ordered")
    akin.put(f"{typed}/index", {"field_name": "n", "field_schema": "integer"})
    akin.put(f"{typed}/index", {"field_name": "unused", "field_schema": {"type": "float"}})
    assert ordered(typed, key="n") == [(0, 1), (1, 1), (2, 1), (0, 3)]
    assert ordered(typed, key="unused") == []


def test_facets_count_points_by_the_declared_type(akin):
    path = fill(akin, "/collections/facets")

    def counted(key, schema=None, **options):
        if schema:
            akin.put(f"{path}/index", {"field_name": key, "field_schema": schema})
        hits = akin.post(f"{path}/facet", {"key": key, **options})["hits"]
        return [(hit["value"], hit["count"]) for hit in hits]

    assert counted("tag") == [("a", 3), (True, 1), (-1, 1), (7, 1), (UUID, 1), ("b", 1)]
    assert counted("tag", filter={"must": {"has_id": []}}) == []
    assert counted("tag", "keyword", limit=2, exact=True) == [("a", 3), (UUID, 1)]
    assert counted("n", "integer") == [(1, 3), (3, 1)]
    assert counted("id", "uuid") == [(UUID, 2)]
    assert counted("unused", "bool") == []
    assert "`tga`" in akin.refused(400, "POST", f"{path}/facet", {"key": "tga"})
    assert "limit" in akin.refused(400, "POST", f"{path}/facet", {"key": "n", "limit": 0})


def test_groups_take_strings_and_integers_and_look_them_up(akin):
    body = {"query": [1, 0], "group_by": "tag", "with_lookup": "tags"}
    groups = akin.post(f"{C}/points/query/groups", body)["groups"]
    assert [(g["id"], [hit["id"] for hit in g["hits"]], g.get("lookup")) for g in groups] == [
        (-1, [5], None),
        (UUID, [4], {"id": UUID, "payload": {}}),
        (7, [2], {"id": 7, "payload": {"x": 1}}),
        ("a", [1, 0], None),
        ("b", [0], None),
    ]
    lookup = {"collection": "tags", "with_payload": False, "with_vectors": True}
    groups = akin.post(f"{C}/points/query/groups", body | {"with_lookup": lookup})["groups"]
    assert groups[2]["lookup"] == {"id": 7, "vector": {"v": [1, 2, 3]}}
    assert akin.post(f"{C}/points/query/groups", body | {"group_by": "none"}) == {"groups": []}
    missing = body | {"with_lookup": "none"}
    assert "with_lookup" in akin.refused(404, "POST", f"{C}/points/query/groups", missing)


def test_groups_are_filled_from_the_whole_ranking(akin):
    """The best points are all of one group, and the other groups are spread thinly."""
    count, path = 3000, "/collections/thin"
    keys = ["crowd" if n > 2000 else f"g{n % 700}" for n in range(count)]
    akin.put(path, {"vectors": {"size": 1, "distance": "Dot"}})
    batch = {"ids": list(range(count)), "vectors": np.arange(count)[:, None]}
    akin.put(f"{path}/points", {"batch": batch | {"payloads": [{"k": key} for key in keys]}})
    expected = [[2999, 2998, 2997, 2996], [2000, 1300, 600], [1999, 1299, 599]]
    for query in [{"query": [1]}, {"query": [1], "prefetch": {"query": [1], "limit": 2}}]:
        body = query | {"group_by": "k", "limit": 3, "group_size": 4}
        groups = akin.post(f"{path}/points/query/groups", body)["groups"]
        assert [[hit["id"] for hit in group["hits"]] for group in groups] == expected


def test_text_is_ranked_with_the_statistics_of_a_corpus(akin):
    """The scores are those of Qdrant's engine."""
    path = "/collections/texts"
    texts = ["a b c", "a a d e f g", ["b", "x y"], "z", "", None, "a"]
    akin.put(path, {"vectors": {}})
    points = [{"id": n, "vector": {}, "payload": {"t": text}} for n, text in enumerate(texts)]
    akin.put(f"{path}/points", {"points": points})
    akin.post(f"{path}/points/delete", {"points": [6]})
    body = {"query": {"text": "A b a"}, "using": "t"}
    for schema in ["keyword", "text", {"type": "text", "scoring": {"type": "bm25"}}]:
        assert "`scoring`" in akin.refused(400, "POST", f"{path}/points/query", body)
        akin.put(f"{path}/index", {"field_name": "t", "field_schema": schema})

    def scores(corpus):
        params = {"idf": {"corpus": {"must": {"has_id": corpus}}} if corpus else "global"}
        return dict(ranked(akin, path, **body, params=params))

    assert scores(None) == pytest.approx({0: 1.4313364, 1: 0.7698644, 2: 0.7156682})
    assert scores([0, 3]) == pytest.approx({0: 1.1508858, 1: 0.6099695, 2: 0.5754429})
    assert scores([5]) == pytest.approx({0: 1.3862944, 1: 0.9530774, 2: 0.6931472})
    assert ranked(akin, path, query={"text": "?!"}, using="t") == []


def test_a_sample_is_uniform_and_has_no_pages(akin):
    body = {"query": {"sample": "random"}, "limit": 2, "offset": 9}
    body["filter"] = {"must_not": {"has_id": [2]}}
    answers = akin.post(f"{C}/points/query/batch", {"searches": [body] * 4000})
    drawn = collections.Counter(tuple(hit["id"] for hit in a["points"]) for a in answers)
    assert set(drawn) == {(a, b) for a in (0, 1, 3, 4, 5) for b in (0, 1, 3, 4, 5) if a != b}
    assert 100 < min(drawn.values()) <= max(drawn.values()) < 300  # seven deviations from 200
    assert sorted(ids(akin, prefetch=NEAR, query={"sample": "random"})) == [4, 5]


def test_a_distance_matrix_keeps_to_its_sample(akin):
    found = akin.post(f"{C}/points/search/matrix/offsets", {"sample": 3, "limit": 9})
    sample = found["ids"]
    assert sample == sorted(set(sample)) and found["offsets_row"] == [0, 0, 1, 1, 2, 2]
    assert found["offsets_col"] == [2, 1, 2, 0, 1, 0] or sample[0] == 0  # which ties with all
    entries = zip(found["offsets_row"], found["offsets_col"], strict=True)
    assert found["scores"] == [sample[row] * sample[column] + 1 for row, column in entries]
    route = f"{C}/points/search/matrix/pairs"
    assert akin.post(route, {"filter": {"must": {"has_id": [1]}}}) == {"pairs": []}
    assert "sample" in akin.refused(400, "POST", route, {"sample": 1})


def test_a_formula_reads_only_what_it_needs(akin):
    def scores(formula, among, **defaults):
        prefetch = {"filter": {"must": {"has_id": among}}}
        return ranked(akin, prefetch=prefetch, query={"formula": formula, "defaults": defaults})

    assert scores({"mult": [{"has_id": [3]}, "n"]}, [3, 5]) == [(3, 2.5), (5, 0)]
    assert scores({"div": {"left": 0, "right": "none"}}, [1]) == [(1, 0)]
    assert scores("n", [1, 4], n=9) == [(4, 9), (1, 1)]
    distance = {"geo_distance": {"origin": {"lat": 0, "lon": 0}, "to": "place"}}
    assert scores(distance, [2]) == [(2, pytest.approx(6371008.8 * math.pi / 180))]


def test_the_older_routes_answer_as_the_query_route_does(akin):
    pairs = [{"positive": 4, "negative": [0, 3]}]
    shared = {"limit": 3, "with_payload": ["n"], "filter": {"must_not": {"has_id": [2]}}}
    liked = {"positive": [1, [2, 0]], "negative": [3], "strategy": "best_score"}
    for route, body, query in [
        ("search", {"vector": [1, 2]}, [1, 2]),
        ("recommend", {"positive": [1]}, {"recommend": {"positive": [1]}}),
        ("recommend", liked, {"recommend": liked}),
        (
            "discover",
            {"target": 1, "context": pairs},
            {"discover": {"target": 1, "context": pairs}},
        ),
        ("discover", {"context": pairs}, {"context": pairs}),
    ]:
        points = akin.post(f"{C}/points/query", shared | {"query": query, "offset": 1})["points"]
        paged = shared | body | {"offset": 1}
        assert points and akin.post(f"{C}/points/{route}", paged) == points
        assert akin.post(f"{C}/points/{route}/batch", {"searches": [paged] * 2}) == [points] * 2
        if route != "discover":
            grouped = shared | {"group_by": "tag", "group_size": 2}
            groups = akin.post(f"{C}/points/query/groups", grouped | {"query": query})
            assert akin.post(f"{C}/points/{route}/groups", grouped | body) == groups
    assert "target" in akin.refused(400, "POST", f"{C}/points/discover", {"context": []})


def test_a_batch_can_report_each_failure_by_itself(akin):
    searches = [
        {"query": 99},
        NEAR,
        {"query": 1, "lookup_from": {"collection": "none"}},
        {"prefetch": NEAR, "query": {"formula": "none"}},
    ]
    route = f"{C}/points/query/batch"
    assert "searches[0]" in akin.refused(404, "POST", route, {"searches": searches})
    answers = akin.post(route, {"searches": searches, "on_error": "fail_query"})
    assert [(len(a["points"]), a.get("error", {}).get("code")) for a in answers] == [
        (0, "point_not_found"),
        (2, None),
        (0, "not_found"),
        (0, "bad_request"),
    ]
    assert answers[0]["error"]["point_id"] == 99 and "`none`" in answers[3]["error"]["message"]


def every_kind():
    pair = {"positive": [1, 0], "negative": [0, 1]}
    sources = [
        None,
        {"nearest": [1, 0], "mmr": {}},
        {"recommend": {"positive": [[1, 0]], "strategy": "best_score"}},
        {"discover": {"target": [1, 1], "context": pair}},
        {"context": []},
        {"order_by": "n"},
        {"sample": "random"},
    ]
    prefetch = [{"query": source} for source in sources]
    stages = [*sources[1:], {"fusion": "dbsf"}, {"formula": {"has_id": [1]}}]
    return prefetch + [{"prefetch": prefetch, "query": stage} for stage in stages]


def test_every_query_takes_a_collection_without_points(akin):
    path = "/collections/bare"
    akin.put(path, {"vectors": {"size": 2, "distance": "Dot"}})
    for _ in ["new", "emptied"]:
        for body in every_kind():
            assert ranked(akin, path, **body) == []
            grouped = body | {"group_by": "tag"}
            assert akin.post(f"{path}/points/query/groups", grouped) == {"groups": []}
        assert akin.post(f"{path}/facet", {"key": "tag"}) == {"hits": []}
        assert akin.post(f"{path}/points/search/matrix/pairs", {}) == {"pairs": []}
        akin.put(f"{path}/points", {"points": [{"id": 1, "vector": [1, 1], "payload": {"n": 1}}]})
        akin.post(f"{path}/points/delete", {"points": [1]})


def nested(depth):
    return NEAR | {"prefetch": nested(depth - 1)} if depth else NEAR


def formula(expression, **defaults):
    return {"prefetch": {}, "query": {"formula": expression, "defaults": defaults}}


def feedback(**changes):
    asked = {"target": 1, "feedback": [{"example": 2, "score": 1}], "strategy": NAIVE}
    return {"query": {"relevance_feedback": asked | changes}}


REFUSALS = [
    ({"prefetch": NEAR}, "needs a query"),
    ({"prefetch": [NEAR, {"limit": 0}], "query": 1}, "prefetch[1]: limit"),
    ({"prefetch": {"offset": 1}, "query": 1}, "offset"),
    ({"prefetch": [3], "query": 1}, "prefetch[0]"),
    (nested(65), "nested 64 deep"),
    ({"prefetch": [{}] * 1025, "query": 1}, "at most 1024 prefetches"),
    ({"query": {"fusion": "rrf"}}, "needs a prefetch"),
    ({"query": {"formula": 1}, "prefetch": []}, "needs a prefetch"),
    ({"prefetch": NEAR, "query": {"fusion": "sum"}}, "fusion"),
    ({"prefetch": NEAR, "query": {"fusion": "rrf"}, "using": "v"}, "using"),
    ({"prefetch": NEAR, "query": {"rrf": {"k": 0}}}, "k: expected 1 or more"),
    ({"prefetch": NEAR, "query": {"rrf": {"weights": [1, 2]}}}, "weights"),
    ({"prefetch": NEAR, "query": {"dbsf": {"weights": [-1]}}}, "weights"),
    ({"query": {"nearest": 1, "sample": "random"}}, "sample"),
    ({"query": {"sample": "first"}}, "sample"),
    ({"query": {"closest": 1}}, "recommend"),
    ({"query": {"text": "a"}}, "using"),
    ({"query": {"text": 1}, "using": "tag"}, "text.query"),
    ({"query": {"text": {"query": "a", "scoring": {"bm25": {"b": 2}}}}}, "bm25.b"),
    ({"query": {"order_by": "tga"}}, "`tga`"),
    ({"query": {"order_by": "n"}, "score_threshold": 1}, "order_by"),
    ({"query": {"order_by": {"key": "n", "direction": "up"}}}, "direction"),
    ({"query": {"order_by": {"key": "n", "start_from": "soon"}}}, "start_from"),
    ({"query": {"recommend": {}}}, "at least one"),
    ({"query": {"recommend": {"negative": [1]}}}, "positive"),
    ({"query": {"recommend": {"positive": [1, [1]]}}}, "positive[1]"),
    ({"query": {"recommend": {"positive": [1] * 16385}}}, "at most 16384"),
    ({"query": {"recommend": {"positive": [1], "strategy": "any"}}}, "strategy"),
    ({"query": {"discover": {"context": []}}}, "target"),
    ({"query": {"context": [{"positive": 1}]}}, "context[0]: negative"),
    (feedback(feedback=[]), "feedback"),
    (feedback(feedback=[{"example": 2}]), "score"),
    (feedback(strategy=None), "strategy"),
    (feedback(strategy={"naive": {"a": 1, "b": -1, "c": 1}}), "naive.b"),
    ({"query": 7, "lookup_from": {"collection": "tags"}}, "lookup_from.vector"),
    ({"query": 7, "lookup_from": {"collection": "tags", "vector": "v"}}, "expected 2, got 3"),
    (formula("none"), "point 0: `none` has no value"),
    (formula("n"), "`n`: expected one value, got 3"),
    (formula("day"), "expected a number"),
    (formula({"datetime_key": "none"}, none=1), "expected a datetime"),
    (formula({"geo_distance": {"origin": {"lat": 0, "lon": 0}, "to": "day"}}), "a geo point"),
    (formula({"geo_distance": {"origin": {"lat": 99, "lon": 0}, "to": "a"}}), "origin"),
    (formula({"datetime": "soon"}), "datetime"),
    (formula({"div": {"left": 1, "right": 0}}), "div(1, 0)"),
    (formula({"div": {"left": 1}}), "right"),
    (formula({"sqrt": -1}), "sqrt(-1)"),
    (formula(1e39), "not a finite number"),
    (formula({"max": []}), "max"),
    (formula({"sum": [1] * 16384}), "at most 16384 terms"),
    (formula({"sum": [None]}), "formula: sum"),
    (formula({"add": [1]}), "add"),
    (formula("$score[-1]"), "$score[N]"),
    (formula(1, **{"$score": "high"}), "defaults"),
    (formula({"exp_decay": {"x": 1, "midpoint": 1}}), "midpoint"),
    (formula({"lin_decay": {"x": 1, "scale": 0}}), "scale"),
]


def test_bad_input_is_named(akin):
    assert ids(akin, **nested(64)) == [5, 4]
    for body, words in REFUSALS:
        assert words in akin.refused(400, "POST", f"{C}/points/query", body), body


def test_what_a_query_names_must_exist(akin):
    assert "99" in akin.refused(404, "POST", f"{C}/points/recommend", {"positive": [1, 99]})
    without = {"query": UUID, "using": "v"}
    assert "no vector" in akin.refused(404, "POST", "/collections/tags/points/query", without)


def test_max_results_bounds_the_whole_tree(start_akin):
    akin = start_akin("--backend", "cpu", "--max-results", 10)
    fill(akin, C)
    assert ids(akin, prefetch=[NEAR] * 2, query={"fusion": "rrf"}) == [5, 4]
    body = {"prefetch": [NEAR] * 6, "query": {"fusion": "rrf"}}
    assert "max-results" in akin.refused(413, "POST", f"{C}/points/query", body)
