"""Each limit of `strict_mode_config` lets one request through, and refuses the next larger."""

import itertools

import pytest

NAMES = (f"/collections/c{n}" for n in itertools.count())
INDEXES = {
    "tag": {"type": "keyword", "is_tenant": True},
    "in[].n": {"type": "integer", "range": False},
    "text": "text",
}
RED = {"key": "tag", "match": {"value": "red"}}


def points(*ids):
    return {"points": [{"id": id, "vector": [1]} for id in ids]}


def must(*conditions):
    return {"filter": {"must": list(conditions)}}


def inside(test):
    return {"nested": {"key": "in", "filter": {"must": {"key": "n"} | test}}}


def strict(akin, **limits):
    path = next(NAMES)
    akin.put(path, {"vectors": {"size": 1, "distance": "Dot"}})
    akin.put(f"{path}/points", points(1, 2))
    for key, schema in INDEXES.items():
        akin.put(f"{path}/index", {"field_name": key, "field_schema": schema})
    akin.call("PATCH", path, {"strict_mode_config": {"enabled": True} | limits})
    return path


QUERY, COUNT = "POST /points/query", "POST /points/count"
UNINDEXED = {"unindexed_filtering_retrieve": False}
CASES = [
    ({"max_query_limit": 3}, QUERY, {"limit": 3}, {}, "Limit exceeded 10 > 3"),
    ({"max_query_limit": 1}, "POST /points", {"ids": [1]}, {"ids": [1, 2]}, "max_query_limit"),
    ({"search_allow_exact": False}, QUERY, {}, {"params": {"exact": True}}, "Exact search"),
    (
        {"search_max_hnsw_ef": 5},
        QUERY,
        {"query": [1], "params": {"hnsw_ef": 5}},
        {"query": [1], "params": {"hnsw_ef": 6}},
        "hnsw_ef",
    ),
    (
        {"search_max_batchsize": 1},
        f"{QUERY}/batch",
        {"searches": [{}]},
        {"searches": [{}, {}]},
        "2",
    ),
    ({"upsert_max_batchsize": 1}, "PUT /points", points(3), points(3, 4), "upsert_max_batchsize"),
    (
        {"max_points_count": 3},
        "POST /points/batch",
        {"operations": [{"upsert": points(3)}]},
        {"operations": [{"upsert": points(4)}]},
        "max_points_count",
    ),
    ({"max_collection_vector_size_bytes": 12}, "PUT /points", points(3), points(4), "12 bytes"),
    ({"max_query_limit": 10}, QUERY, {}, {"query": [1], "prefetch": {"limit": 11}}, "11 > 10"),
    ({"filter_max_conditions": 1}, COUNT, must(RED), must(RED, {"should": RED}), "(2 > 1)"),
    ({"condition_max_size": 1}, COUNT, must({"has_id": [1]}), must({"has_id": [1, 2]}), "size"),
    (UNINDEXED, COUNT, must(RED), must(RED | {"key": "x"}), 'not found for "x" of one of'),
    (
        UNINDEXED,
        COUNT,
        must(inside({"match": {"any": [1]}})),
        must(inside({"range": {}})),
        "in[].n",
    ),
    (
        UNINDEXED,
        COUNT,
        must({"key": "text", "match": {"text": "a"}}),
        must({"key": "text", "match": {"phrase": "a"}}),
        "phrase_matching",
    ),
    (
        {"unindexed_filtering_update": False},
        "POST /points/delete",
        must(RED),
        must({"is_empty": {"key": "x"}}),
        "Index required",
    ),
    ({"require_tenant_filter": True}, "POST /points/scroll", must(RED), {}, '"tag"'),
    (
        {"max_payload_index_count": 3},
        "PUT /index",
        {"field_name": "text", "field_schema": "keyword"},
        {"field_name": "x", "field_schema": "keyword"},
        "max_payload_index_count",
    ),
]


@pytest.mark.parametrize(("limits", "request_line", "allowed", "refused", "words"), CASES)
def test_a_limit_holds_while_it_is_enabled(akin, limits, request_line, allowed, refused, words):
    path = strict(akin, **limits)
    method, route = request_line.split()
    akin.call(method, path + route, allowed)
    assert words in akin.refused(400, method, path + route, refused)
    akin.call("PATCH", path, {"strict_mode_config": {"enabled": False}})
    assert akin.get(path)["config"]["strict_mode_config"] == {"enabled": False} | limits
    akin.call(method, path + route, refused)


def test_a_timeout_is_bounded(akin):
    path = strict(akin, max_timeout=100)
    akin.post(f"{path}/points/count?timeout=100")
    assert "max_timeout" in akin.refused(400, "POST", f"{path}/points/count?timeout=101")


def test_reads_and_writes_are_rationed_apart(akin):
    path = strict(akin, read_rate_limit=1, write_rate_limit=2)
    akin.post(f"{path}/points/count")
    reply = akin.send("GET", f"{path}/points/1")
    assert reply.status_code == 429 and 0 < int(reply.headers["Retry-After"]) <= 60
    batch = {"operations": [{"upsert": points(3)}] * 3}
    assert "less than this one" in akin.refused(429, "POST", f"{path}/points/batch", batch)
    akin.put(f"{path}/points", points(4))
    akin.call("PATCH", path, {"strict_mode_config": {"read_rate_limit": 2}})
    assert akin.post(f"{path}/points/count") == {"count": 3}


@pytest.mark.parametrize(
    "body",
    [{"limit": "x"}, {"filter": 1}, must(1), must({"key": 1}), must({"nested": 1}), {"params": []}],
)
def test_what_is_malformed_is_left_to_the_route(akin, body):
    akin.refused(400, "POST", f"{strict(akin, **UNINDEXED)}/points/query", body)


def test_long_sparse_vectors_and_multivectors_are_refused(akin):
    path = next(NAMES)
    multi = {"size": 1, "distance": "Dot", "multivector_config": {"comparator": "max_sim"}}
    limits = {
        "sparse_config": {"s": {"max_length": 1}},
        "multivector_config": {"m": {"max_vectors": 1}},
    }
    kinds = {"vectors": {"m": multi}, "sparse_vectors": {"s": {}}}
    akin.put(path, kinds | {"strict_mode_config": {"enabled": True} | limits})
    short = {"m": [[1]], "s": {"indices": [1], "values": [1]}}
    akin.put(f"{path}/points", {"points": [{"id": 1, "vector": short}]})
    for name, long in {"m": [[1], [2]], "s": {"indices": [1, 2], "values": [1, 1]}}.items():
        listed = {"points": [{"id": 1, "vector": {name: long}}]}
        for body in [listed, {"batch": {"ids": [1], "vectors": {name: [long]}}}]:
            assert f'2 > 1 for "{name}"' in akin.refused(400, "PUT", f"{path}/points", body)


def test_a_limit_that_is_not_enforced_is_said_to_be_so(akin):
    assert "warnings" not in akin.get(strict(akin))
    (warning,) = akin.get(strict(akin, max_resident_memory_percent=50))["warnings"]
    assert "not enforced" in warning["message"]
