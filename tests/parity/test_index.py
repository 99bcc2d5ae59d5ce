"""k-means and the three kinds of index, on every back end."""

import itertools

import numpy as np
import pytest

from tests.support.datasets import clustered, exact_ids, exact_scores, recall

names = (f"index-{n}" for n in itertools.count())


@pytest.mark.parametrize("distance", ["Euclid", "Cosine"])
def test_kmeans_reports_its_own_clustering(any_backend, distance):
    rows = clustered(700, 13)
    path = any_backend.load(f"kmeans-{distance}", rows, distance)
    found = any_backend.arrays(f"{path}/kmeans", {"k": 21, "seed": 3})
    again = any_backend.arrays(f"{path}/kmeans", {"k": 21, "seed": 3})
    assert np.array_equal(found["centroids"], again["centroids"])
    if distance == "Cosine":
        rows = rows / np.linalg.norm(rows, axis=1, keepdims=True)
        assert np.allclose(np.linalg.norm(found["centroids"], axis=1), 1, atol=1e-6)
    squares = exact_scores(found["centroids"], rows, "Euclid") ** 2
    assert found["sizes"].tolist() == np.bincount(squares.argmin(1), minlength=21).tolist()
    assert found["inertia"] == pytest.approx(squares.min(1).sum(), rel=1e-5)


def test_kmeans_finds_separate_clusters_far_from_the_origin(any_backend):
    random = np.random.default_rng(0)
    centres = 1e4 + 100 * np.eye(9)
    rows = np.float32(np.repeat(centres, 40, axis=0) + random.normal(0, 0.1, (360, 9)))
    path = any_backend.load("far", rows, "Euclid")
    found = any_backend.arrays(f"{path}/kmeans", {"k": 9, "iterations": 100})
    assert found["sizes"].tolist() == [40] * 9
    assert found["iterations"] < 5
    assert exact_scores(found["centroids"], centres, "Euclid").min(1).max() < 0.2


@pytest.mark.parametrize(
    ("distance", "settings"),
    [
        ("Cosine", {"type": "ivf_flat", "lists": 5}),
        ("Dot", {"type": "ivf_flat", "lists": 4}),
        ("Euclid", {"type": "ivf_pq", "lists": 4, "subvectors": 5, "bits": 4}),
        ("Dot", {"type": "ivf_pq", "lists": 3}),
        ("Cosine", {"type": "pq", "subvectors": 3}),
    ],
)
def test_indexed_scores_are_exact_and_the_neighbours_right(any_backend, distance, settings):
    rows, queries = clustered(201, 11), clustered(20, 11, seed=1)
    path = any_backend.load(f"{distance}-{settings['type']}", rows, distance)
    state = any_backend.put(f"{path}/vector-index?wait=true", settings)
    assert state["state"] == "ready"
    assert state["recall"] >= 0.97

    found = any_backend.arrays(f"{path}/points/query/matrix", queries)
    expected = np.take_along_axis(exact_scores(rows, queries, distance), np.int64(found["ids"]), 1)
    assert np.allclose(found["scores"], expected, rtol=1e-6, atol=3e-6)
    assert recall(found["ids"], exact_ids(rows, queries, distance)) >= 0.9

    narrow = {"queries": queries, "limit": 40, "params": {"probes": 1, "rescore": 1}}
    odd = {"must": [{"has_id": list(range(1, 201, 2))}]}
    ids = any_backend.arrays(f"{path}/points/query/matrix", narrow | {"filter": odd})["ids"]
    assert all(len(set(row)) == 40 for row in ids)
    assert (ids % 2 == 1).all()


@pytest.mark.parametrize("options", [{}, {"batch_size": 450}])
def test_kmeans_gives_the_same_centroids_everywhere(any_backend, akin, options):
    """No row is near a tie here, so labels agree, and sums are taken in one order."""
    rows = clustered(2100, 17, centres=20)
    body, name = {"k": 20, "iterations": 11} | options, next(names)
    found, expected = (
        daemon.arrays(f"{daemon.load(name, rows, 'Euclid')}/kmeans", body)
        for daemon in (any_backend, akin)
    )
    for field in ["centroids", "sizes", "inertia", "iterations"]:
        np.testing.assert_array_equal(found[field], expected[field])
