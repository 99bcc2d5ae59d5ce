"""Data that several tests and benchmarks share, and its exact answers in float64."""

import os
from pathlib import Path
from typing import Any

import numpy as np

from tests.support.daemon import ROOT

# Data that belongs to others, and so is not in this repository.
REFERENCE_DATA = Path(os.environ.get("AKIN_REFERENCE_DATA", ROOT.parent / "shared" / "data"))

# The distances of which the lowest score is best, with the order of each one's norm.
NORMS = {"Euclid": 2, "Manhattan": 1}


def clustered(rows: int, size: int, seed: int = 0, centres: int = 50) -> Any:
    """Overlapping clusters in which, as in real embeddings, few directions hold most variance.

    The clusters depend on `size` and `centres` alone, so another seed gives unseen queries.
    """
    shape = np.random.default_rng([size, centres])
    rank = min(size, 24)
    means = shape.standard_normal((centres, rank), dtype=np.float32)
    basis = shape.standard_normal((rank, size), dtype=np.float32) / np.float32(rank**0.5)
    random = np.random.default_rng(seed)
    latent = random.standard_normal((rows, rank), dtype=np.float32) * np.float32(0.7)
    points = (latent + means[random.integers(centres, size=rows)]) @ basis
    points += random.standard_normal((rows, size), dtype=np.float32) * np.float32(0.05)
    return points


def exact_scores(rows: Any, queries: Any, distance: str) -> Any:
    rows, queries = np.float64(rows), np.float64(queries)
    if distance in NORMS:
        return np.array(
            [np.linalg.norm(rows - query, NORMS[distance], axis=1) for query in queries]
        )
    if distance == "Cosine":
        rows = rows / np.maximum(np.linalg.norm(rows, axis=1, keepdims=True), 1e-300)
        queries = queries / np.maximum(np.linalg.norm(queries, axis=1, keepdims=True), 1e-300)
    return queries @ rows.T


def exact_ids(rows: Any, queries: Any, distance: str, limit: int = 10) -> Any:
    scores = exact_scores(rows, queries, distance)
    return np.argsort(scores if distance in NORMS else -scores, kind="stable")[:, :limit]


def recall(found: Any, truth: Any) -> float:
    pairs = zip(found, truth, strict=True)
    return float(np.mean([len(set(ids) & set(right)) / len(right) for ids, right in pairs]))


def read_vecs(path: Path, dtype: Any = np.float32) -> Any:
    """The rows of an fvecs or ivecs file."""
    cells = np.fromfile(path, dtype=np.int32)
    return np.ascontiguousarray(cells.reshape(-1, cells[0] + 1)[:, 1:]).view(dtype)
