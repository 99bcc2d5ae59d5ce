"""Seeded random query trees, on akin and in the in-memory mode of Qdrant's client."""

import random
import uuid

import numpy as np
import pytest

pytestmark = [pytest.mark.heavy, pytest.mark.filterwarnings("ignore:.*local Qdrant")]

POINTS, SIZE = 60, 5
DENSE = {"cosine": "Cosine", "dot": "Dot", "euclid": "Euclid", "manhattan": "Manhattan"}
MULTI = {"tokens": "Cosine", "patches": "Euclid"}
SPARSE = {"terms": None, "rare": "idf"}
WORDS = ["red", "green", "blue", "cat", "dog", "bird", "runs", "sits", "flies", "the", "a", "of"]
SCHEMA = {"rank": "integer", "price": "float", "day": "datetime", "tags": "keyword", "new": "bool"}


def close(value):
    return pytest.approx(value, rel=2e-4, abs=2e-5)


class Maker:
    """Random points, and requests about them."""

    def __init__(self, seed):
        self.random = random.Random(seed)
        self.pick, self.between = self.random.choice, self.random.randint
        self.ids = [
            n if n % 7 else str(uuid.UUID(int=self.random.getrandbits(128))) for n in range(POINTS)
        ]
        self.whole = self.ids[::3]  # these have every vector
        self.names = [*DENSE, *MULTI, *SPARSE]

    def chance(self, share):
        return self.random.random() < share

    def several(self, make, least, most):
        return [make() for _ in range(self.between(least, most))]

    def text(self, most):
        return " ".join(self.several(lambda: self.pick(WORDS), 1, most))

    def vector(self, name):
        if name in MULTI:
            return self.several(lambda: self.vector("dot"), 1, 3)
        if name in SPARSE:  # all share one index, since those with nothing in common would tie
            indices = [*self.random.sample(range(12), self.between(1, 5)), 12]
            return {"indices": indices, "values": [self.random.gauss(0, 1) for _ in indices]}
        return [self.random.gauss(0, 1) for _ in range(SIZE)]

    def place(self):
        return {"lat": self.random.uniform(-80, 80), "lon": self.random.uniform(-170, 170)}

    def point(self, id):
        payload = {
            "rank": self.between(-(10**9), 10**9),
            "price": self.random.uniform(1, 9),
            "day": f"{self.between(2010, 2029)}-03-14T04:15:30.{self.between(0, 999999):06}Z",
            "tags": self.several(lambda: self.pick("abcdefgh"), 0, 3),
            "about": self.pick([self.text(20), [self.text(5), self.text(5)]]),
            "new": self.chance(0.3),
            "place": self.place(),
            "source": {"page": self.between(0, 30)},
        }
        return {
            "id": id,
            "vector": {
                name: self.vector(name)
                for name in self.names
                if id in self.whole or self.chance(0.9)
            },
            "payload": {key: value for key, value in payload.items() if self.chance(0.9)},
        }

    def condition(self):
        return self.pick(
            [
                {"key": "price", "range": {"gt": self.random.uniform(1, 4)}},
                {"key": "tags", "match": {"any": self.random.sample("abcdefgh", 5)}},
                {"must_not": [{"has_id": self.random.sample(self.ids, 20)}]},
                {"must_not": [{"key": "new", "match": {"value": True}}]},
            ]
        )

    def filter(self):
        return {"must": [self.condition()]} if self.chance(0.4) else None

    def expression(self, inputs, depth=2):
        def inner():
            return self.expression(inputs, depth - 1)

        def positive():
            return {"sum": [1.5, {"abs": inner()}]}

        def decay(x, target, scale):
            shape = {"x": x, "target": target, "scale": scale, "midpoint": self.pick([None, 0.25])}
            return {self.pick(["lin_decay", "exp_decay", "gauss_decay"]): shape}

        leaves = [
            lambda: self.pick([0.5, -2.0, "price", "source.page", "$score"]),
            lambda: f"$score[{self.between(0, inputs)}]",
            self.condition,
            lambda: decay({"geo_distance": {"origin": self.place(), "to": "place"}}, None, 8e6),
            lambda: decay({"datetime_key": "day"}, {"datetime": "2020-02-29 12:00:00"}, 2e8),
        ]
        branches = [
            lambda: {self.pick(["sum", "mult", "max", "min"]): self.several(inner, 1, 3)},
            lambda: {self.pick(["neg", "abs"]): inner()},
            lambda: {self.pick(["sqrt", "ln", "log10", "acosh"]): positive()},
            lambda: {"exp": {"neg": positive()}},
            lambda: {"pow": {"base": positive(), "exponent": self.pick([0.5, -1.5])}},
            lambda: {"div": {"left": inner(), "right": self.condition(), "by_zero_default": 7.0}},
            lambda: decay(inner(), inner(), 3.0),
        ]
        return self.pick(branches if depth else leaves)()

    def formula(self, inputs):
        defaults = {"price": 2.5, "source.page": 0, "day": "2001-01-01", "place": self.place()}
        return {
            "formula": {"sum": [self.expression(inputs), {"mult": [1e-9, "rank"]}, "$score"]},
            "defaults": defaults | {"rank": 0, "$score[1]": -1.5, "$score": self.random.random()},
        }

    def fusion(self, inputs):
        weights = [self.random.uniform(0.5, 3) for _ in range(inputs)]
        return self.pick(
            [
                {"fusion": "rrf"},
                {"fusion": "dbsf"},
                {"rrf": {"k": self.pick([1, 60])}},
                {"rrf": {"weights": weights}},
                {"dbsf": {"weights": weights}},
            ]
        )

    def vector_query(self, name, may_tie):
        def example():
            return self.pick(self.whole) if self.chance(0.4) else self.vector(name)

        def pairs():
            return self.several(lambda: {"positive": example(), "negative": example()}, 1, 3)

        def recommend():
            strategy = self.pick([None, "average_vector", "best_score", "sum_scores"])
            positive = self.several(example, 0 if "score" in (strategy or "") else 1, 3)
            negative = self.several(lambda: self.vector(name), 0 if positive else 1, 2)
            return {"recommend": {"positive": positive, "negative": negative, "strategy": strategy}}

        def feedback():
            items = self.several(
                lambda: {"example": example(), "score": self.random.random()}, 1, 4
            )
            strategy = {"naive": {"a": 0.7, "b": self.pick([0.0, 1.5]), "c": 0.4}}
            asked = {"target": example(), "feedback": items, "strategy": strategy}
            return {"relevance_feedback": asked}

        kinds = [
            lambda: {"nearest": example()},
            recommend,
            feedback,
            lambda: {"discover": {"target": example(), "context": pairs()}},
        ]
        return self.pick(kinds + [lambda: {"context": pairs()}] * may_tie)()

    def order(self):
        key, start = self.pick(
            [("rank", -(10**8)), ("price", 4.5), ("day", "2019-06-01T00:00:00Z")]
        )
        direction = self.pick([None, "asc", "desc"])
        return {"key": key, "direction": direction, "start_from": self.pick([None, start])}

    def node(self, depth, is_root=False):
        prefetch = self.several(lambda: self.node(depth - 1), 0, 3) if depth else []
        node = {"prefetch": prefetch or None, "filter": self.filter(), "limit": self.between(3, 30)}
        if prefetch and self.chance(0.6):
            return node | {"query": self.pick([self.fusion, self.formula])(len(prefetch))}
        if self.chance(0.1):
            return node | {"query": {"order_by": self.order()}}
        name = self.pick(self.names)
        query = self.vector_query(name, may_tie=is_root)
        if "nearest" in query and self.chance(0.3):
            query["mmr"] = {"diversity": self.random.random(), "candidates_limit": 25}
        return node | {"query": query, "using": name}


