"""The graph index: its answers, its life under writes, and its files."""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.support.daemon import BUILD
from tests.support.datasets import clustered, exact_ids, exact_scores, recall
from tests.support.indexes import by_index, caught_up, scanned_queries, search, state_when, train

QUERIES = clustered(100, 24, seed=1)


def graph_of(akin, name, rows, distance="Euclid"):
    path = akin.load(name, rows, distance)
    train(akin, path, type="graph")
    return path


def files_of(akin):
    return sorted(akin.data.rglob("*.index"), key=lambda file: file.stat().st_size)


@pytest.mark.parametrize(("distance", "size"), [("Cosine", 200), ("Dot", 65), ("Euclid", 3)])
def test_scores_are_exact_and_breadth_buys_recall(akin, distance, size):
    lengths = np.random.default_rng(0).lognormal(0, 0.2, (1500, 1)).astype("f4")
    rows, queries = clustered(1500, size) * lengths + 1, clustered(100, size, seed=1) + 1
    path = graph_of(akin, f"scores-{distance}", rows, distance)
    body = {"queries": queries, "params": {"hnsw_ef": 64}}
    with by_index(akin):
        found = akin.arrays(f"{path}/points/query/matrix", body)
        narrow = search(akin, path, queries, hnsw_ef=1)
        alone = search(akin, path, queries[7:8], hnsw_ef=1)
    expected = np.take_along_axis(exact_scores(rows, queries, distance), np.int64(found["ids"]), 1)
    np.testing.assert_allclose(found["scores"], expected, rtol=1e-6, atol=3e-6)
    assert (np.diff(found["scores"]) * (1 if distance == "Euclid" else -1) >= 0).all()
    truth = exact_ids(rows, queries, distance)
    assert 0.8 < recall(narrow, truth) < recall(found["ids"], truth) >= 0.99
    assert alone == narrow[7:8]
    before = scanned_queries(akin)
    assert search(akin, path, queries, exact=True) == truth.tolist()
    assert scanned_queries(akin) == before + len(queries)


@pytest.mark.parametrize("count", [1, 2, 33])
def test_few_rows(akin, count):
    rows = clustered(count, 5)
    path = graph_of(akin, f"few-{count}", rows)
    assert search(akin, path, rows, limit=1, hnsw_ef=1) == [[n] for n in range(count)]


@pytest.mark.parametrize("count", [20, 60])
def test_every_copy_of_a_point_is_found(akin, count):
    rows = clustered(6000, 24)
    rows[100 : 100 + count] = rows[100]
    path = graph_of(akin, f"copies-{count}", rows)
    with by_index(akin):
        found = search(akin, path, rows[100:101], limit=count, hnsw_ef=2 * count)
    assert found == [list(range(100, 100 + count))]


def test_copies_zeros_and_a_huge_row_are_found(akin):
    rows = clustered(1500, 24)
    rows[100:300], rows[300:340], rows[7] = rows[0], 0, 1e17
    path = graph_of(akin, "awkward", rows)
    with by_index(akin):
        [copies] = search(akin, path, rows[:1], limit=100, hnsw_ef=200)
        assert search(akin, path, rows[400:], limit=1, hnsw_ef=32) == [
            [n] for n in range(400, 1500)
        ]
    assert all(n == 0 or 100 <= n < 300 for n in copies)
    assert search(akin, path, rows[7:8], limit=1) == [[7]]


def test_clusters_too_tight_for_int8_are_scanned(akin):
    random = np.random.default_rng(0)
    both = np.float32(random.normal(size=(4, 64))[np.arange(2100) % 4] * 300)
    both += random.normal(size=both.shape)
    path = graph_of(akin, "tight", both[100:])
    truth = exact_ids(both[100:], both[:100], "Euclid")
    assert recall(search(akin, path, both[:100]), truth) >= 0.95


def test_the_same_graph_on_any_number_of_threads(start_akin):
    found = []
    for threads in [1, 3]:
        akin = start_akin("--threads", threads)
        graph_of(akin, "same", clustered(1000, 24))
        found.append(files_of(akin)[-1].read_bytes())
    assert found[0] == found[1]


