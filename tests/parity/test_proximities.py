"""Weighted proximities and outliers on every back end, against their definitions and forests."""

import numpy as np
import pytest

from tests.support.forests import (
    array,
    assert_best,
    attach,
    expected,
    load_with_draws,
    proximities,
    ranking,
)

GAP = {"proximity": "gap", "in_bag": "bag"}
LEAF_SIZE = {"proximity": "leaf_size"}


def ask(akin, path, route, queries, params, **options):
    body = {"queries": queries, "using": "leaves", "params": params} | options
    return akin.arrays(f"{path}/points/{route}", body)


def truth_of(queries, rows, draws, params):
    weights = np.float32(params.get("tree_weights", 1))
    return proximities(queries, rows, params.get("proximity", "count"), draws, weights)


@pytest.fixture(scope="module")
def digits(any_backend):
    path = load_with_draws(any_backend, "digits", array("rf_ref_leaves"), array("rf_inbag"))
    attach(any_backend, path, [{"label": label} for label in array("ref_labels").tolist()])
    # The emulator is slow, and every query takes the same path through it.
    return path, array("rf_query_leaves")[: 3 if any_backend.backend == "gpu" else 60]


@pytest.mark.parametrize(("name", "params"), [("leaf_size_weighted", LEAF_SIZE), ("rf_gap", GAP)])
def test_the_best_of_a_real_forest(any_backend, digits, name, params):
    path, queries = digits
    truth = expected("rf")[name]
    found = ask(any_backend, path, "query/matrix", queries, params, limit=truth["k"])
    scores = np.array(truth["scores"][: len(queries)])
    np.testing.assert_allclose(found["scores"], scores, 1e-6)
    is_clear = np.isclose(scores[:, :-1, None], scores[:, None], 1e-6, 0).sum(axis=2) == 1
    ids = np.array(truth["ids"][: len(queries)])
    assert is_clear.mean() > 0.9
    assert np.array_equal(found["ids"][:, :-1][is_clear], ids[:, :-1][is_clear])


def test_gap_by_class_is_the_forests_probability(any_backend, digits):
    path, queries = digits
    found = ask(any_backend, path, "classes", queries, GAP, key="label")
    truth = expected("rf")["rf_gap"]["predict_proba"][: len(queries)]
    np.testing.assert_allclose(found["sum"], truth, 1e-6, 1e-9)


def test_a_regression_forests_prediction_is_the_mean(any_backend):
    from sklearn.ensemble import RandomForestRegressor

    features = np.random.default_rng(0).normal(size=(2103, 3))
    values = 10 + features[3:, 0] * features[3:, 1]
    forest = RandomForestRegressor(9, min_samples_leaf=3, random_state=0).fit(features[3:], values)
    draws = np.transpose(
        [np.bincount(d, minlength=len(values)) for d in forest.estimators_samples_]
    )
    path = load_with_draws(any_backend, "regression", forest.apply(features[3:]), draws, "Dot")
    attach(any_backend, path, [{"value": value} for value in values])
    for limit in None, 500:
        queries = forest.apply(features[:3])
        found = ask(any_backend, path, "mean", queries, GAP, key="value", limit=limit)
        np.testing.assert_allclose(found["mean"], forest.predict(features[:3]), 1e-6)


@pytest.mark.parametrize("params", [LEAF_SIZE, GAP, {"tree_weights": [0, 1.5, 0.25]}])
def test_neighbors_with_themselves_first(any_backend, params):
    """Most points have twins, and some were never drawn, so many do not find themselves."""
    rng = np.random.default_rng(1)
    rows, draws = rng.integers(0, 2, (14, 3)), rng.integers(0, 3, (14, 3))
    path = load_with_draws(any_backend, "twins", rows, draws)
    body = {"using": "leaves", "params": params, "limit": 2, "include_self": True}
    found = any_backend.arrays(f"{path}/points/neighbors", body)
    any_backend.delete(path)
    truth = truth_of(rows, rows, draws, params)
    assert found["neighbors"][:, 0].tolist() == list(range(14))
    np.testing.assert_allclose(found["scores"][:, 0], truth.diagonal(), 1e-6)
    np.fill_diagonal(truth, -1)
    assert_best(found["neighbors"][:, 1:], found["scores"][:, 1:], truth)