@pytest.fixture(scope="module")
def models():
    from qdrant_client import models

    return models


@pytest.fixture
def make(clients, models, request):
    """Fills the collections "c" and "pages" of both clients."""
    make = Maker(request.node.name)
    dense = {name: {"size": SIZE, "distance": distance} for name, distance in DENSE.items()}
    for name, distance in MULTI.items():
        dense[name] = {"size": SIZE, "distance": distance}
        dense[name]["multivector_config"] = {"comparator": "max_sim"}
    vectors = {name: models.VectorParams(**params) for name, params in dense.items()}
    sparse = {name: models.SparseVectorParams(modifier=how) for name, how in SPARSE.items()}
    points = [make.point(id) for id in make.ids]
    pages = [{"id": n, "vector": make.vector("dot"), "payload": {"n": n}} for n in range(20)]
    for client in clients:
        client.create_collection("c", vectors, sparse)
        client.create_payload_index("c", "about", models.TextIndexParams(type="text", scoring=True))
        client.upsert("c", [models.PointStruct(**point) for point in points])
        client.create_collection("pages", models.VectorParams(**dense["dot"]))
        client.upsert("pages", [models.PointStruct(**page) for page in pages])
    for key, schema in SCHEMA.items():
        clients[0].create_payload_index("c", key, schema)
    return make


