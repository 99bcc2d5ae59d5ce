"""Indexes as a client lives with them: defaults, writes, restarts, small data and mistakes."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.support.daemon import BUILD
from tests.support.datasets import clustered, exact_ids, read_vecs, recall
from tests.support.indexes import caught_up, search, train

TYPES = ["ivf_flat", "ivf_pq", "pq"]


@pytest.mark.parametrize("distance", ["Cosine", "Dot", "Euclid"])
def test_defaults_reach_the_recall_on_unseen_queries(akin, distance):
    rows, queries = clustered(6000, 33), clustered(300, 33, seed=1)
    path = akin.load(f"recall-{distance}", rows, distance)
    truth = exact_ids(rows, queries, distance)
    for kind in TYPES:
        state = train(akin, path, type=kind)
        assert state["probes"] < state["lists"] or kind == "pq"
        assert recall(search(akin, path, queries), truth) >= 0.95, state
        assert recall(search(akin, path, queries, probes=1, rescore=10), truth) < 0.95
    assert search(akin, path, queries, exact=True) == truth.tolist()


def test_sift_recall(akin, reference_data):
    sift = reference_data / "sift5k"
    path = akin.load("sift", read_vecs(sift / "base.fvecs"), "Euclid")
    for settings in [*({"type": kind} for kind in [*TYPES, "graph"]), {"subvectors": 8}]:
        state = train(akin, path, **settings)
        found = search(akin, path, read_vecs(sift / "query.fvecs"))
        assert recall(found, read_vecs(sift / "truth_l2.ivecs", np.int32)[:, :10]) >= 0.95, state


def test_copies_do_not_flatter_the_measured_recall(akin):
    rows, queries = np.repeat(clustered(500, 16), 12, axis=0), clustered(200, 16, seed=1)
    path = akin.load("copies", rows, "Euclid")
    train(akin, path, type="ivf_pq")
    assert recall(search(akin, path, queries), exact_ids(rows, queries, "Euclid")) >= 0.95


@pytest.mark.parametrize("kind", TYPES)
def test_writes_show_at_once_and_answers_survive_a_restart(start_akin, kind):
    akin = start_akin()
    rows, queries = clustered(3000, 20), clustered(50, 20, seed=1)
    path = akin.load("live", rows[:2000], "Euclid")
    train(akin, path, type=kind)
    for first, last in [(2000, 2001), (2001, 2040), (2040, 2990), (2990, 3000)]:
        akin.post(f"{path}/points/import", rows[first:last])
        assert search(akin, path, rows[last - 1 : last], limit=1) == [[last - 1]]
    gone = {ids[0] for ids in search(akin, path, queries)}
    akin.post(f"{path}/points/delete", {"points": list(gone)})
    before = search(akin, path, queries, probes=2, rescore=12)
    state = caught_up(akin, path)
    assert gone.isdisjoint(np.ravel(before))

    akin.restart()
    assert akin.get(f"{path}/vector-index") == state
    assert search(akin, path, queries, probes=2, rescore=12) == before
    assert akin.delete(f"{path}/vector-index") is True
    assert akin.delete(f"{path}/vector-index") is False
    assert "no vector index" in akin.refused(404, "GET", f"{path}/vector-index")


@pytest.mark.parametrize("count", [1, 30, 111, 255])
def test_few_rows_train(akin, count):
    rows = clustered(count, 16)
    path = akin.load(f"few-{count}", rows, "Cosine")
    for settings in [{"type": "ivf_flat", "lists": 256}, {"lists": 256, "subvectors": 8}]:
        assert train(akin, path, **settings)["lists"] == count
        assert search(akin, path, rows, limit=1) == [[n] for n in range(count)]
    assert len(akin.post(f"{path}/kmeans", {"k": 256})["centroids"]) == count


@pytest.mark.parametrize("distance", ["Cosine", "Dot", "Euclid"])
@pytest.mark.parametrize("value", [0, 2])
def test_equal_rows_train_and_come_back_in_written_order(akin, distance, value):
    path = akin.load(f"equal-{distance}-{value}", np.full((900, 5), value, "f4"), distance)
    for kind in TYPES:
        assert train(akin, path, type=kind)["lists"] == 1
        assert search(akin, path, [[1, 2, 3, 4, 5]], rescore=20) == [list(range(10))]
    found = akin.post(f"{path}/kmeans", {"k": 8})
    assert found["sizes"] == [900]
    assert found["inertia"] == pytest.approx(0, abs=1e-9)


def test_a_rare_distinct_row_gets_its_centroid(akin):
    rows = np.zeros((50_000, 2), "f4")
    rows[31_234] = 1
    found = akin.post(f"{akin.load('rare', rows, 'Euclid')}/kmeans", {"k": 5})
    assert sorted(found["sizes"]) == [1, 49_999]


def test_kmeans_is_as_good_as_scikit_learn(akin):
    from sklearn.cluster import KMeans

    rows = clustered(5000, 16)
    path = akin.load("quality", rows, "Euclid")
    peer = KMeans(64, n_init=1, random_state=0).fit(rows).inertia_
    assert akin.post(f"{path}/kmeans", {"k": 64, "iterations": 100})["inertia"] < 1.02 * peer
    mini = akin.post(f"{path}/kmeans", {"k": 64, "iterations": 100, "batch_size": 512})
    assert mini["inertia"] < 1.08 * peer
    assert sum(mini["sizes"]) == 5000


def test_one_probe_still_fills_the_limit(akin):
    path = akin.load("narrow", clustered(1000, 8), "Euclid")
    for kind in ["ivf_flat", "ivf_pq"]:
        train(akin, path, type=kind, lists=100)
        [ids] = search(akin, path, clustered(1, 8, seed=1), limit=100, probes=1)
        assert len(set(ids)) == 100


def test_codebooks(akin):
    path = akin.load("books", clustered(400, 10), "Euclid")
    train(akin, path, lists=6, subvectors=4, bits=4)
    books = akin.get(f"{path}/vector-index/codebooks")
    assert np.shape(books["centroids"]) == (6, 10)
    assert np.shape(books["codebooks"]) == (4 * 16, 3)


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"subvectors": 11}, "expected 1 to 10"),
        ({"bits": 6}, "expected 4 or 8"),
        ({"lists": 0}, "expected 1 or more"),
        ({"type": "pq", "lists": 4}, "use type ivf_pq"),
        ({"type": "ivf_flat", "bits": 8}, "leave out subvectors and bits"),
        ({"type": "hnsw"}, "ivf_flat"),
        ({"type": "graph", "lists": 4}, "leave out lists"),
        ({"recall": 1}, "exact: true"),
        ({"retrain": "no"}, "retrain"),
        ({"nlist": 4}, "nlist"),
    ],
)
def test_impossible_settings_suggest_a_valid_one(start_akin, settings, words):
    akin = start_akin()
    path = akin.load("c", clustered(20, 10), "Dot")
    assert words in akin.refused(400, "PUT", f"{path}/vector-index", settings)
    akin.refused(404, "GET", f"{path}/vector-index")


def test_nothing_to_train_on(akin):
    akin.put("/collections/empty", {"vectors": {"size": 4, "distance": "Dot"}})
    assert "there are 0" in akin.refused(400, "PUT", "/collections/empty/vector-index", {})
    assert "there are 0" in akin.refused(400, "POST", "/collections/empty/kmeans", {"k": 2})
    leaves = akin.load("leaves", np.ones((4, 3), "i4"), "Leaf")
    assert "got Leaf" in akin.refused(400, "PUT", f"{leaves}/vector-index", {})


def start_held_training(start_akin, tmp_path):
    """A training that the fake GPU holds in its first call until the returned file is removed."""
    orders = tmp_path / "orders"
    flags = ["--backend", "gpu", "--gpu-module", BUILD / "fake-gpu.so"]
    akin = start_akin(*flags, env={"FAKE_GPU_ORDERS": str(orders)})
    path = akin.load("held", clustered(2000, 8), "Euclid")
    orders.write_text("hang 3")  # after the sample's allocation and upload
    assert akin.put(f"{path}/vector-index", {"type": "ivf_pq"})["state"] == "training"
    while orders.read_text():
        assert akin.get(f"{path}/vector-index")["progress"] < 1
    return akin, path, orders


@pytest.mark.concurrent
def test_training_blocks_nothing_and_can_be_cancelled(start_akin, tmp_path):
    akin, path, orders = start_held_training(start_akin, tmp_path)
    akin.put(f"{path}/points", {"points": [{"id": 5000, "vector": [9] * 8}]})
    assert search(akin, path, [[9] * 8], limit=1) == [[5000]]
    assert akin.delete(f"{path}/vector-index") is True
    orders.unlink()
    akin.restart()
    akin.refused(404, "GET", f"{path}/vector-index")


def test_a_killed_training_does_not_come_back(start_akin, tmp_path):
    akin, path, orders = start_held_training(start_akin, tmp_path)
    akin.kill()
    orders.unlink()
    akin.start()
    akin.refused(404, "GET", f"{path}/vector-index")
    assert len(search(akin, path, [[0] * 8])[0]) == 10


@pytest.mark.concurrent
def test_overwrites_retraining_and_searches_together(akin):
    rows = clustered(1500, 64)
    path = akin.load("busy", rows, "Euclid")
    train(akin, path)

    def work(step):
        if step % 20 == 0:
            akin.put(f"{path}/vector-index", {"type": TYPES[step % 3]})
        elif step % 4 == 0:
            akin.post(f"{path}/points/import?first_id=0", rows)
        return search(akin, path, rows[step : step + 1], limit=1)

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(120))) == [[[step]] for step in range(120)]


def test_codes_stay_on_a_gpu_too_small_for_the_vectors(start_akin):
    flags = ["--backend", "gpu", "--gpu-module", BUILD / "fake-gpu.so", "--gpu-memory", "1M"]
    akin = start_akin(*flags)
    rows, queries = clustered(8000, 64), clustered(50, 64, seed=1)
    path = akin.load("large", rows, "Cosine")
    train(akin, path, type="ivf_pq")
    found = akin.arrays(f"{path}/points/query/matrix", queries, backend="gpu")["ids"]
    assert recall(found, exact_ids(rows, queries, "Cosine")) >= 0.95
    exact = {"queries": queries, "params": {"exact": True}}
    assert "gpu-memory" in akin.refused(
        503, "POST", f"{path}/points/query/matrix?backend=gpu", exact
    )
