"""The digits forests of tests/data/leaf, and plain answers to hold the daemon's against."""

import json
from typing import Any

import numpy as np

from tests.support.daemon import ROOT, Daemon

DATA = ROOT / "tests" / "data" / "leaf"


def array(name: str) -> Any:
    return np.load(DATA / f"{name}.npy")


def expected(forest: str) -> Any:
    return json.loads((DATA / f"{forest}_expected.json").read_text())


def shared_leaves(queries: Any, rows: Any) -> Any:
    return np.array([(rows == query).sum(axis=1) for query in queries])


def ranking(scores: Any, limit: int) -> Any:
    return np.argsort(-scores, axis=1, kind="stable")[:, :limit]


def attach(akin: Daemon, path: str, payloads: list[dict[str, Any]]) -> None:
    """Gives point i the fields payloads[i]."""
    lines = "".join(json.dumps({"payload": payload}) + "\n" for payload in payloads)
    headers = {"Content-Type": "application/x-ndjson"}
    akin.post(f"{path}/points/import?mode=merge", lines.encode(), headers=headers)


def load_labelled(akin: Daemon, name: str, rows: Any, distance: str, labels: Any) -> str:
    """A collection whose point i has the payload {"label": labels[i]}."""
    path = f"/collections/{name}"
    akin.put(path, {"vectors": {"size": len(rows[0]), "distance": distance}})
    payloads = [{"label": label} for label in labels]
    batch = {"ids": list(range(len(rows))), "vectors": rows, "payloads": payloads}
    akin.put(f"{path}/points", {"batch": batch})
    return path


def proximities(
    queries: Any,
    rows: Any,
    proximity: str = "count",
    draws: Any = None,
    tree_weights: Any = 1.0,
) -> Any:
    """Queries x rows, in double precision, straight from the definitions."""
    found = []
    for query in queries:
        terms = (rows == query) * (draws if proximity == "gap" else 1.0)
        if proximity != "count":
            terms = terms / np.maximum(terms.sum(axis=0), 1) / len(query)
        found.append((terms * tree_weights).sum(axis=1))
    return np.array(found)


def assert_best(ids: Any, scores: Any, truth: Any, tolerance: float = 1e-6) -> None:
    """The hits are the best columns of `truth`, where only rounding may reorder them."""
    ids, scores = np.asarray(ids, np.intp), np.asarray(scores)
    np.testing.assert_allclose(scores, np.take_along_axis(truth, ids, axis=1), tolerance)
    np.testing.assert_allclose(scores, -np.sort(-truth)[:, : ids.shape[1]], tolerance)
    assert all(len(set(row)) == len(row) for row in ids.tolist())


def load_with_draws(akin: Daemon, name: str, rows: Any, draws: Any, kept_as: str = "Leaf") -> str:
    """A collection with the vectors `leaves` and `bag`, whose ids are the row numbers."""
    path = f"/collections/{name}"
    size = rows.shape[1]
    vectors = {"leaves": "Leaf", "bag": kept_as}
    akin.put(path, {"vectors": {k: {"size": size, "distance": d} for k, d in vectors.items()}})
    akin.post(f"{path}/points/import?using=leaves", rows)
    akin.post(f"{path}/points/import?using=bag&mode=merge", draws)
    return path
