"""Stored XGBoost models give the leaves that XGBoost gives."""

import copy
import gzip
import itertools
import json
import pickle

import numpy as np
import pytest
import xgboost

from tests.support.forests import DATA, array, expected

MODEL = (DATA / "xgb_model.json").read_bytes()
NAMES = (f"model-{n}" for n in itertools.count())


def create(akin, trees, distance="Leaf"):
    path = f"/collections/{next(NAMES)}"
    akin.put(path, {"vectors": {"size": trees, "distance": distance}})
    return path


def leaves(akin, path, features):
    return akin.post(f"{path}/model/leaves", features)["leaves"]


def with_nulls(rows):
    return np.where(np.isnan(rows), None, rows).tolist()


@pytest.mark.parametrize("name", ["xgb_ref", "xgb_query", "xgb_edge", "xgb_cat"])
def test_recorded_leaves(akin, name):
    features, truth = array(f"{name}_features"), array(f"{name}_leaves")
    model = (DATA / "xgb_cat_model.json").read_bytes() if name == "xgb_cat" else MODEL
    path = create(akin, truth.shape[1])
    shape = {"trees": truth.shape[1], "features": features.shape[1]}
    assert akin.put(f"{path}/model", model) == akin.get(f"{path}/model") == shape
    assert leaves(akin, path, features) == truth.tolist()
    assert leaves(akin, path, {"queries": with_nulls(features)}) == truth.tolist()


def test_features_stand_for_leaves_and_the_model_survives_a_restart(start_akin):
    akin = start_akin("--backend", "cpu")
    path = create(akin, 70)
    akin.put(f"{path}/model", MODEL)
    references, queries = array("xgb_ref_features"), array("xgb_query_features")
    akin.post(f"{path}/points/import?input=features", references[:700])
    last = {"id": 700, "vector": {"features": with_nulls(references[700])}}
    akin.put(f"{path}/points", {"points": [last]})
    akin.kill()
    akin.start()

    truth = expected("xgb")["topk"]
    found = akin.arrays(f"{path}/points/query/matrix", queries, limit=100, input="features")
    assert found["ids"].tolist() == truth["ids"]
    found = akin.post(f"{path}/points/query", {"query": {"features": with_nulls(queries[0])}})
    assert [hit["score"] for hit in found["points"]] == truth["counts"][0][:10]
    assert "rows of 64" in akin.refused(400, "POST", f"{path}/model/leaves", queries[:, :63])

    assert akin.delete(f"{path}/model") is True
    akin.refused(404, "GET", f"{path}/model")
    assert "need a model" in akin.refused(400, "POST", f"{path}/model/leaves", queries)


KINDS = {
    "dart": {"booster": "dart", "rate_drop": 0.3},
    "pruned": {"tree_method": "exact", "gamma": 8, "max_depth": 7},
    "categorical": {"max_cat_to_onehot": 1, "max_depth": 6},
    "one_hot": {"max_cat_to_onehot": 1000},
    "multiclass_forest": {"objective": "multi:softprob", "num_class": 3, "num_parallel_tree": 2},
    "vector_leaves": {
        "objective": "multi:softprob",
        "num_class": 3,
        "multi_strategy": "multi_output_tree",
    },
    "stumps": {"gamma": 1e9},
    "leaf_wise": {"grow_policy": "lossguide", "max_depth": 0, "max_leaves": 300},
}


def train(kind):
    rng = np.random.default_rng(0)
    rows = rng.normal(size=(1500, 5)).astype(np.float32)
    rows[:, 0] = rng.integers(0, 70, len(rows))
    labels = (rows[:, 0] % 7 < 3) + 1.0 * (rows[:, 1] * rows[:, 2] > rng.normal(size=len(rows)) / 3)
    rows[rng.random(rows.shape) < 0.1] = np.nan
    options = {}
    if kind in ["categorical", "one_hot"]:
        options = {"feature_types": ["c", "q", "q", "q", "q"], "enable_categorical": True}
    data = xgboost.DMatrix(rows, labels, nthread=1, **options)
    booster = xgboost.train({"nthread": 1} | KINDS[kind], data, 4)
    rows[:300, 0] = np.resize([-1, -0.5, -0.0, 0.9, 2.7, 69.5, 70, 127, 2**24, 3e38], 300)
    truth = booster.predict(xgboost.DMatrix(rows, nthread=1, **options), pred_leaf=True)
    return booster, rows, truth.reshape(len(rows), -1)


@pytest.mark.parametrize("kind", KINDS)
def test_leaves_match_xgboost(akin, kind):
    booster, rows, truth = train(kind)
    model = bytes(booster.save_raw("json"))
    assert kind != "pruned" or b"2147483647" in model.split(b'"split_indices"')[1].split(b"]")[0]
    path = create(akin, truth.shape[1])
    for file in model, bytes(booster.save_raw("ubj")):
        akin.put(f"{path}/model", file)
        assert leaves(akin, path, rows) == truth.tolist()


