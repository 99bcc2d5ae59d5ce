"""With default settings, every type of index finds 0.95 of the neighbours: at any limit, under any
filter, and at every moment."""

import numpy as np
import pytest

from tests.support.datasets import clustered, recall
from tests.support.indexes import by_index, caught_up, search, state_when, train

pytestmark = pytest.mark.heavy
every_type = pytest.mark.parametrize("kind", ["ivf_flat", "ivf_pq", "pq", "graph"])
SIZE = 48


def blobs(count, clusters, seed):
    """Rows around the centres of the given clusters, and each row's cluster."""
    random = np.random.default_rng(seed)
    labels = random.choice(clusters, count)
    centres = clustered(200, SIZE, seed=99, centres=200) * 1.5
    return centres[labels] + clustered(count, SIZE, seed, centres=1) / 2, labels


def nearest(rows, queries, limit=10):
    rows = np.float64(rows)
    return np.argsort((rows**2).sum(axis=1) / 2 - queries @ rows.T)[:, :limit]


def among(ids, rows, queries, limit):
    return ids[nearest(rows[ids], queries, limit)]


@pytest.fixture(scope="module")
def labelled(akin):
    rows, labels = blobs(8000, range(40), seed=0)
    return akin.load("labelled", rows, "Euclid"), rows, labels


@every_type
def test_any_limit_and_any_filter(akin, labelled, kind):
    path, rows, labels = labelled
    queries, own = blobs(200, range(40), seed=1)
    train(akin, path, type=kind)
    truth = nearest(rows, queries, 1000)
    with by_index(akin):
        search(akin, path, queries)
    for limit in [1, 10, 100, 250, 1000]:
        found = search(akin, path, queries[: 20_000 // limit], limit)
        assert recall(found, truth[: len(found), :limit]) >= 0.95, limit
    for step, limit in [(2, 10), (2, 100), (10, 10), (200, 10)]:
        ids = np.arange(0, len(rows), step)
        found = search(akin, path, queries, limit, {"must": [{"has_id": ids}]})
        assert recall(found, among(ids, rows, queries, limit)) >= 0.95, (step, limit)
    found, right = [], []
    for cluster in range(20):
        others = {"must_not": [{"has_id": np.flatnonzero(labels == cluster)}]}
        found += search(akin, path, queries[own == cluster], 10, others)
        right += list(among(np.flatnonzero(labels != cluster), rows, queries[own == cluster], 10))
    assert recall(found, right) >= 0.95


@pytest.mark.parametrize(
    ("kind", "retrain"), [("ivf_pq", True), ("ivf_pq", False), ("graph", True)]
)
def test_growing_into_new_clusters(start_akin, kind, retrain):
    akin = start_akin()
    rows = np.concatenate([blobs(600, range(10), 0)[0], blobs(5400, range(10, 40), 1)[0]])
    queries, _ = blobs(300, range(10, 40), seed=2)
    truth = nearest(rows, queries)
    path = akin.load("growing", rows[:600], "Euclid")
    train(akin, path, type=kind, retrain=retrain)
    akin.post(f"{path}/points/import", rows[600:])

    def is_settled(state):
        found = recall(search(akin, path, queries), truth)
        assert found >= 0.95
        is_last = (
            state["indexed_points"] == 6000 and state["trained_points"] == (600, 6000)[retrain]
        )
        assert not is_last or abs(state["recall"] - found) < 0.025
        return is_last

    state = state_when(akin, path, is_settled)
    akin.restart()
    assert akin.get(f"{path}/vector-index") == state
    assert state["retrain"] == retrain


def test_a_few_rows_unlike_the_rest_are_measured_by_themselves(start_akin):
    akin = start_akin()
    old, new = blobs(4000, range(10), 0)[0], blobs(700, [50], 1)[0] + 9
    path = akin.load("drift", old, "Euclid")
    before = train(akin, path, retrain=False)
    akin.post(f"{path}/points/import", new[:500])
    assert caught_up(akin, path)["rescore"] > before["rescore"]
    truth = nearest(np.concatenate([old, new[:500]]), new[500:])
    assert recall(search(akin, path, new[500:]), truth) >= 0.95


@every_type
def test_ties_count(akin, kind):
    lengths = np.random.default_rng(0).uniform(0.1, 10, (1000, 1)).astype("f4")
    path = akin.load(f"ties-{kind}", np.tile(clustered(8, 16), (125, 1)) * lengths, "Cosine")
    assert train(akin, path, type=kind)["recall"] >= 0.97


def test_the_target_and_qdrant_s_parameters(akin, labelled):
    path, rows, _ = labelled
    queries, _ = blobs(200, range(40), seed=1)
    truth = nearest(rows, queries)
    state = train(akin, path, recall=0.7)
    assert state["target_recall"] == pytest.approx(0.7)
    usual = search(akin, path, queries)
    assert 0.7 < recall(usual, truth) < 0.96
    assert search(akin, path, queries, hnsw_ef=1, quantization={"oversampling": 0.5}) == usual
    wider = search(akin, path, queries, hnsw_ef=200)
    assert recall(wider, truth) > recall(usual, truth)
    assert search(akin, path, queries, quantization={"oversampling": 20}) == wider
    train(akin, path, recall=0.995)
    assert recall(search(akin, path, queries), truth) > 0.99
