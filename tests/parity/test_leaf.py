"""Leaf search, full scores and class statistics, exact on every back end."""

import numpy as np
import pytest

from tests.support.datasets import NORMS, exact_scores
from tests.support.forests import array, expected, load_labelled, ranking, shared_leaves


@pytest.mark.parametrize("forest", ["rf", "xgb", "many_trees", "many_leaves"])
def test_top_k_of_real_forests(any_backend, forest):
    truth = expected(forest)["topk"]
    path = any_backend.load(forest, array(f"{forest}_ref_leaves"), "Leaf")
    queries = array("xgb_query_leaves_4d" if forest == "xgb" else f"{forest}_query_leaves")
    found = any_backend.arrays(f"{path}/points/query/matrix", queries, limit=truth["k"])
    assert found["ids"].tolist() == truth["ids"]
    assert found["scores"].tolist() == truth["counts"]


@pytest.fixture(scope="module", params=["rf", "xgb"])
def digits(request, any_backend):
    forest = request.param
    rows, labels = array(f"{forest}_ref_leaves"), array("ref_labels").tolist()
    path = load_labelled(any_backend, f"digits-{forest}", rows, "Leaf", labels)
    # The emulator is slow, and every query takes the same path through it.
    count = 12 if any_backend.backend == "gpu" else 60
    return path, array(f"{forest}_query_leaves"), count, expected(forest)


def test_full_scores(any_backend, digits):
    path, queries, _, truth = digits
    body = {"queries": queries[truth["full_counts"]["queries"]]}
    found = any_backend.post(f"{path}/points/scores", body)
    assert found == {"ids": list(range(701)), "scores": truth["full_counts"]["counts"]}


def test_class_statistics_over_all_points(any_backend, digits):
    path, queries, count, truth = digits
    found = any_backend.arrays(f"{path}/points/classes", queries[:count], key="label")
    assert found["classes"].tolist() == list(range(10))
    assert found["count"].tolist() == [truth["class_sizes"]] * count
    for name in ["sum", "sum_squares", "max"]:
        assert found[name].tolist() == truth[f"class_{name}"][:count]
    assert found["vote"].tolist() == np.argmax(truth["class_sum"], axis=1)[:count].tolist()


def test_vote_of_the_top_k(any_backend, digits):
    path, queries, count, truth = digits
    vote = truth["vote"]
    body = {"queries": queries[:count], "key": "label", "limit": vote["k"]}
    found = any_backend.post(f"{path}/points/classes", body)
    assert found["count"] == vote["votes"][:count]
    assert found["sum"] == vote["weighted_votes"][:count]
    assert found["vote"] == vote["label"][:count]


def test_a_query_by_id_leaves_out_that_point(any_backend, digits):
    path, _, _, truth = digits
    own = truth["self_excluded"]
    searches = [{"query": row, "limit": own["k"]} for row in own["rows"]]
    found = any_backend.post(f"{path}/points/query/batch", {"searches": searches})
    assert [[hit["id"] for hit in one["points"]] for one in found] == own["ids"]
    assert [[hit["score"] for hit in one["points"]] for one in found] == own["counts"]


@pytest.fixture(scope="module")
def sealed(any_backend):
    """Two chunks and a tail, in pieces; each piece brings new leaves."""
    rng = np.random.default_rng(0)
    rows = rng.integers(0, [2, 3, 9, 100, 200, 700, 5000] * 5, (4203, 35))
    rows[2500:, ::2] += rng.integers(0, 2, (1703, 18)) * 4_000_000_000
    path = any_backend.load("sealed", rows[:1000], "Leaf")
    for piece in np.split(rows[1000:], [1049, 3000]):
        any_backend.post(f"{path}/points/import", piece)
    queries = rows[rng.choice(len(rows), 67)]
    queries[:, 3] += 77_777
    return path, rows, queries


@pytest.mark.parametrize(("count", "limit"), [(1, 1), (67, 100), (3, 2048), (2, 2049), (2, 9999)])
def test_any_limit_is_a_plain_sort(any_backend, sealed, count, limit):
    path, rows, queries = sealed
    scores = shared_leaves(queries[:count], rows)
    found = any_backend.arrays(f"{path}/points/query/matrix", queries[:count], limit=limit)
    assert np.array_equal(found["ids"], ranking(scores, limit))
    assert np.array_equal(found["scores"], -np.sort(-scores)[:, :limit])