def ask(client, models, *requests):
    answers = client.query_batch_points("c", [models.QueryRequest(**body) for body in requests])
    return [answer.points for answer in answers]


def assert_same_hits(ours, reference, context):
    assert [hit.score for hit in ours] == close([hit.score for hit in reference]), context
    assert [hit.id for hit in ours] == [hit.id for hit in reference], context
    if all(hit.score == 1 for hit in reference):  # Qdrant lets order values leak into a fusion
        assert [hit.order_value for hit in ours] == [hit.order_value for hit in reference], context


def test_query_trees(clients, models, make):
    remote, local = clients
    requests = [
        make.node(make.pick([0, 1, 1, 2]), is_root=True) | {"offset": make.pick([0, 0, 4])}
        for _ in range(70)
    ]
    found = 0
    for body, ours in zip(requests, ask(remote, models, *requests), strict=True):
        (whole,) = ask(local, models, body | {"offset": 0, "limit": POINTS})
        page = whole[body["offset"] :][: body["limit"]]
        if "context" in body["query"]:  # its best points tie
            scores = {hit.id: hit.score for hit in whole}
            assert [hit.score for hit in ours] == close([hit.score for hit in page]), body
            assert [hit.score for hit in ours] == close([scores[hit.id] for hit in ours]), body
        else:
            assert_same_hits(ours, page, body)
        found += len(ours)
        if len(page) > 2 and abs(page[1].score - page[2].score) > 0.01 and make.chance(0.5):
            cut = body | {"score_threshold": (page[1].score + page[2].score) / 2}
            assert_same_hits(*(ask(client, models, cut)[0] for client in clients), cut)
    assert found > 400


def assert_same_scores(clients, models, body):
    """For points that may tie."""
    ours, reference = (ask(client, models, body | {"limit": POINTS})[0] for client in clients)
    assert [hit.score for hit in ours] == close([hit.score for hit in reference]), body
    assert {hit.id: hit.score for hit in ours} == close({hit.id: hit.score for hit in reference})
    assert ours


def test_sparse_examples_that_most_points_do_not_meet(clients, models, make):
    make.vector = lambda _: {"indices": [make.between(0, 11)], "values": [make.random.gauss(0, 1)]}
    for name in [*SPARSE] * 15:
        body = {"query": make.vector_query(name, may_tie=True), "using": name}
        assert_same_scores(clients, models, body | {"prefetch": make.pick([None, {"limit": 40}])})


def test_text_queries(clients, models, make):
    for _ in range(30):
        bm25 = {"k": make.pick([None, 0.3, 2]), "b": make.pick([None, 0, 1])}
        text = make.pick([make.text(4), {"query": make.text(4), "scoring": {"bm25": bm25}}])
        body = {"query": {"text": text}, "using": "about", "filter": make.filter()}
        assert_same_scores(clients, models, body | {"prefetch": make.pick([None, {"limit": 40}])})