def test_the_first_trees_are_used_only_on_request(akin):
    path = create(akin, 30)
    assert "expected 30 trees, the vector's size, got 70" in akin.refused(
        400, "PUT", f"{path}/model", MODEL
    )
    assert "trees: expected 30" in akin.refused(400, "PUT", f"{path}/model?trees=20", MODEL)
    assert akin.put(f"{path}/model?trees=30", MODEL)["trees"] == 30
    truth = array("xgb_query_leaves")[:, :30]
    assert leaves(akin, path, array("xgb_query_features")) == truth.tolist()
    assert "got 70" in akin.refused(400, "PUT", f"{create(akin, 80)}/model?trees=80", MODEL)


def test_other_files_are_named(akin):
    path = create(akin, 4)
    booster, rows, _ = train("stumps")
    linear = xgboost.train(
        {"booster": "gblinear"}, xgboost.DMatrix(rows[300:], rows[300:, 0] > 9), 1
    )
    for body, words in [
        (bytes(booster.save_raw("ubj"))[:700], "invalid UBJSON at byte"),
        (b"{i\x01a[$T#L\x7f\xff\xff\xff\xff\xff\xff\xff}", "invalid UBJSON"),
        (b"{i\x01a" + b"[" * 100_000, "less nesting"),
        (bytes(booster.__getstate__()["handle"]), "serialised XGBoost booster"),
        (pickle.dumps(booster), "pickle"),
        (gzip.compress(MODEL), "Content-Encoding"),
        (b"binf\0\0\0?", "old binary format"),
        (b"\0\0\0?" + bytes(150) + b"\x06\0\0\0\0\0\0\0gbtree", "old binary format"),
        (f"booster[0]:\n{booster.get_dump()[0]}".encode(), "dump_model"),
        (b"CBM1\0\0", "CatBoost"),
        (b"age,income\n1,2", "a file that begins `age,income"),
        (bytes(linear.save_raw("json")), "gblinear"),
        (booster.save_config().encode(), "model"),
        (f"[{booster.get_dump(dump_format='json')[0]}]".encode(), "save_model"),
        (MODEL[:5000], "model"),
        (b"", "got none"),
    ]:
        assert words in akin.refused(400, "PUT", f"{path}/model", body)
    assert "got Dot" in akin.refused(400, "PUT", f"{create(akin, 70, 'Dot')}/model", MODEL)


def trees_of(model):
    return model["learner"]["gradient_booster"]["model"]["trees"]


def test_malformed_models_change_nothing(akin):
    good = json.loads((DATA / "xgb_cat_model.json").read_text())
    path = create(akin, 6)
    akin.put(f"{path}/model", good)
    for key, place, value, words in [
        ("left_children", 3, 0, "node 3: its child 0 is reached twice: a cycle"),
        ("right_children", 0, 1, "node 0: its child 1 is reached twice"),
        ("left_children", 2, 31, "node 2: expected a left child from 0 to 30, got 31"),
        ("right_children", 2, -1, "node 2: expected a right child from 0 to 30, got -1"),
        ("left_children", 0, 1.5, "got 1.5"),
        ("split_indices", 0, 4, "node 0: expected a feature from 0 to 3, got 4"),
        ("split_conditions", 0, float("nan"), "node 0: expected a threshold"),
        ("split_type", 0, 1, "node 0: a categorical split has no categories"),
        ("categories_nodes", 0, 31, "expected a node below 31"),
        ("categories_sizes", 4, 8, "node 14: expected its categories within"),
        ("default_left", slice(30, 31), [], "default_left: expected 31 values, got 30"),
        ("left_children", slice(None), [], "got 0"),
    ]:
        bad = copy.deepcopy(good)
        trees_of(bad)[0][key][place] = value
        message = akin.refused(400, "PUT", f"{path}/model", bad)
        assert "tree 0" in message
        assert words in message
    trees_of(good).pop()
    assert "as num_trees says" in akin.refused(400, "PUT", f"{path}/model", good)
    assert leaves(akin, path, array("xgb_cat_features")) == array("xgb_cat_leaves").tolist()


def test_a_model_in_the_layout_of_xgboost_1_0(akin):
    model = json.loads(MODEL)
    for tree in trees_of(model):
        tree["default_left"] = [bool(left) for left in tree["default_left"]]
        for key in [key for key in tree if key.startswith(("categories", "split_type"))]:
            del tree[key]
    path = create(akin, 70)
    akin.put(f"{path}/model", model)
    assert leaves(akin, path, array("xgb_edge_features")) == array("xgb_edge_leaves").tolist()
