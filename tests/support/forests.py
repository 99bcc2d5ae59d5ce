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
