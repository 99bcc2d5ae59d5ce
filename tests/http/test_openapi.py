"""/openapi.json against the router, and against real requests and replies."""

import re
import subprocess

import jsonschema
import pytest
from openapi_spec_validator import validate

from tests.support.daemon import BUILD

C, V, D = "/collections/c", "/voicings/v", "/decoders/d"
K = "/collections/kinds"
MULTI = {"size": 2, "distance": "Dot", "multivector_config": {"comparator": "max_sim"}}
TEXT = {"text": "a word", "model": "qdrant/bm25"}
QUERIES = {"queries": [[1, 0]]}
RECORDING = {
    "position": [[0.5], [2.5], [4.5]],
    "position_time": [0, 1, 2],
    "electrodes": [{"mark_std": 24, "marks": [[80, 95]], "spike_times": [0.5]}],
}
SPIKES = {"time_bin_edges": [0, 1, 2], "electrodes": [{"marks": [[80, 90]], "spike_times": [1]}]}
PAIR = {"positive": 1, "negative": [0, 1]}
FUSION = {
    "prefetch": [
        {"query": {"recommend": {"positive": [1]}}, "lookup_from": {"collection": "c"}},
        {"query": {"formula": {"sum": ["$score", {"has_id": [2]}]}}, "prefetch": {"limit": 3}},
        {"query": {"order_by": "a"}},
    ],
    "query": {"rrf": {"k": 60}},
}
TOUR = [
    ("PUT", C, {"vectors": {"size": 2, "distance": "Euclid"}}),
    (
        "PUT",
        f"{C}/points",
        {"points": [{"id": n, "vector": [n, 1], "payload": {"a": n}} for n in range(5)]},
    ),
    ("PUT", f"{C}/index", {"field_name": "a", "field_schema": "integer"}),
    ("PUT", f"{C}/points/vectors", {"points": [{"id": 1, "vector": [1, 2]}]}),
    ("POST", f"{C}/points/payload", {"points": [1], "payload": {"b": 1}}),
    ("POST", f"{C}/points/batch", {"operations": [{"delete": {"points": [4]}}]}),
    ("POST", f"{C}/points", {"ids": [1], "with_vector": True}),
    ("POST", f"{C}/points/scroll", {"limit": 1}),
    ("POST", f"{C}/points/count", {"filter": {"must": [{"key": "a", "range": {"gt": 0}}]}}),
    ("POST", f"{C}/points/query", {"query": [1, 0], "with_payload": True}),
    ("POST", f"{C}/points/query/batch", {"searches": [{"query": 1}]}),
    ("POST", f"{C}/points/search", {"vector": [1, 0], "limit": 1}),
    ("POST", f"{C}/points/query", FUSION | {"with_prefetch_scores": True}),
    ("POST", f"{C}/points/query/batch", {"searches": [{"query": 9}], "on_error": "fail_query"}),
    ("POST", f"{C}/points/query/groups", FUSION | {"group_by": "a", "with_lookup": "c"}),
    ("POST", f"{C}/points/scroll", {"order_by": {"key": "a", "direction": "desc"}}),
    ("POST", f"{C}/points/search/groups", {"vector": [1, 0], "group_by": "a"}),
    ("POST", f"{C}/points/recommend", {"positive": [1]}),
    ("POST", f"{C}/points/recommend/batch", {"searches": [{"positive": [1]}]}),
    ("POST", f"{C}/points/recommend/groups", {"positive": [1], "group_by": "a"}),
    ("POST", f"{C}/points/discover", {"target": 2, "context": [PAIR]}),
    ("POST", f"{C}/points/discover/batch", {"searches": [{"context": [PAIR]}]}),
    ("POST", f"{C}/points/search/matrix/pairs", {"sample": 3}),
    ("POST", f"{C}/points/search/matrix/offsets", {"limit": 1}),
    ("POST", f"{C}/facet", {"key": "a"}),
    ("POST", f"{C}/points/query/matrix", QUERIES),
    ("POST", f"{C}/points/query/matrix", QUERIES | {"with_payload": ["a"]}),
    ("POST", f"{C}/points/neighbors", {"limit": 2, "include_self": True}),
    ("PUT", "/collections/dot", {"vectors": {"size": 2, "distance": "Dot"}}),
    ("POST", "/collections/dot/points/mean", QUERIES | {"key": "a"}),
    ("PUT", "/collections/leaf", {"vectors": {"size": 2, "distance": "Leaf"}}),
    (
        "PUT",
        "/collections/leaf/points",
        {"points": [{"id": 1, "vector": [1, 0], "payload": {"a": 1}}]},
    ),
    ("POST", "/collections/leaf/points/outliers", {"key": "a"}),
    ("POST", "/collections/leaf/points/scores", QUERIES | {"params": {"proximity": "leaf_size"}}),
    ("POST", f"{C}/points/scores", QUERIES),
    ("POST", f"{C}/points/classes", QUERIES | {"key": "a", "limit": 1}),
    ("POST", f"{C}/density", QUERIES | {"bandwidth": 1}),
    ("POST", f"{C}/density/kernel", QUERIES | {"bandwidth": [1, 2]}),
    ("POST", f"{C}/kmeans", {"k": 2}),
    ("PUT", f"{C}/vector-index?wait=true", {"type": "pq"}),
    ("POST", f"{C}/snapshots", None),
    ("POST", f"{C}/shards/0/snapshots", None),
    ("POST", "/snapshots", None),
    ("PATCH", C, {"metadata": {"a": 1}, "hnsw_config": {"m": 8}}),
    (
        "POST",
        "/collections/aliases",
        {"actions": [{"create_alias": {"alias_name": "live", "collection_name": "c"}}]},
    ),
    ("DELETE", "/issues", None),
    ("PUT", K, {"vectors": {"m": MULTI}, "sparse_vectors": {"s": {"modifier": "idf"}}}),
    ("PUT", f"{K}/vectors/t", {"sparse": {"modifier": "idf"}}),
    ("PUT", f"{K}/points", {"points": [{"id": 1, "vector": {"m": [[1, 2]], "s": TEXT}}]}),
    ("POST", f"{K}/points/query", {"query": TEXT, "using": "s", "with_vector": True}),
    ("DELETE", f"{K}/vectors/t", None),
    ("GET", K, None),
    ("PUT", V, {"instrument": "ukulele", "max_fret": 4}),
    ("POST", f"{V}/search", {"q": "easy C"}),
    ("POST", f"{V}/progression", {"chords": ["C", "G7"], "style": "jazz", "string_set": 4321}),
    ("PUT", D, RECORDING | {"position_bin_centers": [[1], [3]], "position_std": 6}),
    ("POST", f"{D}/intensity", {"queries": [[80, 90]]}),
    ("POST", f"{D}/likelihood", SPIKES),
    ("POST", f"{D}/posterior", SPIKES | {"state_transition": [[0.9, 0.1], [0.1, 0.9]]}),
    ("GET", f"{D}/fields", None),
    ("POST", f"{D}/likelihood/local", RECORDING | SPIKES),
    *(
        ("GET", path, None)
        for path in [
            *["/", "/collections", "/voicings", "/decoders", "/health", "/stats", C, V, D],
            *[f"{C}/exists", f"{C}/points/1", f"{C}/snapshots", f"{C}/vector-index/codebooks"],
            *["/aliases", "/cluster", "/issues", "/snapshots", "/telemetry?details_level=3"],
            *[f"{C}/aliases", f"{C}/cluster", f"{C}/optimizations", f"{C}/shards"],
            *[f"{V}/search?like=0003", f"{V}/describe?diagram=0003"],
        ]
    ),
    ("DELETE", C, None),
]