def test_writes_count_at_once_and_filters_do_not(any_backend):
    """Over a chunk and a tail. Each write changes the sizes of the queries' leaves."""
    rng = np.random.default_rng(2)
    rows = rng.integers(0, [2, 9, 200, 40, 3, 900, 30, 5, 60], (2203, 9))
    draws = rng.poisson(1, rows.shape)
    path = load_with_draws(any_backend, "written", rows[:2200], draws[:2200])
    queries = rows[[5, 2201]] + [0, 0, 0, 0, 0, 0, 0, 0, 1000]
    live = np.arange(len(rows)) < 2200
    weights = {"tree_weights": rng.random(9)}

    def check(params):
        ids = np.flatnonzero(live)
        truth = truth_of(queries, rows[ids], draws[ids], params)
        passing = ids % 7 != 0
        some = {"must_not": {"has_id": ids[~passing]}}
        every = ask(any_backend, path, "scores", queries, params, filter=some)
        assert np.array_equal(every["ids"], ids[passing])
        np.testing.assert_allclose(every["scores"], truth[:, passing], 1e-6)
        best = ask(any_backend, path, "query/matrix", queries, params, filter=some, limit=30)
        assert best["scores"].tobytes() == (-np.sort(-every["scores"])[:, :30]).tobytes()
        assert_best(np.searchsorted(ids[passing], best["ids"]), best["scores"], truth[:, passing])

    check(GAP)
    draws[2202] = 0
    added = [{"id": n, "vector": {"leaves": rows[n], "bag": draws[n]}} for n in (2200, 2201)]
    added += [{"id": 2202, "vector": {"leaves": rows[2202]}}]
    any_backend.put(f"{path}/points", {"points": added})
    live[2200:] = True
    check(GAP | weights)
    live[100:150] = live[2100] = False
    any_backend.post(f"{path}/points/delete", {"points": np.flatnonzero(~live)})
    check(LEAF_SIZE)
    draws[5] = 255
    any_backend.put(f"{path}/points/vectors", {"points": [{"id": 5, "vector": {"bag": draws[5]}}]})
    check(GAP)
    check(weights)


def test_whole_weights_tie_like_counts(any_backend):
    rng = np.random.default_rng(3)
    rows, weights = rng.integers(0, 3, (2060, 270)), rng.integers(0, 3, 270)
    path = any_backend.load("whole", rows, "Leaf")
    truth = proximities(rows[:1], rows, tree_weights=weights)
    found = ask(
        any_backend, path, "query/matrix", rows[:1], {"tree_weights": weights}, limit=1500, using=""
    )
    assert np.array_equal(found["ids"], ranking(truth, 1500))
    assert np.array_equal(found["scores"], -np.sort(-truth)[:, :1500])


def test_each_search_of_a_batch_has_its_own_proximity(any_backend, digits):
    path, queries = digits
    rows, draws = array("rf_ref_leaves"), array("rf_inbag")
    every = [{}, GAP, GAP, LEAF_SIZE, {"tree_weights": [2] * 51}, {"tree_weights": [3] * 51}]
    searches = [{"query": queries[0], "using": "leaves", "params": params} for params in every]
    found = any_backend.post(f"{path}/points/query/batch", {"searches": searches})
    for params, one in zip(every, found, strict=True):
        ids, scores = ([[hit[name] for hit in one["points"]]] for name in ("id", "score"))
        assert_best(ids, scores, truth_of(queries[:1], rows, draws, params))


def test_a_vote_of_the_best(any_backend, digits):
    path, queries = digits
    best = ask(any_backend, path, "query/matrix", queries, LEAF_SIZE, limit=7)
    found = ask(any_backend, path, "classes", queries, LEAF_SIZE, limit=7, key="label")
    members = array("ref_labels")[best["ids"], None] == np.arange(10)
    np.testing.assert_allclose(
        found["sum"], (members * best["scores"][..., None]).sum(axis=1), 1e-6
    )


def test_outliers_among_those_that_pass(any_backend, digits):
    ids = np.arange(0, 701, 17)
    rows, labels = array("rf_ref_leaves")[ids], array("ref_labels")[ids]
    body = {"using": "leaves", "key": "label", "filter": {"must": {"has_id": ids}}}
    found = any_backend.arrays(f"{digits[0]}/points/outliers", body)
    squares = (proximities(rows, rows) / 51) ** 2 * (labels[:, None] == labels)
    assert np.array_equal(found["ids"], ids)
    np.testing.assert_allclose(found["raw"], len(ids) / squares.sum(axis=1), 1e-12)
