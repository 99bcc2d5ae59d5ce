import numpy as np
import pytest


def similarities(a, b, distance):
    if distance == "Leaf":
        return (a[:, None] == b).sum(axis=2)
    if distance == "Manhattan":
        return -np.abs(a[:, None] - b).sum(axis=2)
    return a @ b.T if distance == "Dot" else -((a[:, None] - b) ** 2).sum(axis=2)


@pytest.mark.parametrize("distance", ["Dot", "Euclid", "Manhattan", "Leaf"])
def test_mmr_picks_as_a_plain_loop_does(any_backend, distance):
    random = np.random.default_rng(3)
    rows = random.integers(0, 3, (91, 13)) if distance == "Leaf" else random.normal(size=(91, 13))
    query, rows = rows[:1], rows[1:]
    relevance = similarities(query, rows, distance)[0]
    left = np.argsort(-relevance, kind="stable")[:33].tolist()
    picked = [left.pop(0)]
    while len(picked) < 7:
        redundancy = similarities(rows[left], rows[picked], distance).max(axis=1)
        picked.append(left.pop(np.argmax(0.25 * relevance[left] - 0.75 * redundancy)))

    path = any_backend.load(f"mmr-{distance}", rows, distance)
    nearest = {"nearest": query[0], "mmr": {"diversity": 0.75, "candidates_limit": 33}}
    hits = any_backend.post(f"{path}/points/query", {"query": nearest, "limit": 7})["points"]
    assert [hit["id"] for hit in hits] == picked
