"""The CPU's lists of rows by leaf, tables of sizes, early stopping and screen change no answer."""

import numpy as np
import pytest

from tests.support.daemon import Daemon
from tests.support.forests import load_with_draws, proximities, ranking, shared_leaves
from tests.support.segments import usage

TREES = 70
GAP = {"proximity": "gap", "in_bag": "bag"}


def forest_rows(count, highest_leaf, seed=0):
    """Families of rows that share many leaves. A few leaves are large, and most numbers unused."""
    rng = np.random.default_rng(seed)
    families = rng.integers(0, highest_leaf + 1, (300, TREES))[rng.integers(0, 300, count)]
    rows = np.where(rng.random((count, TREES)) < 0.3, families, 0)
    rows += (rows == 0) * rng.integers(0, highest_leaf + 1, rows.shape)
    rows[::9, 3] = 17
    return rows.astype(np.uint32)


def assert_plain_search(akin, path, queries, rows, ids, limit, **options):
    counts = shared_leaves(queries, rows[ids])
    body = {"queries": queries, "limit": limit} | options
    found = akin.arrays(f"{path}/points/query/matrix", body)
    assert np.array_equal(found["ids"], ids[ranking(counts, limit)])
    assert np.array_equal(found["scores"], -np.sort(-counts)[:, :limit])


@pytest.fixture(scope="module", params=["portable", "auto"])
def cpu(request, tmp_path_factory):
    flags = ["--backend", "cpu", "--instruction-set", request.param]
    with Daemon(tmp_path_factory.mktemp(request.param), flags) as daemon:
        yield daemon


@pytest.mark.parametrize(
    ("highest_leaf", "is_listed"), [(500, True), (20_000, True), (10**6, False)]
)
def test_counts_are_exact_with_either_directory_or_none(cpu, highest_leaf, is_listed):
    rows = forest_rows(17_000, highest_leaf)
    path = cpu.load(f"up-to-{highest_leaf}", rows, "Leaf")
    ids = np.arange(len(rows))
    edges = np.repeat([[0], [highest_leaf], [highest_leaf + 1], [2**32 - 1]], TREES, axis=1)
    queries = np.concatenate([rows[[0, 16_999]], edges])
    before = usage(cpu, path)
    assert before["segments"] > 0
    assert_plain_search(cpu, path, queries, rows, ids, 100)
    grown = (usage(cpu, path)["vector_bytes"] - before["vector_bytes"]) / (18_432 * TREES)
    assert 2 < grown <= 2.5 if is_listed else grown == 0
    assert_plain_search(cpu, path, queries[:1], rows, ids, 17_000)
    some = ids[3000:9000:5]
    only = {"filter": {"must": {"has_id": some}}}
    assert_plain_search(cpu, path, queries[:2], rows, some, 10, **only)
    for passing, options in (ids, {}), (some, only):
        found = cpu.arrays(f"{path}/points/scores", {"queries": queries[:1]} | options)
        assert np.array_equal(found["scores"], shared_leaves(queries[:1], rows[passing]))
    cpu.delete(path)


@pytest.mark.heavy
def test_proximities_span_segments_chunks_and_the_tail(any_backend):
    rows = forest_rows(19_100, 3000)
    draws = np.random.default_rng(1).poisson(1, rows.shape).astype(np.uint8)
    path = load_with_draws(any_backend, "spanning", rows[:17_000], draws[:17_000])
    any_backend.post(f"{path}/points/import?using=leaves", rows[17_000:])
    draws[17_000:] = 0
    any_backend.post(f"{path}/points/delete", {"points": list(range(9, 900, 9))})
    ids = np.setdiff1d(np.arange(len(rows)), range(9, 900, 9))
    assert usage(any_backend, path)["segments"] > 0
    queries = rows[:1]
    assert_plain_search(any_backend, path, queries, rows, ids, 300, using="leaves")
    for params in GAP, {"proximity": "leaf_size"}:
        truth = proximities(queries, rows[ids], params["proximity"], draws[ids])
        body = {"queries": queries, "using": "leaves", "params": params}
        scores = any_backend.arrays(f"{path}/points/scores", body)["scores"]
        np.testing.assert_allclose(scores, truth, 1e-6)
        found = any_backend.arrays(f"{path}/points/query/matrix", body | {"limit": 300})
        assert np.array_equal(found["ids"], ids[ranking(scores, 300)])


@pytest.mark.heavy
def test_lists_follow_imports_merges_and_restarts(start_akin):
    akin = start_akin("--backend", "cpu")
    rows = forest_rows(105_000, 2000)
    path = akin.load("growing", rows[:70_000], "Leaf")
    queries = rows[[1, 69_999, 104_999]]
    for end in 70_000, 87_500, 105_000:
        if end > 70_000:
            akin.post(f"{path}/points/import", rows[end - 17_500 : end])
        assert_plain_search(akin, path, queries, rows, np.arange(end), 50)
        assert 2 < usage(akin, path)["vector_bytes"] / rows[:end].size < 2.5
    akin.post(f"{path}/points/delete", {"points": list(range(40_000, 60_000))})
    left = np.r_[:40_000, 60_000:105_000]
    assert_plain_search(akin, path, queries, rows, left, 50)
    akin.restart()
    assert_plain_search(akin, path, queries, rows, left, 50)


@pytest.mark.heavy
def test_planes_serve_where_lists_would_crowd_the_memory(start_akin):
    akin = start_akin("--backend", "cpu", "--max-memory", "24M")
    rows = forest_rows(105_000, 2000)
    path = akin.load("crowded", rows, "Leaf")
    assert_plain_search(akin, path, rows[[1, 104_999]], rows, np.arange(len(rows)), 50)
    assert usage(akin, path)["vector_bytes"] < 1.5 * rows.size


