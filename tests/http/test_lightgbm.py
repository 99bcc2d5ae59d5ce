"""Stored LightGBM models give the leaves that LightGBM gives."""

import re

import lightgbm
import numpy as np
import pytest

from tests.http.test_model import create, leaves, with_nulls

CATEGORICAL = {"min_data_per_group": 2, "cat_smooth": 1}
KINDS = {
    "plain": {},
    "no_missing": {"use_missing": False},
    "zero_as_missing": {"zero_as_missing": True},
    "categorical": CATEGORICAL,
    "one_hot": CATEGORICAL | {"max_cat_to_onehot": 1000},
    "multiclass": {"objective": "multiclass", "num_class": 3},
    "random_forest": {"boosting": "rf", "bagging_fraction": 0.6, "bagging_freq": 1},
    "dart": {"boosting": "dart"},
    "linear": {"linear_tree": True},
    "stump": {"min_gain_to_split": 1e9},
}


def train(kind, seed=0):
    rng = np.random.default_rng(seed)
    rows = rng.normal(size=(1000, 6))
    rows[:, 0] = rng.integers(0, 70, len(rows))
    rows[:, 3] = rng.integers(-1, 2, len(rows))
    rows[:, 1:5][rng.random((len(rows), 4)) < 0.15] = 0
    rows[:, :3][rng.random((len(rows), 3)) < 0.1] = np.nan  # the last three have never had a gap
    labels = (rows[:, 0] % 7 < 3) + 1.0 * (rows[:, 1] * rows[:, 3] > rows[:, 4] / 3)
    labels[np.isnan(rows[:, 2])] = 2
    options = {"verbose": -1, "num_threads": 1, "seed": seed, "min_data_in_leaf": 3} | KINDS[kind]
    data = lightgbm.Dataset(rows, labels, categorical_feature=[0] * ("cat_smooth" in options))
    return lightgbm.train(options, data, 4), rows


def with_edge_cases(rows, text, seed):
    """Values on and beside each threshold, gaps everywhere, and what is no category."""
    rng = np.random.default_rng(seed)
    found = " ".join(re.findall(r"^threshold=(.*)", text, re.MULTILINE)).split()
    edges = np.array([value for value in map(float, found) if abs(value) < 1e30])
    odd = [np.nan] * 9 + [0, -0.0, 1e-36, -1e-36, 1e-30, -1, -0.5, 0.9, 69.5, 70, 2**31, 3e38]
    odd += [np.inf, -np.inf] * 2
    pool = np.concatenate([edges, np.nextafter(edges, 9e9), np.nextafter(edges, -9e9), odd * 12])
    return np.vstack(
        [rows, np.where(rng.random(rows.shape) < 0.5, rng.choice(pool, rows.shape), rows)]
    )


@pytest.mark.parametrize("seed", [0, 1])
@pytest.mark.parametrize("kind", KINDS)
def test_leaves_match_lightgbm(akin, kind, seed):
    booster, rows = train(kind, seed)
    text = booster.model_to_string()
    decisions = set(" ".join(re.findall(r"^decision_type=(.*)", text, re.MULTILINE)).split())
    wanted = {"plain": {"2", "8", "10"}, "zero_as_missing": {"4", "6"}, "categorical": {"9"}}
    assert decisions >= wanted.get(kind, set())
    rows = with_edge_cases(rows, text, seed)
    path = create(akin, booster.num_trees())
    assert akin.put(f"{path}/model", text.encode()) == {"trees": booster.num_trees(), "features": 6}
    for array in rows, rows.astype(np.float32):
        truth = booster.predict(array, pred_leaf=True, num_threads=1).reshape(len(rows), -1)
        assert leaves(akin, path, array) == truth.tolist()
    truth = booster.predict(rows[-200:], pred_leaf=True, num_threads=1).reshape(200, -1)
    assert leaves(akin, path, {"queries": with_nulls(rows[-200:])}) == truth.tolist()


def test_a_file_from_windows_and_the_first_trees(akin):
    booster, rows = train("categorical")
    path = create(akin, 3)
    saved = booster.model_to_string().replace("\n", "\r\n").encode("utf-8-sig")
    akin.put(f"{path}/model?trees=3", saved)
    assert leaves(akin, path, rows) == booster.predict(rows, pred_leaf=True)[:, :3].tolist()


def test_malformed_models_change_nothing(akin):
    booster, rows = train("categorical")
    good = booster.model_to_string()
    path = create(akin, 4)
    akin.put(f"{path}/model", good.encode())
    for pattern, replacement, words in [
        (r"left_child=\S+", "left_child=0", "tree 0: node 0: its child 0 is reached twice"),
        (r"left_child=\S+", "left_child=30", "expected a child from 0 to 29, got 30"),
        (r"right_child=\S+", "right_child=-32", "expected a leaf from 0 to 30, got 31"),
        (r"split_feature=\S+", "split_feature=6", "expected a feature from 0 to 5, got 6"),
        (r"\nthreshold=\S+ ", "\nthreshold=", "threshold= expected 30 values, got fewer"),
        (r"\nthreshold=\S+", "\nthreshold=nan", "expected numbers, got `nan`"),
        (r"decision_type=\S+", "decision_type=12", "expected a decision type from 0 to 11"),
        (r"num_cat=\d+", "num_cat=0", "expected a set of categories"),
        (r"cat_boundaries=0", "cat_boundaries=99", "expected a boundary"),
        (r"num_leaves=\d+", "num_leaves=0", "num_leaves= expected 1 to"),
        (r"feature_names=\S+ ", "feature_names=", "feature_names: expected 6, got 5"),
        (r"Column_1 ", "Column_0 ", "two features are named `Column_0`"),
        (r"pandas_categorical:.*", "pandas_categorical:[[1", "pandas_categorical: invalid JSON"),
        (r"(?s)end of trees.*", "", "cut short"),
        (r"(?s)end of parameters.*", "", "cut short"),
    ]:
        bad = re.sub(pattern, replacement, good, count=1)
        assert words in akin.refused(400, "PUT", f"{path}/model", bad.encode())
    assert "LightGBM's dump_model()" in akin.refused(
        400, "PUT", f"{path}/model", booster.dump_model()
    )
    assert leaves(akin, path, rows) == booster.predict(rows, pred_leaf=True).tolist()
