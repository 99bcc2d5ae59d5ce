"""Recommendations, formulas, payload order, facets and text ranking, beside Qdrant's own engine.

The points are WordNet's lines, with their real embeddings (random ones at the quick size). The peer
runs in process, with payload indexes and exact vector search; akin is timed over HTTP.
"""

import json
import tempfile
from collections.abc import Callable
from typing import Any

import numpy as np

from tests.bench import embeddings
from tests.bench.harness import Bench, Row, timed
from tests.bench.thin_client import ThinClient
from tests.support.daemon import Daemon, to_json

PATH = "/collections/wordnet"
LIMIT, BATCH, EXAMPLES = 10, 1000, 5
SCHEMAS = {"length": "integer", "word": "keyword", "text": {"type": "text", "scoring": True}}

# A route, and what makes akin's body and the peer's answer from some examples and a text.
Case = tuple[str, Callable[[Any, str], Any], Callable[[Any, str], Any]]


def fill_peer(folder: str, rows: Any, payloads: list[Any]) -> Any:
    import qdrant_edge as edge

    vectors = edge.EdgeVectorParams(size=rows.shape[1], distance=edge.Distance.Cosine)
    shard = edge.EdgeShard.create(folder, edge.EdgeConfig(vectors=vectors))
    types = edge.PayloadSchemaType
    schemas: list[Any] = [types.Integer, types.Keyword, edge.TextIndexParams(scoring=True)]
    for key, schema in zip(SCHEMAS, schemas, strict=True):
        shard.update(edge.UpdateOperation.create_field_index(key, schema))
    for first in range(0, len(rows), BATCH):
        ids = range(first, min(first + BATCH, len(rows)))
        points = [edge.Point(n, rows[n].tolist(), payloads[n]) for n in ids]
        shard.update(edge.UpdateOperation.upsert_points(points))
    return shard


def fill(akin: Daemon, rows: Any, payloads: list[Any]) -> None:
    akin.load(PATH.split("/")[-1], rows, "Cosine")
    lines = "".join(json.dumps({"id": n, "payload": p}) + "\n" for n, p in enumerate(payloads))
    headers = {"Content-Type": "application/x-ndjson"}
    akin.post(f"{PATH}/points/import?mode=merge", lines.encode(), headers=headers)
    for key, schema in SCHEMAS.items():
        akin.put(f"{PATH}/index", {"field_name": key, "field_schema": schema})


def cases(shard: Any) -> dict[str, Case]:
    import qdrant_edge as edge

    def ranked(query: Any, **more: Any) -> list[float]:
        points = shard.query(edge.QueryRequest(limit=LIMIT, query=query, **more))
        return [point.order_value or point.score for point in points]

    def boost(x: Any) -> Any:
        terms = edge.Expression
        decay = terms.Decay(edge.DecayKind.Exp, terms.Variable("length"), None, 0.5, 100.0)
        formula = edge.Formula(terms.Sum([terms.Variable("$score"), decay]))
        return ranked(formula, prefetches=[edge.Prefetch(1000, edge.Query.Nearest(x[0]))])

    return {
        "recommend by best score, 5 examples": (
            "points/query",
            lambda x, _: {
                "query": {
                    "recommend": {"positive": x[:3], "negative": x[3:], "strategy": "best_score"}
                }
            },
            lambda x, _: ranked(edge.Query.RecommendBestScore(edge.RecommendQuery(x[:3], x[3:]))),
        ),
        "a formula over the nearest 1,000": (
            "points/query",
            lambda x, _: {
                "prefetch": {"query": x[0], "limit": 1000},
                "query": {
                    "formula": {"sum": ["$score", {"exp_decay": {"x": "length", "scale": 100}}]}
                },
            },
            lambda x, _: boost(x),
        ),
        "order by an integer": (
            "points/query",
            lambda *_: {"query": {"order_by": {"key": "length", "direction": "desc"}}},
            lambda *_: ranked(edge.OrderBy("length", edge.Direction.Desc)),
        ),
        "facets of a keyword": (
            "facet",
            lambda *_: {"key": "word"},
            lambda *_: [hit.count for hit in shard.facet(edge.FacetRequest("word")).hits],
        ),
        "BM25 over a text index": (
            "points/query",
            lambda _, text: {"query": {"text": text}, "using": "text"},
            lambda _, text: ranked(edge.TextQuery("text", text)),
        ),
    }


def numbers_in(reply: bytes) -> list[float]:
    result = json.loads(reply)["result"]
    if "hits" in result:
        return [hit["count"] for hit in result["hits"]]
    return [point.get("order_value", point["score"]) for point in result["points"]]


def measure(akin: Daemon, case: Case, asked: list[Any]) -> tuple[float, float]:
    route, make_body, ask_peer = case
    bodies = [to_json(make_body(*inputs)) for inputs in asked]
    client = ThinClient(akin, f"{PATH}/{route}", "application/json", "application/json")
    seconds, replies = timed(lambda i: client.post(bodies[i]), len(asked) - 1)
    client.close()
    peer_seconds, expected = timed(lambda i: ask_peer(*asked[i]), len(asked) - 1)
    for reply, numbers in zip(replies, expected, strict=True):
        np.testing.assert_allclose(numbers_in(reply), numbers, rtol=1e-4)
    return seconds, peer_seconds


def run(bench: Bench) -> None:
    if bench.backend != "cpu":
        return
    count, repeats = bench.size((100_000, 20), (2000, 3))
    total = count + (repeats + 1) * EXAMPLES
    random = np.random.default_rng(0)
    rows = random.normal(size=(total, 384)) if bench.quick else embeddings.vectors(total)
    texts = embeddings.lines()[:total]
    asked = [(rows[n : n + EXAMPLES].tolist(), texts[n]) for n in range(count, total, EXAMPLES)]
    payloads = [{"text": text, "length": len(text), "word": text.split()[0]} for text in texts]
    with tempfile.TemporaryDirectory(prefix="akin-bench-") as folder, bench.daemon() as akin:
        fill(akin, rows[:count], payloads[:count])
        shard = fill_peer(folder, rows[:count], payloads)
        for name, case in cases(shard).items():
            seconds, peer_seconds = measure(akin, case, asked)
            bench.record(Row(f"{name}, {count:,} points", seconds, "Qdrant's engine", peer_seconds))
        shard.close()