def test_counts_from_lists_pass_a_byte(cpu):
    rng = np.random.default_rng(4)
    rows = rng.integers(0, 700, (4096, 600), np.uint16)
    for row, shared in enumerate([255, 256, 257, 511, 512, 600], 2045):
        rows[row, :shared] = rows[0, :shared]
    path = cpu.load("long", rows, "Leaf")
    before = usage(cpu, path)["vector_bytes"]
    for limit in 2, 4, 30:
        assert_plain_search(cpu, path, rows[:1], rows, np.arange(len(rows)), limit)
    assert usage(cpu, path)["vector_bytes"] - before > 2 * rows.size


@pytest.mark.parametrize("leaves", [40, 300])
def test_rows_that_match_only_late_are_not_given_up(cpu, leaves):
    """Twenty rows match in 100 trees. Later ones tie or pass them with the last trees alone, so at
    each check they are just within reach, while the second chunk has no hope."""
    rng = np.random.default_rng(5)
    rows = rng.integers(1, leaves, (5 * 2048 + 9, 165))
    rows[:20, :100] = 0
    for row, shared in (4100, 99), (6200, 100), (8200, 101), (10_245, 165):
        rows[row, -shared:] = 0
    path = cpu.load(f"late-{leaves}", rows, "Leaf")
    queries, ids = np.concatenate([rows[[10_245, 0]], rows[3000:3004]]), np.arange(len(rows))
    for count, limit in (1, 3), (1, 20), (6, 1), (6, 23):
        assert_plain_search(cpu, path, queries[:count], rows, ids, limit)
    others = {"must_not": {"has_id": ids[2:20]}}
    assert_plain_search(cpu, path, queries, rows, np.delete(ids, ids[2:20]), 6, filter=others)


@pytest.mark.parametrize(
    ("trees", "orders_of_magnitude"), [(53, 0), (53, 1), (53, 30), (2, 1), (300, 0.1)]
)
def test_the_screen_keeps_the_best_weighted_rows(cpu, trees, orders_of_magnitude):
    """Every score is computed without a screen. Many rows have twins, which tie."""
    rng = np.random.default_rng(6)
    rows = rng.geometric(0.2, (7000, trees))[rng.integers(0, 7000, 4 * 2048 + 30)]
    path = cpu.load(f"screened-{trees}-{orders_of_magnitude}", rows, "Leaf")
    weights = 10 ** (rng.uniform(-1, 1, trees) * orders_of_magnitude)
    weights[::9] = 0
    weights[::18] = -0.0
    queries = np.concatenate([rows[-3:], [[99] * trees]])
    for proximity in "count", "leaf_size":
        body = {"queries": queries, "params": {"proximity": proximity, "tree_weights": weights}}
        scores = cpu.arrays(f"{path}/points/scores", body)["scores"]
        for limit in 1, 200, 5000:
            found = cpu.arrays(f"{path}/points/query/matrix", body | {"limit": limit})
            assert np.array_equal(found["ids"], ranking(scores, limit))
            assert np.array_equal(found["scores"], -np.sort(-scores)[:, :limit])


def assert_sizes_are_those_of(akin, path, rows, ids):
    queries = np.concatenate([rows[[1, -1]], np.full((1, TREES), 2**32 - 1, np.uint32)])
    body = {"queries": queries, "params": {"proximity": "leaf_size"}}
    scores = akin.arrays(f"{path}/points/scores", body)["scores"]
    np.testing.assert_allclose(scores, proximities(queries, rows[ids], "leaf_size"), 1e-6)


@pytest.mark.heavy
def test_tables_of_leaf_sizes_follow_writes_and_restarts(start_akin):
    """The leaves are too large for lists. One row more or less in a leaf would show."""
    akin = start_akin("--backend", "cpu")
    rows = np.random.default_rng(7).integers(0, 40, (38_000, TREES), np.uint32)
    path = akin.load("sized", rows[:17_000], "Leaf")
    ids = np.arange(17_000)
    before = usage(akin, path)["vector_bytes"]
    assert_sizes_are_those_of(akin, path, rows, ids)
    assert 0 < usage(akin, path)["vector_bytes"] - before < rows[ids].size / 4
    for end in 17_010, 20_000, 38_000:
        akin.post(f"{path}/points/import", rows[ids[-1] + 1 : end])
        ids = np.r_[ids, ids[-1] + 1 : end]
        assert_sizes_are_those_of(akin, path, rows, ids)
        for gone in ids[[0, -2]], ids[5:-1:97], ids[2000:4500]:
            akin.post(f"{path}/points/delete", {"points": gone})
            ids = np.setdiff1d(ids, gone)
            assert_sizes_are_those_of(akin, path, rows, ids)
    rows[ids[7]] = rows[1]
    akin.put(f"{path}/points", {"points": [{"id": ids[7], "vector": rows[1]}]})
    assert_sizes_are_those_of(akin, path, rows, ids)
    akin.restart()
    assert_sizes_are_those_of(akin, path, rows, ids)


def test_leaves_with_high_numbers_get_no_table(cpu):
    rows = np.random.default_rng(8).integers(0, 40, (17_000, TREES), np.uint32) * 10**8
    path = cpu.load("high", rows, "Leaf")
    before = usage(cpu, path)
    assert before["segments"] > 0
    assert_sizes_are_those_of(cpu, path, rows, np.arange(len(rows)))
    assert usage(cpu, path)["vector_bytes"] == before["vector_bytes"]