def test_prefetch_scores(clients, models, make):
    def scores(results):
        return [
            hit and (hit.score and round(hit.score, 2), scores(hit.prefetch))
            for hit in results or []
        ]

    for _ in range(10):
        body = {
            "prefetch": [make.node(1), make.node(0), {"limit": 20}],
            "query": {"fusion": "rrf"},
            "with_prefetch_scores": True,
        }
        ours, reference = (scores(ask(client, models, body)[0]) for client in clients)
        assert ours == reference and all(len(inputs) == 3 for _, inputs in ours)


def test_vectors_from_another_collection(clients, models, make):
    elsewhere = {"lookup_from": {"collection": "pages", "vector": ""}, "limit": POINTS}
    same = {"lookup_from": {"collection": "c", "vector": "dot"}, "limit": POINTS}
    for name in DENSE:
        for body in [
            elsewhere | {"query": {"nearest": 3}},
            elsewhere | {"query": {"recommend": {"positive": [3, 6], "negative": [9]}}},
            same | {"query": {"nearest": 3}},
            same
            | {"query": {"discover": {"target": 3, "context": {"positive": 6, "negative": 9}}}},
        ]:
            ours, reference = (ask(c, models, body | {"using": name})[0] for c in clients)
            assert_same_hits(ours, reference, body)


def test_groups(clients, models, make):
    for _ in range(40):
        name = make.pick(make.names)
        body = {"query": make.vector_query(name, may_tie=False), "using": name}
        if make.chance(0.2):
            body = {"query": make.pick([{"order_by": make.order()}, None])}
        elif make.chance(0.3):
            body["prefetch"] = {"query": make.vector("dot"), "using": "dot", "limit": POINTS}
        request = models.QueryRequest(**body, filter=make.filter())
        options = {
            "group_by": make.pick(["tags", "source.page"]),
            "limit": make.pick([1, 4, 50]),
            "group_size": make.pick([1, 3, 20]),
        }
        if options["group_by"] == "source.page":
            options["with_lookup"] = "pages"
        ours, reference = (
            client.query_points_groups(
                "c",
                query=request.query,
                using=request.using,
                prefetch=request.prefetch,
                query_filter=request.filter,
                **options,
            ).groups
            for client in clients
        )
        assert [group.id for group in ours] == [group.id for group in reference], (body, options)
        for own, other in zip(ours, reference, strict=True):
            assert_same_hits(own.hits, other.hits, (body, options))
            assert [hit.payload for hit in own.hits] == [hit.payload for hit in other.hits]
            assert own.lookup == other.lookup


def test_scrolling_by_value_and_facets(clients, models, make):
    for _ in range(30):
        wanted = models.QueryRequest(filter=make.filter()).filter
        order, limit = models.OrderBy(**make.order()), make.pick([1, 7, 200])
        ours, reference = (c.scroll("c", wanted, limit, order_by=order) for c in clients)
        assert ours == reference and ours[0]
        key = make.pick(["tags", "new", "rank", "source.page"])
        ours, reference = (c.facet("c", key, wanted, limit) for c in clients)
        assert ours == reference and ours.hits


def test_distance_matrices(clients, models, make):
    for name in make.names:
        wanted = models.Filter(must=[make.condition(), {"has_id": make.ids[:30]}])
        options = {"query_filter": wanted, "sample": POINTS, "limit": 2, "using": name}
        ours, reference = (c.search_matrix_offsets("c", **options) for c in clients)
        assert np.allclose(ours.scores, reference.scores, rtol=2e-4, atol=2e-5)
        assert ours.model_dump(exclude={"scores"}) == reference.model_dump(exclude={"scores"})
        pairs = clients[0].search_matrix_pairs("c", **options).pairs
        assert [(pair.a, pair.b, pair.score) for pair in pairs] == [
            (ours.ids[row], ours.ids[column], score)
            for row, column, score in zip(
                ours.offsets_row, ours.offsets_col, ours.scores, strict=True
            )
        ]
