import copy
import uuid

import numpy as np
import pytest

from tests.support.filters import INTEGERS, Generator

pytestmark = [pytest.mark.heavy, pytest.mark.filterwarnings("ignore:.*local Qdrant")]

SIZE = 6
PATHS = ["plain", "née", "née.inner", "née.other.deep", "items[]", "items[].v", "mixed"]


@pytest.fixture
def models():
    from qdrant_client import models

    return models


def rounded(value):
    """Lets numbers differ by float32 rounding, and leaves out the versions."""
    if isinstance(value, dict):
        return {key: rounded(item) for key, item in value.items() if key != "version"}
    if isinstance(value, list):
        return [rounded(item) for item in value]
    return pytest.approx(value, rel=1e-5, abs=1e-5) if isinstance(value, float) else value


def plain(value):
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, dict):
        return {key: plain(item) for key, item in value.items() if key != "version"}
    return plain(value.model_dump()) if hasattr(value, "model_dump") else value


class Pair:
    """Makes each call on both clients."""

    def __init__(self, clients):
        self.clients = clients

    def write(self, method, *arguments, **options):
        return [
            getattr(client, method)("c", *copy.deepcopy(arguments), **copy.deepcopy(options))
            for client in self.clients
        ]

    def read(self, method, *arguments, **options):
        ours, reference = map(plain, self.write(method, *arguments, **options))
        assert ours == rounded(reference), (method, arguments, options)
        return ours

    def compare_everything(self):
        return self.read("scroll", limit=1000, with_vectors=True)[0]


def fill(clients, models, make, distance, count):
    pair, numbers = Pair(clients), np.random.default_rng(count)
    pair.write(
        "create_collection", {n: models.VectorParams(size=SIZE, distance=distance) for n in "ab"}
    )
    points = [
        models.PointStruct(
            id=id if id % 10 else str(uuid.UUID(int=make.random.getrandbits(128))),
            vector={n: numbers.normal(size=SIZE).tolist() for n in make.pick(["a", "ab", "ab"])},
            payload=make.payload(),
        )
        for id in range(count)
    ]
    pair.write("upload_points", points, wait=True)
    return pair, numbers


@pytest.mark.parametrize("distance", ["Cosine", "Dot", "Euclid", "Manhattan"])
def test_queries(clients, models, distance):
    make = Generator(1, INTEGERS)
    pair, numbers = fill(clients, models, make, distance, 80)
    for _ in range(8):
        vector = numbers.normal(size=SIZE).tolist()
        options = {
            "using": "a",
            "offset": make.pick([0, 3]),
            "with_vectors": make.pick([True, ["b"]]),
        }
        hits = pair.read("query_points", vector, **options)["points"]
        between = (hits[4]["score"] + hits[5]["score"]) / 2
        pair.read("query_points", vector, score_threshold=between, **options)
        pair.read("query_points", hits[0]["id"], with_payload=["plain", "items[].v"], **options)
        mmr = models.Mmr(diversity=make.pick([None, 0.2, 0.9]), candidates_limit=30)
        pair.read("query_points", models.NearestQuery(nearest=vector, mmr=mmr), **options)
        requests = [models.QueryRequest(query=vector, using=name, limit=3) for name in "abba"]
        pair.read("query_batch_points", [*requests, models.QueryRequest(offset=2)])


def test_filters(clients, models):
    make = Generator(2, INTEGERS)
    pair, _ = fill(clients, models, make, "Dot", 60)
    for _ in range(150):
        wanted = models.Filter(**make.filter())
        pair.read("scroll", wanted, limit=40, with_payload=False)


def test_edits(clients, models):
    make = Generator(3, INTEGERS)
    pair, numbers = fill(clients, models, make, "Dot", 25)
    for _ in range(12):
        present = [point["id"] for point in pair.compare_everything()]

        def some(present=present):
            return make.random.sample(present, 3)

        fields = {"v": make.value(), "inner": make.scalar()}
        pair.write("set_payload", fields, some(), key=make.pick([None, *PATHS, "items[0].parts"]))
        pair.write("delete_payload", make.random.sample([*PATHS, "items[1].w"], 2), some())
        pair.write("overwrite_payload", make.payload(), some()[:1])
        pair.write("delete_vectors", ["b"], some())
        vector = {"b": numbers.normal(size=SIZE).tolist()}
        pair.write("update_vectors", [models.PointVectors(id=id, vector=vector) for id in some()])
        paths = make.random.sample(PATHS, 2)
        pair.read("retrieve", sorted(some(), key=str), with_payload=paths)
        pair.read("retrieve", some(), with_payload=models.PayloadSelectorExclude(exclude=paths))
        ids = [*some()[:2], make.random.randrange(100, 200)]
        pair.write(
            "upsert",
            [models.PointStruct(id=id, vector=vector, payload=make.payload()) for id in ids],
            update_mode=make.pick(list(models.UpdateMode)),
            update_filter=make.pick([None, models.Filter(**make.filter())]),
        )
        clear = models.ClearPayloadOperation(clear_payload=models.PointIdsList(points=some()[:1]))
        delete = models.DeleteOperation(delete=models.PointIdsList(points=some()[:1]))
        pair.write("batch_update_points", [clear, delete])
        pair.read("count")
    pair.compare_everything()


def test_collection_calls(clients, models):
    client, _ = clients
    params = models.VectorParams(size=2, distance="Cosine")
    assert not client.collection_exists("c")
    assert client.create_collection("c", params, hnsw_config=models.HnswConfigDiff(m=4))
    client.upload_collection("c", np.eye(2), payload=[{"k": 1}, {}], ids=[1, 2**64 - 1])
    client.create_payload_index("c", "k", "integer")
    assert client.update_collection("c", models.OptimizersConfigDiff(indexing_threshold=0))
    info = client.get_collection("c")
    assert (info.points_count, info.config.params.vectors) == (2, params)
    assert (info.payload_schema["k"].data_type, info.payload_schema["k"].points) == ("integer", 1)
    assert client.query_points("c", np.array([0, 2.0])).points[0].id == 2**64 - 1
    client.delete_payload_index("c", "k")
    assert client.info().version
    assert client.delete_collection("c") and not client.delete_collection("c")
