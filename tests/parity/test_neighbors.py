"""points/neighbors and points/mean against NumPy, on every back end."""

import numpy as np
import pytest

DISTANCES = ["Cosine", "Dot", "Euclid", "Leaf"]


def sample(distance, count):
    """Whole numbers, so that scores are exact and ties abound. A seventh of the rows are equal."""
    random = np.random.default_rng(5)
    rows = random.integers(0, 4, (count, 12)) - (0 if distance == "Leaf" else 1)
    if distance == "Cosine":
        rows = random.permuted(np.tile([1, 1, 1, -1] + [0] * 8, (count, 1)), axis=1)
    rows[::7] = rows[0]
    return rows if distance == "Leaf" else rows.astype(np.float32)


def all_scores(queries, rows, distance):
    if distance == "Leaf":
        return (queries[:, None] == rows).sum(axis=2)
    if distance == "Euclid":
        return np.sqrt(((queries[:, None] - rows) ** 2).sum(axis=2))
    return queries @ rows.T / (4 if distance == "Cosine" else 1)


def ranking(scores, distance):
    return np.argsort(scores if distance == "Euclid" else -scores, axis=1, kind="stable")


@pytest.mark.parametrize("distance", DISTANCES)
def test_the_graph_is_exact_and_tells_a_point_from_its_duplicates(any_backend, distance):
    rows = sample(distance, 270)
    path = any_backend.load(f"graph-{distance}", rows, distance)
    scores = all_scores(rows, rows, distance)
    own = np.arange(len(rows))[:, None]
    order = ranking(scores, distance)
    others = order[order != own].reshape(len(rows), -1)
    for include_self, expected in [(False, others[:, :5]), (True, np.hstack([own, others[:, :4]]))]:
        body = {"limit": 5, "include_self": include_self}
        graph = any_backend.arrays(f"{path}/points/neighbors", body)
        np.testing.assert_array_equal(graph["ids"], own[:, 0])
        np.testing.assert_array_equal(graph["neighbors"], expected)
        np.testing.assert_array_equal(graph["scores"], np.take_along_axis(scores, expected, 1))


@pytest.mark.parametrize("distance", ["Cosine", "Dot", "Leaf"])
def test_a_mean_is_weighted_by_the_scores(any_backend, distance):
    rows = np.abs(sample(distance, 100))
    values = np.random.default_rng(6).normal(size=len(rows))
    has_value = np.arange(len(rows)) % 5 > 0
    path = f"/collections/mean-{distance}"
    any_backend.put(path, {"vectors": {"size": 12, "distance": distance}})
    payloads = [{"y": y} if has else {} for y, has in zip(values, has_value, strict=True)]
    batch = {"ids": list(range(len(rows)))[::-1], "vectors": rows, "payloads": payloads}
    any_backend.put(f"{path}/points", {"batch": batch})

    scores = all_scores(rows[:9], rows, distance)
    is_best = np.argsort(ranking(scores, distance), axis=1) < 20
    for options, weights in [({}, scores), ({"limit": 20}, scores * is_best)]:
        found = any_backend.arrays(f"{path}/points/mean", rows[:9], key="y", **options)
        weights = weights * has_value
        np.testing.assert_allclose(found["mean"], weights @ values / weights.sum(1), rtol=1e-12)
