"""Queries of several examples, and rescoring, run their arithmetic on the back end asked for."""

import numpy as np
import pytest

from tests.parity.test_mmr import similarities

POINTS = 700


def squash(x):
    return x / (1 + abs(x))


def expected_scores(a, b, c):
    """By kind of query, from each point's similarities to three examples."""
    best = np.maximum(a, b)
    return {
        "sum_scores": a + b - c,
        "best_score": np.where(best > c, squash(best) + 1, -squash(c) - 1) / 2,
        "discover": np.sign(b - c) + (squash(a) + 1) / 2,
        "context": squash(np.minimum(b - c - 2.0**-23, 0)),
        "relevance_feedback": 0.5 * a + 3 * 0.5**2 * (b - c),
    }


def queries(a, b, c):
    pair = {"positive": b, "negative": c}
    return {
        **{
            strategy: {"recommend": {"positive": [a, b], "negative": [c], "strategy": strategy}}
            for strategy in ("sum_scores", "best_score")
        },
        "discover": {"discover": {"target": a, "context": pair}},
        "context": {"context": pair},
        "relevance_feedback": {
            "relevance_feedback": {
                "target": a,
                "feedback": [{"example": c, "score": 0.25}, {"example": b, "score": 0.75}],
                "strategy": {"naive": {"a": 0.5, "b": 2, "c": 3}},
            }
        },
    }


@pytest.mark.parametrize("distance", ["Dot", "Euclid", "Leaf"])
def test_examples_score_as_numpy_does(any_backend, distance):
    random = np.random.default_rng(8)
    shape = (POINTS + 3, 13)
    rows = random.integers(0, 3, shape) if distance == "Leaf" else random.normal(size=shape)
    examples, rows = rows[:3], rows[3:]
    route = f"{any_backend.load(f'examples-{distance}', rows, distance)}/points/query"
    alike = similarities(examples, rows, distance)
    few = np.argsort(-alike[0], kind="stable")[:20]

    def check(body, scores, among):
        reply = any_backend.send("POST", route, body | {"limit": 9})
        assert reply.headers["Akin-Backend"] == any_backend.backend
        hits = reply.json()["result"]["points"]
        found = [hit["score"] for hit in hits]
        assert {hit["id"] for hit in hits} <= set(among)
        assert found == pytest.approx(np.sort(scores[among])[::-1][:9], abs=1e-4)
        assert found == pytest.approx(scores[[hit["id"] for hit in hits]], abs=1e-4)

    prefetch = {"prefetch": {"query": examples[0], "limit": len(few)}}
    for kind, query in queries(*examples).items():
        scores = expected_scores(*alike)[kind]
        check({"query": query}, scores, np.arange(POINTS))
        check({"query": query} | prefetch, scores, few)
    if distance != "Euclid":
        check({"query": examples[1]} | prefetch, alike[1], few)