@pytest.fixture(scope="module")
def description(akin):
    return akin.get("/openapi.json")


@pytest.mark.heavy
def test_it_is_valid_openapi(description):
    validate(description)


def test_it_agrees_with_the_router(akin, description):
    listing = subprocess.check_output([BUILD / "akin", "routes"], text=True)
    routed = {
        (method, path): (access == "public", set(parameters.split()))
        for method, path, access, parameters in (line.split("\t") for line in listing.splitlines())
    }
    shared = description["components"]["parameters"]
    described = {}
    for path, methods in description["paths"].items():
        for method, operation in methods.items():
            parameters = [shared[p["$ref"].split("/")[-1]] for p in operation.get("parameters", [])]
            own = {p["name"] for p in parameters if p["in"] == "query"} - {
                "backend",
                "categories",
                "wait",
            }
            described[method.upper(), path] = (operation.get("security") == [], own)
    assert described == routed
    assert description["info"]["version"] == akin.get("/")["akin_version"]


def operation_for(description, method, url):
    matches = [
        path
        for path, methods in description["paths"].items()
        if method.lower() in methods
        and re.fullmatch(re.sub(r"\{\w+\}", "[^/]+", path), url.split("?")[0])
    ]
    return description["paths"][min(matches, key=lambda path: path.count("{"))][method.lower()]


def take_tour(akin, description, tour):
    def check(value, part):
        schema = part["content"]["application/json"]["schema"]
        jsonschema.Draft202012Validator(
            schema | {"components": description["components"]}
        ).validate(value)

    for method, url, body in tour:
        operation = operation_for(description, method, url)
        if body:
            check(body, operation["requestBody"])
        reply = akin.send(method, url, body)
        assert reply.status_code == 200, reply.text
        check(reply.json(), operation["responses"]["200"])
    check(akin.send("GET", C).json(), description["components"]["responses"]["Failure"])


def test_requests_and_replies_fit_their_schemas(akin, description):
    take_tour(akin, description, TOUR)


@pytest.mark.concurrent
def test_so_do_those_of_a_cluster(start_cluster, description):
    tour = [*TOUR, ("DELETE", "/cluster/nodes/absent", None)]
    take_tour(start_cluster(shards=2, copies=1), description, tour)
