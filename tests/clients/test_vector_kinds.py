"""Sparse vectors and multivectors against the client's in-memory mode, through random edits, seals,
merges, restarts, a snapshot, and vectors that are removed and added."""

import numpy as np
import pytest

from tests.support.segments import BALLAST_BYTES, usage
from tests.support.wire import eventually

pytestmark = [pytest.mark.heavy, pytest.mark.filterwarnings("ignore:.*[lL]ocal (Qdrant|mode)")]

PATH = "/collections/c"
SIZE, POINTS = 3, 80
TERMS = [*range(30), 2**31, 2**32 - 1]
MULTI = ["Cosine", "Dot", "Euclid"]  # Manhattan scores tie too often to compare ids
NAMES = ["dense", "plain", "idf", *MULTI]


class Trial:
    def __init__(self, akin, seed):
        from qdrant_client import QdrantClient, models

        self.akin, self.models, self.random = akin, models, np.random.default_rng(seed)
        self.reference = QdrantClient(":memory:")
        self.names = list(NAMES)
        self.connect()
        max_sim = models.MultiVectorConfig(comparator="max_sim")
        dense = {
            name: models.VectorParams(size=SIZE, distance=name, multivector_config=max_sim)
            for name in MULTI
        }
        dense["dense"] = models.VectorParams(size=SIZE, distance="Dot")
        sparse = {"plain": {}, "idf": {"modifier": "idf"}}
        sparse = {name: models.SparseVectorParams(**params) for name, params in sparse.items()}
        self.both("create_collection", dense, sparse)

    def connect(self):
        from qdrant_client import QdrantClient

        self.client = QdrantClient(url=self.akin.url, check_compatibility=False, trust_env=False)

    def both(self, method, *arguments, **options):
        clients = (self.client, self.reference)
        return [getattr(client, method)("c", *arguments, **options) for client in clients]

    def vector(self, name):
        if name == "dense":
            return self.random.normal(size=SIZE).tolist()
        if name in MULTI:
            return self.random.normal(size=(self.random.integers(1, 5), SIZE)).tolist()
        # The in-memory mode counts an empty vector as a document, which Qdrant does not.
        count = self.random.integers(1 if name == "idf" else 0, 7)
        indices = self.random.choice(TERMS, count, replace=False).tolist()
        return self.models.SparseVector(indices=indices, values=self.random.normal(size=count))

    def some(self, among, most):
        return self.random.permutation(among)[: self.random.integers(1, most + 1)].tolist()

    def vectors(self):
        return {name: self.vector(name) for name in self.some(self.names, len(self.names))}

    def upsert(self, most):
        points = [
            self.models.PointStruct(id=n, vector=self.vectors(), payload={"n": n})
            for n in self.some(POINTS, most)
        ]
        self.both("upsert", points)

    def edit(self):
        self.upsert(20)
        for _ in range(3):
            self.upsert(2)
        live = [point.id for point in self.reference.scroll("c", limit=POINTS)[0]]
        changed = [
            self.models.PointVectors(id=n, vector=self.vectors()) for n in self.some(live, 8)
        ]
        self.both("update_vectors", changed)
        self.both("set_payload", {"edited": True}, self.some(live, 8))
        self.both("delete_vectors", self.some(self.names, 2), self.some(live, 5))
        self.both("delete", self.some(live, 5))

    def add_ballast(self, n):
        point = {"id": n, "vector": {}, "payload": {"ballast": "x" * BALLAST_BYTES}}
        self.akin.put(f"{PATH}/points", {"points": [point]})

    def seal(self):
        before = usage(self.akin, PATH)["segments"]
        self.add_ballast(10**6)
        self.akin.post(f"{PATH}/points/delete", {"points": [10**6]})
        eventually(lambda: usage(self.akin, PATH)["segments"] > before)

    def merge(self):
        self.add_ballast(10**7)
        self.seal()
        before = usage(self.akin, PATH)["segments"]
        self.akin.post(f"{PATH}/points/delete", {"points": [10**7]})
        eventually(lambda: usage(self.akin, PATH)["segments"] < before)

    def restart(self):
        self.akin.kill()
        self.akin.start()
        self.connect()

    def restore(self):
        name = self.akin.post(f"{PATH}/snapshots")["name"]
        contents = self.akin.send("GET", f"{PATH}/snapshots/{name}").content
        self.akin.delete(PATH)
        self.akin.post(f"{PATH}/snapshots/upload", contents)

    def replace_vectors(self):
        """A new vector of the same name must not find the old one's rows."""
        for name in ["dense", "idf", "Dot"]:
            self.both("delete_vector_name", name)
        max_sim = {"multivector_config": {"comparator": "max_sim"}}
        dense = self.models.DenseVectorNameConfig(dense={"size": SIZE, "distance": "Dot"})
        multi = self.models.DenseVectorNameConfig(dense=dense.dense.model_dump() | max_sim)
        sparse = self.models.SparseVectorNameConfig(sparse={"modifier": "idf"})
        for name, config in [("idf", sparse), ("Dot", multi), ("dense", dense)]:
            self.both("create_vector_name", name, config)
        self.compare_points()
        self.upsert(POINTS)

    def compare_points(self):
        ours, theirs = (page for page, _ in self.both("scroll", limit=POINTS, with_vectors=True))
        assert [(p.id, p.payload) for p in ours] == [(p.id, p.payload) for p in theirs]
        for found, expected in zip(ours, theirs, strict=True):
            assert found.vector.keys() == expected.vector.keys()
            for name, vector in expected.vector.items():
                given = found.vector[name]
                if isinstance(vector, self.models.SparseVector):
                    assert given.indices == vector.indices
                    given, vector = given.values, vector.values
                np.testing.assert_allclose(given, vector, rtol=1e-5, atol=1e-6)

    def compare_query(self, name, query, **options):
        replies = self.both("query_points", query, using=name, **options)
        ours, theirs = (reply.points for reply in replies)
        assert [p.id for p in ours] == [p.id for p in theirs], (name, query, options)
        expected = pytest.approx([p.score for p in theirs], rel=1e-4, abs=1e-5)
        assert [p.score for p in ours] == expected
        return len(ours)

    def compare(self):
        self.compare_points()
        low = self.models.Filter(must={"key": "n", "range": {"lt": POINTS / 2}})
        for name in self.names:
            found = self.compare_query(name, self.vector(name), limit=POINTS)
            found += self.compare_query(name, self.vector(name), limit=4, query_filter=low)
            having = self.models.Filter(must={"has_vector": name})
            for point in self.reference.scroll("c", having, limit=1)[0]:
                found += self.compare_query(name, point.id, limit=5, offset=1)
            assert found > 0
        among_low = self.models.SearchParams(idf={"corpus": low})
        self.compare_query("idf", self.vector("idf"), search_params=among_low)


def test_random_edits(start_akin):
    trial = Trial(start_akin("--backend", "cpu"), seed=1)
    trial.upsert(POINTS)
    steps = [trial.seal, trial.replace_vectors, trial.restart, trial.merge, trial.restore]
    for step in steps:
        trial.edit()
        trial.compare()
        step()
        trial.compare()
