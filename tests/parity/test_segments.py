"""Answers do not depend on how points lie in segments: with gaps, dead rows and a tail, and again
after a merge has moved them."""

import numpy as np
import pytest

from tests.support.datasets import NORMS, clustered, exact_scores, recall
from tests.support.forests import shared_leaves
from tests.support.kde import assert_logs_close, log_kernel, log_mean
from tests.support.segments import Segmented

pytestmark = pytest.mark.concurrent

FILTER = {"must": {"key": "n", "range": {"gte": 150}}}


def stages(c, pieces):
    """Seals all pieces but the last, each of which overwrites and deletes points of those before.
    Yields with that one in the tail, and after a merge."""
    first = 0
    for number, piece in enumerate(pieces, 1):
        c.write(np.arange(first, first + len(piece))[::-1], piece)
        c.delete(c.ids[number::23])
        first += len(piece) - 9
        if number < len(pieces):
            c.seal()
    assert c.segments == len(pieces) - 1
    yield
    c.merge()
    assert c.segments < len(pieces)
    yield


def check_exact(c, queries, scores, lowest_first):
    """`scores` has a column for each of the points, in the order of their writing."""
    akin, order = c.akin, np.argsort(scores if lowest_first else -scores, kind="stable")
    for batch in slice(None), slice(1):
        found = akin.arrays(f"{c.path}/points/query/matrix", queries[batch], limit=12)
        np.testing.assert_array_equal(found["ids"], c.ids[order[batch, :12]])
        np.testing.assert_array_equal(
            found["scores"], np.take_along_axis(scores, order, 1)[batch, :12]
        )
    body = {"queries": queries[:2], "filter": FILTER, "limit": len(c.ids)}
    passing = [c.ids[one][c.ids[one] >= 150] for one in order[:2]]
    np.testing.assert_array_equal(
        akin.arrays(f"{c.path}/points/query/matrix", body)["ids"], passing
    )
    every = akin.arrays(f"{c.path}/points/scores", queries[:2])
    np.testing.assert_array_equal(every["ids"], np.sort(c.ids))
    np.testing.assert_array_equal(every["scores"], scores[:2, np.argsort(c.ids)])


@pytest.mark.parametrize("distance", ["Dot", "Euclid", "Manhattan"])
def test_dense(any_backend, distance):
    """Whole numbers make ties, and sums that are exact in any order. The third piece lies far
    enough away to be coded about a centre of its own."""
    random = np.random.default_rng(0)
    pieces = [np.float32(random.integers(-2, 3, (rows, 21))) for rows in (700, 300, 130, 45, 70)]
    pieces[2] += 40
    queries = np.vstack([piece[:4] for piece in pieces]) + 1
    c = Segmented(any_backend, f"dense-{distance}", 21, distance)
    for _ in stages(c, pieces):
        scores = np.float32(exact_scores(c.rows, queries, distance))
        check_exact(c, queries, scores, lowest_first=distance in NORMS)


def test_leaves_whose_dictionaries_differ(any_backend):
    """Each piece meets the same large leaves in another order, and brings some of its own."""
    random = np.random.default_rng(1)
    names = random.integers(0, 2**32, 40)
    pieces = [
        np.where(np.arange(18) % 3 == 0, leaves, names[leaves + 5 * number])
        for number, rows in enumerate((2100, 300, 45, 70))
        for leaves in [random.integers(0, 12, (rows, 18))]
    ]
    queries = np.vstack([piece[:3] for piece in pieces])
    queries[:, 1] += 1
    c = Segmented(any_backend, "leaves", 18, "Leaf")
    for _ in stages(c, pieces):
        check_exact(c, queries, shared_leaves(queries, c.rows), lowest_first=False)
        points = any_backend.post(f"{c.path}/points", {"ids": c.ids[::50], "with_vector": True})
        assert [point["vector"] for point in points] == c.rows[::50].tolist()


def test_densities(any_backend):
    random = np.random.default_rng(2)
    pieces = [np.float32(random.normal(500, 2, (rows, 3))) for rows in (300, 130, 45, 70)]
    options = {"queries": random.normal(500, 2, (3, 3)), "bandwidth": 1.5}
    c = Segmented(any_backend, "density", 3, "Euclid")
    for _ in stages(c, pieces):
        logs = log_kernel(options["queries"], c.rows, 1.5)
        for method in "gemm", "loop":
            asked = options | {"method": method}
            weighted = asked | {"filter": FILTER, "weight_key": "n"}
            found = any_backend.post(f"{c.path}/density", weighted)["log_density"]
            assert_logs_close(found, log_mean(logs, c.ids * (c.ids >= 150)))
            found = any_backend.arrays(f"{c.path}/density/kernel", asked)["log_kernel"]
            assert_logs_close(found, logs[:, np.argsort(c.ids)])


@pytest.mark.parametrize("kind", ["ivf_flat", "ivf_pq"])
def test_an_index_spans_segments_and_outlives_their_merge(any_backend, kind):
    rows, queries = clustered(545, 12), clustered(8, 12, seed=1)
    c = Segmented(any_backend, kind, 12, "Euclid")
    body = {"queries": queries, "params": {"probes": 3, "rescore": 60}}

    def scans():
        counted = any_backend.get("/stats")["operations"]["list_scan"]
        return counted["cpu"]["count"] + counted["gpu"]["count"]

    for is_merged, _ in enumerate(stages(c, np.split(rows, [300, 430, 475]))):
        if not is_merged:
            any_backend.put(f"{c.path}/vector-index?wait=true", {"type": kind, "lists": 4})
        c.delete(c.ids[::17])
        before = scans()
        found = any_backend.arrays(f"{c.path}/points/query/matrix", body)
        assert scans() > before
        scores = exact_scores(c.rows, queries, "Euclid")
        assert recall(found["ids"], c.ids[np.argsort(scores)[:, :10]]) >= 0.9
        for ids, reported, query in zip(found["ids"], found["scores"], queries, strict=True):
            held = [c.points[n] for n in ids]
            np.testing.assert_allclose(reported, exact_scores(held, [query], "Euclid")[0], 1e-6)
