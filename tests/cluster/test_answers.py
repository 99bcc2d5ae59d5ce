"""Each request goes to one daemon and to a cluster, and the replies must be the same.

Vectors are small integers, so that most scores are tied. `./dev test --shards 3 tests/http` runs
the other tests against a cluster too.
"""

import contextlib

import numpy as np
import pytest

from tests.support.cluster import Cluster
from tests.support.daemon import Daemon
from tests.support.indexes import by_index, scanned_queries, search, train
from tests.support.segments import BALLAST_BYTES, usage
from tests.support.wire import eventually

C = "/collections/c"
DENSE = ["Cosine", "Dot", "Euclid", "Manhattan"]
LAYOUT = {
    "vectors": {
        **{name: {"size": 4, "distance": name} for name in [*DENSE, "Leaf"]},
        "bag": {"size": 4, "distance": "Leaf"},
        "half": {"size": 4, "distance": "Dot", "datatype": "float16"},
        "many": {"size": 4, "distance": "Dot", "multivector_config": {"comparator": "max_sim"}},
    },
    "sparse_vectors": {"words": {"modifier": "idf"}},
}
Q, QUERIES = [1, 2, 0, 1], [[1, 2, 0, 1], [0, 0, 1, 2], [2, 2, 2, 2]]
WORDS = {"indices": [0, 3, 5], "values": [1, 2, 1]}
FILTERS = [
    None,
    {"must": [{"key": "n", "range": {"lt": 300}}, {"key": "tag", "match": {"any": ["t1", "t2"]}}]},
    {"must": [{"has_id": [7]}]},
    {"must": [{"key": "n", "range": {"lt": 0}}]},
]


def assert_same(found, expected, tolerance):
    if isinstance(expected, dict):
        assert list(found) == list(expected)
        assert_same(list(found.values()), list(expected.values()), tolerance)
    elif isinstance(expected, list):
        for item, value in zip(found, expected, strict=True):
            assert_same(item, value, tolerance)
    elif isinstance(expected, float):
        assert found == pytest.approx(expected, rel=tolerance, abs=tolerance)
    else:
        assert found == expected


class Both:
    def __init__(self, single, cluster):
        self.single, self.cluster = single, cluster

    def call(self, method, path, body=None, tolerance=0):
        expected = self.single.call(method, path, body)
        assert_same(self.cluster.call(method, path, body), expected, tolerance)
        return expected

    def post(self, path, body, tolerance=0):
        return self.call("POST", path, body, tolerance)


def make_point(random, n):
    """Some have an id that is a UUID, and some lack a vector."""
    vector = {name: random.integers(0, 3, 4) for name in LAYOUT["vectors"]}
    vector["Cosine"][0] += 1
    vector["many"] = random.integers(0, 3, (1 + n % 3, 4))
    vector["words"] = {"indices": random.choice(8, 3, replace=False), "values": [1, 1, 2]}
    if n % 11 == 10:
        del vector[DENSE[n % 4]]
    point = f"00000000-0000-4000-8000-{n:012}" if n % 13 == 12 else n
    return {"id": point, "vector": vector, "payload": {"n": n, "tag": f"t{n % 5}"}}


def seal(both):
    daemons = [both.single, *both.cluster.nodes]
    before = [usage(akin, C)["segments"] for akin in daemons]
    ballast = {"id": 10**9, "vector": {}, "payload": {"x": "x" * BALLAST_BYTES}}
    both.call("PUT", f"{C}/points", {"points": [ballast]})
    both.post(f"{C}/points/delete", {"points": [10**9]})
    for akin, count in zip(daemons, before, strict=True):
        eventually(lambda akin=akin, count=count: usage(akin, C)["segments"] > count)


