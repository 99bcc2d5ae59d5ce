"""Sparse top 10 over the BM25 weights of WordNet's lines, with IDF, beside Qdrant's own engine.

Each query is a line that was held out. The peer runs in process, on one thread, and is timed both
before and after it has optimised its segments; the faster counts.
"""

import json
import statistics
import tempfile
from typing import Any

import numpy as np

from tests.bench.embeddings import lines
from tests.bench.harness import Bench, Row, timed
from tests.bench.thin_client import ThinClient
from tests.support.daemon import to_json

LIMIT = 10
BATCH = 1000


def as_json(vector: Any) -> dict[str, Any]:
    return {"indices": vector.indices, "values": vector.values}


def run_peer(documents: list[Any], queries: list[Any]) -> tuple[float, list[list[float]]]:
    import qdrant_edge as edge

    config = edge.EdgeConfig(
        sparse_vectors={"text": edge.EdgeSparseVectorParams(modifier=edge.Modifier.Idf)},
        optimizers=edge.EdgeOptimizersConfig(indexing_threshold=1, default_segment_number=1),
        max_search_threads=1,
    )
    searches = [edge.SearchRequest(edge.Query.Nearest(query, "text"), LIMIT) for query in queries]
    with tempfile.TemporaryDirectory(prefix="akin-bench-") as folder:
        shard = edge.EdgeShard.create(folder, config)
        points = [edge.Point(n, {"text": vector}) for n, vector in enumerate(documents)]
        for first in range(0, len(points), BATCH):
            shard.update(edge.UpdateOperation.upsert_points(points[first : first + BATCH]))
        fresh, _ = timed(lambda i: shard.search(searches[i]), len(queries) - 1)
        shard.optimize()
        optimised, found = timed(lambda i: shard.search(searches[i]), len(queries) - 1)
        shard.close()
    return min(fresh, optimised), [[point.score for point in points] for points in found]


def run(bench: Bench) -> None:
    if bench.backend != "cpu":
        return
    import qdrant_edge as edge

    query_count = bench.size(1000, 200) + 1
    texts = lines()[: bench.size(None, 10_000)]
    model = edge.Bm25(edge.Bm25Config(avg_len=6))
    queries = [model.embed_query(text) for text in texts[:query_count]]
    documents = [model.embed_document(text) for text in texts[query_count:]]
    peer_seconds, expected = run_peer(documents, queries)

    with bench.daemon() as akin:
        path = "/collections/wordnet"
        akin.put(path, {"sparse_vectors": {"text": {"modifier": "idf"}}})
        for first in range(0, len(documents), BATCH):
            vectors = [as_json(vector) for vector in documents[first : first + BATCH]]
            ids = list(range(first, first + len(vectors)))
            akin.put(f"{path}/points", {"batch": {"ids": ids, "vectors": {"text": vectors}}})
        bodies = [to_json({"query": as_json(q), "using": "text", "limit": LIMIT}) for q in queries]
        client = ThinClient(akin, f"{path}/points/query", "application/json", "application/json")
        http_seconds, replies = timed(
            lambda i: (client.post(bodies[i]), client.engine_seconds()), query_count - 1
        )
        client.close()

    # Many lines tie, so the scores are compared and not the ids.
    for (reply, _), scores in zip(replies, expected, strict=True):
        found = [point["score"] for point in json.loads(reply)["result"]["points"]]
        np.testing.assert_allclose(found, scores, rtol=1e-5)
    bench.record(
        Row(
            f"sparse top {LIMIT}, BM25 weights of {len(documents):,} WordNet lines, one query",
            statistics.median(seconds for _, seconds in replies),
            peer="Qdrant's engine",
            peer_seconds=peer_seconds,
            needed=1,
            http_seconds=http_seconds,
        )
    )