def test_writes_show_at_once_and_a_restart_links_nothing(start_akin):
    akin = start_akin()
    rows = clustered(3010, 24)
    path = graph_of(akin, "live", rows[:3000])
    akin.post(f"{path}/points/import", rows[3000:])
    rows[5] = QUERIES[0]
    akin.put(f"{path}/points", {"points": [{"id": 5, "vector": rows[5]}]})
    assert search(akin, path, rows[[5, 3009]], limit=1, hnsw_ef=20) == [[5], [3009]]
    gone = {ids[0] for ids in search(akin, path, QUERIES[1:])}
    akin.post(f"{path}/points/delete", {"points": list(gone)})
    state = caught_up(akin, path)
    assert akin.get(path)["indexed_vectors_count"] == 3010 - len(gone)
    with by_index(akin):
        before = search(akin, path, QUERIES, hnsw_ef=10)
        assert search(akin, path, rows[3009:], limit=1, hnsw_ef=20) == [[3009]]
    assert gone.isdisjoint(np.ravel(before))

    akin.stop()
    files = {file: file.stat().st_mtime_ns for file in files_of(akin)}
    assert len(files) >= 3, "the tuning, the built graph, and the changes to it"
    akin.start()
    assert akin.get(f"{path}/vector-index") == state
    with by_index(akin):
        assert search(akin, path, QUERIES, hnsw_ef=10) == before
    assert {file: file.stat().st_mtime_ns for file in files_of(akin)} == files
    akin.delete(f"{path}/vector-index")
    assert files_of(akin) == []


@pytest.mark.parametrize("harm", ["flip", "cut while mapped", "lose all"])
def test_a_damaged_file_is_made_again(start_akin, harm):
    akin = start_akin()
    rows = clustered(1000, 24)
    path = graph_of(akin, "harmed", rows)
    nodes = files_of(akin)[-1]
    if harm == "cut while mapped":
        with nodes.open("r+b") as file:
            file.truncate(5000)
    else:
        akin.stop()
        content = bytearray(nodes.read_bytes())
        content[70_000] ^= 1
        nodes.write_bytes(content)
        for file in files_of(akin) if harm == "lose all" else []:
            file.unlink()
        akin.start()
    truth = exact_ids(rows, QUERIES, "Euclid")
    assert recall(search(akin, path, QUERIES, hnsw_ef=40), truth) >= 0.99
    akin.post(f"{path}/points/import", rows[:1] + 100)
    caught_up(akin, path)
    with by_index(akin):
        assert recall(search(akin, path, QUERIES, hnsw_ef=40), truth) >= 0.99


@pytest.mark.concurrent
def test_overwrites_while_serving_end_in_a_new_graph(start_akin):
    akin = start_akin()
    rows = clustered(1200, 24)
    path = graph_of(akin, "churn", rows)
    size = files_of(akin)[-1].stat().st_size

    def work(step):
        if step % 10 == 0:
            akin.post(f"{path}/points/import?first_id=0", rows)
        return search(akin, path, rows[step : step + 1], limit=1, hnsw_ef=40)

    with ThreadPoolExecutor(3) as pool:
        assert list(pool.map(work, range(60))) == [[[step]] for step in range(60)]
    state_when(akin, path, lambda _: akin.log().count("graph index is ready") >= 2)
    caught_up(akin, path)
    assert sum(file.stat().st_size for file in files_of(akin)) < 1.6 * size


@pytest.mark.heavy
def test_a_graph_larger_than_the_memory_limit(start_akin):
    akin = start_akin("--max-memory", "24M")
    rows = clustered(5000, 1536)
    akin.put("/collections/large", {"vectors": {"size": 1536, "distance": "Cosine"}})
    for part in np.split(rows, 10):
        akin.post("/collections/large/points/import", part)
    train(akin, "/collections/large", type="graph")
    assert sum(file.stat().st_size for file in files_of(akin)) > 24 << 20
    with by_index(akin):
        found = search(akin, "/collections/large", rows[:50], hnsw_ef=40)
    assert recall(found, exact_ids(rows, rows[:50], "Cosine")) >= 0.99


def test_the_gpu_scans_where_it_is_asked_for_or_sooner(start_akin):
    akin = start_akin("--backend", "gpu", "--gpu-module", BUILD / "fake-gpu.so")
    rows = clustered(1000, 24)
    path = graph_of(akin, "either", rows)
    body = {"queries": QUERIES, "params": {"hnsw_ef": 10}}
    truth = exact_ids(rows, QUERIES, "Euclid").tolist()
    for asked, used in [("gpu", "gpu"), ("auto", "gpu"), ("cpu", "cpu")]:
        reply = akin.send("POST", f"{path}/points/query/matrix?backend={asked}", body)
        assert reply.headers["Akin-Backend"] == used
        assert (reply.json()["result"]["ids"] == truth) == (used == "gpu")


def test_auto_index(start_akin):
    akin = start_akin("--auto-index", 500)
    small = akin.load("small", clustered(499, 24), "Cosine")
    leaves = akin.load("leaves", np.ones((600, 3), "i4"), "Leaf")
    large = akin.load("large", clustered(500, 24), "Cosine")
    assert caught_up(akin, large)["type"] == "graph"
    akin.refused(404, "GET", f"{small}/vector-index")
    akin.refused(404, "GET", f"{leaves}/vector-index")
