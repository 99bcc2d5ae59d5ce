"""Outliers, forests trained here, and what the proximities refuse."""

import numpy as np
import pytest

from tests.support.forests import array, attach, expected, load_labelled, load_with_draws

GAP = {"proximity": "gap", "in_bag": "bag"}


@pytest.mark.parametrize("forest", ["rf", "xgb"])
def test_outliers_of_real_forests(akin, forest):
    labels = array("ref_labels").tolist()
    path = load_labelled(akin, forest, array(f"{forest}_ref_leaves"), "Leaf", labels)
    found = akin.post(f"{path}/points/outliers", {"key": "label"})
    assert found["ids"] == list(range(701))
    for name, values in expected(forest)["outlier"].items():
        np.testing.assert_allclose(found[name], values, 0, 1e-8)


def test_outliers_need_one_class_and_some_spread(akin):
    rows = [[1, 1], [1, 1], [1, 2], [1, 1], [5, 5]]
    path = load_labelled(akin, "few", rows, "Leaf", ["a", "a", "a", None, "b"])
    route = f"{path}/points/outliers"
    found = akin.post(route, {"key": "label"})
    assert found["ids"] == [0, 1, 2, 4]
    assert found["raw"] == pytest.approx([4 / 2.25, 4 / 2.25, 4 / 1.5, 4])
    assert found["scaled"] == [None] * 4
    assert akin.post(route, {"key": "other"}) == {"ids": [], "raw": [], "scaled": []}
    assert "key" in akin.refused(400, "POST", route, {})
    assert "no queries" in akin.refused(400, "POST", route, {"key": "label", "queries": rows})
    akin.post(f"{path}/points/payload", {"points": [2], "payload": {"label": ["a", "b"]}})
    assert "point 2: expected one class, got 2" in akin.refused(
        400, "POST", route, {"key": "label"}
    )
    dense = akin.load("dense", np.eye(2), "Dot")
    assert "Leaf" in akin.refused(400, "POST", f"{dense}/points/outliers", {"key": "label"})


def test_gap_by_class_is_predict_proba(akin):
    from sklearn.datasets import load_wine
    from sklearn.ensemble import RandomForestClassifier

    features, labels = load_wine(return_X_y=True)
    forest = RandomForestClassifier(20, max_depth=3, random_state=0).fit(features[::2], labels[::2])
    draws = np.transpose([np.bincount(d, minlength=89) for d in forest.estimators_samples_])
    path = load_with_draws(akin, "wine", forest.apply(features[::2]), draws)
    attach(akin, path, [{"label": label} for label in labels[::2].tolist()])
    queries = forest.apply(features[1::2])
    found = akin.arrays(f"{path}/points/classes", queries, using="leaves", key="label", **GAP)
    np.testing.assert_allclose(found["sum"], forest.predict_proba(features[1::2]), 1e-6)


@pytest.fixture(scope="module")
def mixed(akin):
    distances = {"leaves": "Leaf", "bag": "Leaf", "reals": "Dot", "unit": "Cosine"}
    vectors = {name: {"size": 2, "distance": distance} for name, distance in distances.items()}
    akin.put("/collections/mixed", {"vectors": vectors | {"long": {"size": 3, "distance": "Leaf"}}})
    vector = {"leaves": [1, 2], "bag": [1, 256], "reals": [1, 0.5]}
    akin.put("/collections/mixed/points", {"points": [{"id": 7, "vector": vector}]})
    return "/collections/mixed/points"


REFUSED = [
    ({"proximity": "gini"}, "proximity"),
    ({"proximity": "gap"}, "in_bag is required"),
    ({"in_bag": "bag"}, "in_bag is only for"),
    (GAP | {"in_bag": "nothing"}, "in_bag: Not existing vector name"),
    (GAP | {"in_bag": "leaves"}, "in_bag: expected another vector"),
    (GAP | {"in_bag": "long"}, "in_bag: expected a vector of size 2"),
    (GAP | {"in_bag": "unit"}, "in_bag: a Cosine vector"),
    (GAP | {"in_bag": "reals"}, "in_bag: point 7, tree 1: expected a whole number"),
    (GAP, "from 0 to 255, got 256"),
    ({"tree_weights": [1]}, "tree_weights: expected 2, one for each tree, got 1"),
    ({"tree_weights": []}, "tree_weights"),
    ({"tree_weights": [1, -1]}, "tree_weights[1]"),
    ({"tree_weights": [3e38, 3e38]}, "tree_weights[0]"),
    ({"tree_weights": [1, None]}, "tree_weights"),
]
ROUTES = {
    "query": {"query": [1, 2]},
    "query/matrix": {"queries": [[1, 2]]},
    "scores": {"queries": [[1, 2]]},
    "classes": {"queries": [[1, 2]], "key": "k"},
    "mean": {"queries": [[1, 2]], "key": "k"},
    "neighbors": {},
}


@pytest.mark.parametrize("route", ROUTES)
def test_bad_parameters_are_named(akin, mixed, route):
    def refusal(using, params):
        body = ROUTES[route] | {"using": using, "params": params}
        return akin.refused(400, "POST", f"{mixed}/{route}", body)

    for params, words in REFUSED:
        assert words in refusal("leaves", params)
    assert "only for the distance Leaf" in refusal("reals", {"proximity": "leaf_size"})


def test_an_empty_collection_has_no_proximities(akin):
    path = "/collections/empty"
    akin.put(path, {"vectors": {name: {"size": 2, "distance": "Leaf"} for name in ("a", "bag")}})
    body = {"queries": [[1, 2]], "using": "a", "params": GAP}
    assert akin.post(f"{path}/points/query/matrix", body) == {"ids": [[]], "scores": [[]]}
    assert akin.post(f"{path}/points/mean", body | {"key": "k"}) == {"mean": [None]}