@pytest.fixture(scope="module")
def both(nats, tmp_path_factory):
    folder = tmp_path_factory.mktemp("both")
    random = np.random.default_rng(0)
    with (
        Daemon(folder / "single", ["--backend", "cpu"]) as single,
        Cluster(folder, nats, shards=3, copies=1) as cluster,
    ):
        both = Both(single, cluster)
        both.call("PUT", C, LAYOUT)
        for first, count in [(0, 500), (400, 200), (550, 80)]:
            points = [make_point(random, int(n)) for n in first + random.permutation(count)]
            both.call("PUT", f"{C}/points", {"points": points})
            both.post(f"{C}/points/delete", {"points": list(range(first + 20, first + 70, 3))})
            moved = [{"id": n, "vector": {"Dot": random.integers(0, 3, 4)}} for n in (0, 3, 9)]
            both.call("PUT", f"{C}/points/vectors", {"points": moved})
            both.post(f"{C}/points/payload", {"filter": FILTERS[1], "payload": {"seen": first}})
            if count > 100:
                seal(both)
        yield both


@pytest.mark.concurrent
@pytest.mark.parametrize("using", [*DENSE, "Leaf", "half"])
def test_nearest_points_and_their_ties(both, using):
    for wanted in FILTERS:
        options = {"using": using, "filter": wanted}
        for more in [
            {"limit": 1},
            {"limit": 40, "offset": 7},
            {"limit": 999, "score_threshold": 1},
        ]:
            both.post(f"{C}/points/query", {"query": Q, "with_vector": True, **options, **more})
        both.post(f"{C}/points/query", {"query": 5, **options})
        both.post(f"{C}/points/query/matrix", {"queries": QUERIES, "limit": 25, **options})
        both.post(f"{C}/points/scores", {"queries": QUERIES, **options})
    both.post(f"{C}/points/neighbors", {"using": using, "limit": 3})


def test_the_data_has_ties_that_span_shards(both):
    hits = both.post(f"{C}/points/query", {"query": Q, "using": "Dot", "limit": 40})["points"]
    assert len({hit["score"] for hit in hits}) < 5
    assert [hit["id"] for hit in hits] != sorted((hit["id"] for hit in hits), key=str)


NEAR = {"query": Q, "using": "Dot", "limit": 60}
TREES = {
    "sparse": {"query": WORDS, "using": "words"},
    "multivector": {"query": QUERIES, "using": "many"},
    "rescored": {"prefetch": NEAR, "query": Q, "using": "Euclid"},
    "fused": {"prefetch": [NEAR, {"query": WORDS, "using": "words"}], "query": {"fusion": "rrf"}},
    "formula": {"prefetch": NEAR, "query": {"formula": {"mult": ["$score", "n"]}}},
    "diverse": {"query": {"nearest": Q, "mmr": {"diversity": 0.5}}, "using": "Dot"},
    "ordered": {"query": {"order_by": "n"}},
    "discovered": {
        "query": {"discover": {"target": 1, "context": [{"positive": 2, "negative": 4}]}},
        "using": "Dot",
    },
    **{
        way: {
            "query": {"recommend": {"positive": [1, Q], "negative": [2], "strategy": way}},
            "using": "Dot",
        }
        for way in ["average_vector", "best_score", "sum_scores"]
    },
}


@pytest.mark.parametrize("kind", TREES)
def test_query_trees(both, kind):
    for wanted in FILTERS[:2]:
        body = TREES[kind] | {"filter": wanted, "limit": 30, "with_payload": True}
        assert both.post(f"{C}/points/query", body)["points"]


def test_groups_and_payload_reads(both):
    both.post(f"{C}/points/query/groups", NEAR | {"group_by": "tag", "group_size": 4})
    both.post(f"{C}/points/scroll", {"limit": 999, "with_vector": True})
    both.post(f"{C}/points", {"ids": [3, 20, 599], "with_vector": True})
    both.post(f"{C}/points/count", {"filter": {"must": [{"has_vector": "Euclid"}]}})
    both.post(f"{C}/facet", {"key": "tag"})


