"""BM25, IDF and the narrow datatypes against Qdrant's own engine."""

import numpy as np
import pytest

pytestmark = pytest.mark.heavy

TEXTS = [
    "The quick brown foxes were jumping over the lazy dog's 2 kennels, and over a dog.",
    "Ação, naïve CAFÉ; l'été était très chaud — Straße über Häuser",
    "state-of-the-art e-mail snake_case 3.14 x a bb ccc dddd eeeee",
    "Быстрые коричневые лисы прыгают",
    "running runs ran runner Running",
    "the of and",
    "",
]
OPTIONS = [
    {},
    {"k": 0.5, "b": 0.1, "avg_len": 4},
    {"language": "german"},
    {"language": "french", "ascii_folding": True},
    {"language": "russian", "lowercase": False},
    {"tokenizer": "whitespace", "min_token_len": 3, "max_token_len": 6},
    {"tokenizer": "prefix"},
]


@pytest.fixture
def edge():
    import qdrant_edge

    return qdrant_edge


def stored(akin, path):
    points = akin.post(f"{path}/points/scroll", {"with_vector": True, "limit": 100})["points"]
    return [point["vector"] for point in points]


def scores(akin, path, query, using):
    points = akin.post(f"{path}/points/query", {"query": query, "using": using, "limit": 100})
    return {point["id"]: point["score"] for point in points["points"]}


def engine_scores(edge, shard, query, using):
    found = shard.query(edge.QueryRequest(limit=100, query=edge.Query.Nearest(query, using)))
    return {point.id: point.score for point in found}


@pytest.mark.parametrize("options", OPTIONS, ids=str)
def test_bm25(akin, edge, tmp_path, options):
    def document(text):
        return {"text": text, "model": "Qdrant/bm25", "options": options}

    settings = dict(options)
    if "tokenizer" in settings:
        settings["tokenizer"] = getattr(edge.TokenizerType, settings["tokenizer"].title())
    model = edge.Bm25(edge.Bm25Config(**settings))
    sparse = {"text": edge.EdgeSparseVectorParams(modifier=edge.Modifier.Idf)}
    shard = edge.EdgeShard.create(str(tmp_path), edge.EdgeConfig(sparse_vectors=sparse))
    expected = [model.embed_document(text) for text in TEXTS]
    points = [edge.Point(n, {"text": vector}) for n, vector in enumerate(expected)]
    shard.update(edge.UpdateOperation.upsert_points(points))

    path = f"/collections/{tmp_path.name}"
    akin.put(path, {"sparse_vectors": {"text": {"modifier": "idf"}}})
    batch = {"ids": list(range(len(TEXTS))), "vectors": {"text": list(map(document, TEXTS))}}
    akin.put(f"{path}/points", {"batch": batch})
    for ours, theirs in zip(stored(akin, path), expected, strict=True):
        assert ours["text"]["indices"] == theirs.indices
        assert ours["text"]["values"] == pytest.approx(theirs.values, rel=1e-6)
    for text in [*TEXTS, "dog dog running Häuser"]:
        theirs = engine_scores(edge, shard, model.embed_query(text), "text")
        assert scores(akin, path, document(text), "text") == pytest.approx(theirs, rel=1e-5)
    shard.close()


@pytest.mark.parametrize("distance", ["Cosine", "Dot", "Euclid", "Manhattan"])
@pytest.mark.parametrize("datatype", ["float16", "uint8"])
def test_datatypes(akin, edge, tmp_path, datatype, distance):
    rows = np.random.default_rng(0).uniform(-20, 280, (20, 3, 12)).astype(np.float32)
    rows[0, :, 1:] *= 1e-7  # float16's subnormal numbers
    narrow = getattr(edge.VectorStorageDatatype, datatype.title())
    max_sim = edge.MultiVectorConfig(edge.MultiVectorComparator.MaxSim)
    params = {
        name: edge.EdgeVectorParams(
            12, getattr(edge.Distance, distance), datatype=narrow, multivector_config=config
        )
        for name, config in [("one", None), ("many", max_sim)]
    }
    shard = edge.EdgeShard.create(str(tmp_path), edge.EdgeConfig(vectors=params))
    vectors = [{"one": row[0].tolist(), "many": row.tolist()} for row in rows]
    points = [edge.Point(n, vector) for n, vector in enumerate(vectors)]
    shard.update(edge.UpdateOperation.upsert_points(points))

    path = f"/collections/{tmp_path.name}"
    one = {"size": 12, "distance": distance, "datatype": datatype}
    config = {"one": one, "many": one | {"multivector_config": {"comparator": "max_sim"}}}
    akin.put(path, {"vectors": config})
    assert akin.get(path)["config"]["params"]["vectors"] == config
    akin.put(f"{path}/points", {"points": [{"id": n, "vector": v} for n, v in enumerate(vectors)]})
    records = shard.retrieve(list(range(len(rows))), False, True)
    for name in config:
        ours = np.float32([vector[name] for vector in stored(akin, path)])
        assert np.array_equal(ours[1:], np.float32([r.vector[name] for r in records[1:]]))
        theirs = engine_scores(edge, shard, vectors[5][name], name)
        assert scores(akin, path, vectors[5][name], name) == pytest.approx(theirs, rel=1e-5)
    shard.close()