def test_each_query_of_a_batch_has_its_own_filter(any_backend, sealed):
    path, rows, queries = sealed
    allowed = [[5, 2047, 4202], list(range(2048, 4096, 3)), list(range(4100, 4203))]
    searches = [
        {"query": query, "filter": {"must": {"has_id": ids}}}
        for query, ids in zip(queries, allowed, strict=False)
    ]
    found = any_backend.post(f"{path}/points/query/batch", {"searches": searches})
    for query, ids, one in zip(queries, allowed, found, strict=False):
        best = ranking(shared_leaves([query], rows[ids]), 10)[0]
        assert [hit["id"] for hit in one["points"]] == [ids[i] for i in best]


def test_sealed_rows_score_and_read_back(any_backend, sealed):
    path, rows, queries = sealed
    found = any_backend.arrays(f"{path}/points/scores", queries[:9])
    assert np.array_equal(found["scores"], shared_leaves(queries[:9], rows))
    ids = [0, 2047, 2048, 4095, 4096, 4202]
    points = any_backend.post(f"{path}/points", {"ids": ids, "with_vector": True})
    assert [point["vector"] for point in points] == rows[ids].tolist()


@pytest.mark.parametrize("trees", [1, 3, 16, 2048, 4100])
def test_any_number_of_trees(any_backend, trees):
    rows = np.random.default_rng(trees).integers(0, 2, (2051, trees), np.uint8)
    path = any_backend.load(f"trees-{trees}", rows, "Leaf")
    for queries in (rows[[7, 2050]], rows[2043:]):
        scores = shared_leaves(queries, rows)
        found = any_backend.arrays(f"{path}/points/query/matrix", queries, limit=5)
        assert np.array_equal(found["ids"], ranking(scores, 5))
        assert np.array_equal(found["scores"], -np.sort(-scores)[:, :5])
    any_backend.delete(path)


def test_a_tree_with_over_65535_leaves_and_ties_to_the_first_written(any_backend):
    rows = np.stack([np.arange(70_000), np.zeros(70_000, int)], axis=1)
    path = any_backend.load("wide", rows, "Leaf")
    queries = [[65_536, 0], [69_000, 1], [70_000, 0]]
    found = any_backend.post(f"{path}/points/query/matrix", {"queries": queries, "limit": 3})
    assert found["ids"] == [[65_536, 0, 1], [69_000, 0, 1], [0, 1, 2]]
    assert found["scores"] == [[2, 1, 1], [1, 0, 0], [1, 1, 1]]


@pytest.mark.parametrize("distance", ["Cosine", "Dot", "Euclid", "Manhattan"])
def test_class_statistics_of_dense_vectors(any_backend, distance):
    rng = np.random.default_rng(1)
    labels = rng.choice(3, 2600, p=[0.9, 0.07, 0.03])
    rows = rng.normal(size=(2600, 5)) + 2 * np.eye(3, 5)[labels]
    queries = 3 * np.eye(3, 5) + 0.1
    path = load_labelled(any_backend, distance, rows, distance, labels.tolist())
    scores = exact_scores(rows, queries, distance)

    found = any_backend.arrays(f"{path}/points/classes", queries, key="label")
    members = labels == np.arange(3)[:, None]
    sums = scores @ members.T
    np.testing.assert_allclose(found["sum"], sums, rtol=1e-5)
    np.testing.assert_allclose(found["sum_squares"], scores**2 @ members.T, rtol=1e-5)
    highest = [scores[:, chosen].max(axis=1) for chosen in members]
    np.testing.assert_allclose(found["max"], np.transpose(highest), rtol=1e-5)
    merit = -sums / members.sum(axis=1) if distance in NORMS else sums
    assert np.array_equal(found["vote"], merit.argmax(axis=1))

    found = any_backend.arrays(f"{path}/points/classes", queries, key="label", limit=25)
    nearest = labels[ranking(-scores if distance in NORMS else scores, 25)]
    assert found["count"].tolist() == [np.bincount(row, minlength=3).tolist() for row in nearest]