@pytest.mark.parametrize(
    "proximity",
    [
        {"proximity": "leaf_size"},
        {"proximity": "gap", "in_bag": "bag"},
        {"tree_weights": [1, 2, 3, 4]},
    ],
)
def test_leaf_weights_count_every_shard(both, proximity):
    body = {"queries": QUERIES, "using": "Leaf", "params": proximity}
    both.post(f"{C}/points/query/matrix", body | {"limit": 25})
    both.post(f"{C}/points/scores", body)
    both.post(f"{C}/points/classes", body | {"key": "tag", "limit": 9}, 1e-6)


@pytest.mark.concurrent
@pytest.mark.parametrize("wanted", FILTERS[:3])
def test_sums_differ_only_in_rounding(both, wanted):
    body = {"queries": QUERIES, "filter": wanted}
    both.post(f"{C}/points/classes", body | {"using": "Cosine", "key": "tag"}, 1e-6)
    both.post(f"{C}/points/mean", body | {"using": "Leaf", "key": "n"}, 1e-6)
    both.post(f"{C}/density", body | {"using": "Euclid", "bandwidth": 0.7}, 1e-6)


def test_outliers_and_clusters(both):
    both.post(f"{C}/points/outliers", {"using": "Leaf", "key": "tag"}, 1e-6)
    both.post(f"{C}/kmeans", {"using": "Euclid", "k": 3}, 1e-6)


def test_errors_are_the_same_and_change_nothing(both):
    half_good = [make_point(np.random.default_rng(1), 700), {"id": 701, "vector": {"Dot": [1]}}]
    for code, *request in [
        (400, "PUT", f"{C}/points", {"points": half_good}),
        (404, "POST", f"{C}/points/payload", {"points": [1, 9999], "payload": {"a": 1}}),
        (404, "POST", f"{C}/points/query", {"query": 9999, "using": "Dot"}),
        (409, "PUT", C, LAYOUT),
    ]:
        assert both.cluster.refused(code, *request) == both.single.refused(code, *request)
    both.post(f"{C}/points/scroll", {"limit": 999})


def test_imports_voicings_and_decoders(both):
    rows = np.float32(np.random.default_rng(2).integers(0, 3, (30000, 16)))
    both.call("PUT", "/collections/rows", {"vectors": {"size": 16, "distance": "Euclid"}})
    both.post("/collections/rows/points/import", rows)
    both.post("/collections/rows/points/import", rows[:10])
    both.post("/collections/rows/points/query/matrix", {"queries": rows[:5], "limit": 50})

    both.call("PUT", "/voicings/uke", {"instrument": "ukulele"})
    both.post("/voicings/uke/search", {"q": "easy Cmaj7"})
    both.call("GET", "/voicings/uke/search?like=0003")

    spikes = {"marks": [[80, 95], [70, 60]], "spike_times": [0.5, 1.5]}
    track = {"position": [[0.5], [2.5], [4.5]], "position_time": [0, 1, 2]}
    fit = {"position_bin_centers": [[1], [3]], "position_std": 6}
    both.call("PUT", "/decoders/d", track | fit | {"electrodes": [spikes | {"mark_std": 24}]})
    both.post("/decoders/d/likelihood", {"time_bin_edges": [0, 1, 2], "electrodes": [spikes]})


@pytest.mark.parametrize("kind", ["ivf_flat", "ivf_pq", "graph"])
def test_an_index_answers_on_every_shard(both, kind):
    random = np.random.default_rng(3)
    rows = np.float32(
        random.normal(size=(20, 16)).repeat(750, 0) + random.normal(size=(15000, 16)) / 3
    )
    path = both.cluster.load(kind, rows, "Euclid")
    assert train(both.cluster, path, type=kind)["state"] == "ready"
    assert both.cluster.get(path)["indexed_vectors_count"] == len(rows)
    exact = search(both.cluster, path, rows[::300], exact=True)
    with contextlib.ExitStack() as watching:
        for node in both.cluster.nodes:
            assert scanned_queries(node) > 0
            watching.enter_context(by_index(node))
        for node in both.cluster.nodes:
            pairs = zip(search(node, path, rows[::300]), exact, strict=True)
            assert np.mean([len(set(a) & set(b)) / 10 for a, b in pairs]) > 0.9
