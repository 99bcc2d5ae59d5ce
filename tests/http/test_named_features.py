"""Features by name and categories by value give the leaves that the model's library gives."""

import json

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost

from tests.http.test_model import create, leaves
from tests.support.daemon import ROOT

DATA = ROOT / "tests" / "data" / "models"
CSV = {"Content-Type": "text/csv"}
LINES = {"Content-Type": "application/x-ndjson"}
LIBRARIES = ["lightgbm", "json", "ubj"]


def make_frame(rows=300):
    rng = np.random.default_rng(0)

    def category(values, **options):
        return pd.Categorical(rng.choice(np.array(values, object), rows), values, **options)

    frame = pd.DataFrame(
        {
            "is new": rng.random(rows) < 0.5,
            "size": category(["small", "medium", "large"], ordered=True),
            "city": category([" Leeds", "Köln", "NA", 'New "York", NY', "Zürich"]),
            "cyl": category([8, 4, 6, -3]),
            "zip": category(["01234", "2", "10"]),
            "price": rng.normal(size=rows),
            "n": rng.integers(0, 3, rows),
        }
    )
    frame.loc[::11, "city"] = frame.loc[::13, "price"] = np.nan
    return frame


def fit(library, frame, **options):
    """The model's file, and the library's leaves for any frame. Every column matters to it."""
    numbers = frame.apply(lambda c: c.cat.codes if c.dtype == "category" else c).astype(float)
    labels = np.sin(numbers.fillna(5) * 2).sum(axis=1)
    if library == "lightgbm":
        settings = {"verbose": -1, "num_threads": 1, "min_data_per_group": 2, "min_data_in_leaf": 2}
        booster = lightgbm.train(settings, lightgbm.Dataset(frame, labels, **options), 6)
        assert booster.feature_importance().all()
        return booster.model_to_string().encode(), lambda f: booster.predict(
            f, pred_leaf=True
        ).tolist()

    def data(rows, *labels):
        return xgboost.DMatrix(rows, *labels, enable_categorical=True, nthread=1, **options)

    booster = xgboost.train({"nthread": 1}, data(frame, labels), 6)
    assert len(booster.get_score()) == frame.shape[1]
    return bytes(booster.save_raw(library)), lambda f: booster.predict(
        data(f), pred_leaf=True
    ).tolist()


def store(akin, library, frame, query="", **options):
    file, predict = fit(library, frame, **options)
    path = create(akin, 6)
    akin.put(f"{path}/model{query}", file)
    return path, predict


def records(frame):
    cells = frame.astype(object).where(frame.notna(), None)
    return cells.to_dict("records")


def stored(akin, path):
    return akin.post(f"{path}/points/scroll", {"limit": 1000, "with_vector": True})["points"]


def imported(akin, path, text, query="", headers=CSV):
    url = f"{path}/points/import?input=features&first_id=0{query}"
    count = akin.post(url, text.encode(), headers=headers)["imported"]
    return [point["vector"] for point in stored(akin, path)[:count]]


def refusal(akin, path, text, headers=CSV):
    url = f"{path}/points/import?input=features"
    return akin.refused(400, "POST", url, text.encode(), headers=headers)


@pytest.fixture(scope="module", params=LIBRARIES)
def trained(request, akin):
    frame = make_frame()
    path, predict = store(akin, request.param, frame)
    return path, frame, predict(frame), request.param


@pytest.mark.parametrize(
    ("name", "truth"),
    [
        ("numbered-features", [1, 2]),
        ("swapped-features", [1, 2]),
        ("integer-categories", [1, 2, 1, 1, 2, 1]),
    ],
)
def test_recorded_tables(akin, name, truth):
    path = create(akin, 1)
    akin.put(f"{path}/model", (DATA / f"{name}.json").read_bytes())
    assert imported(akin, path, (DATA / f"{name}.csv").read_text()) == [[leaf] for leaf in truth]


def test_json_by_name(akin, trained):
    path, frame, truth, _ = trained
    rows = records(frame[frame.columns[::-1]])
    assert leaves(akin, path, {"queries": rows}) == truth
    assert leaves(akin, path, {"queries": [{"features": row} for row in rows]}) == truth
    points = [{"id": n, "vector": {"features": row}} for n, row in enumerate(rows)]
    akin.put(f"{path}/points", {"points": points})
    assert [point["vector"] for point in stored(akin, path)] == truth
    best = akin.post(f"{path}/points/query", {"query": {"features": rows[7]}})["points"][0]
    assert (best["score"], truth[best["id"]]) == (6, truth[7])
    found = akin.post(f"{path}/points/query/matrix", {"queries": rows[7:8], "input": "features"})
    assert found["ids"][0][0] == best["id"]


def test_tables_in_any_order_keep_their_other_columns(akin, trained):
    path, frame, truth, _ = trained
    table = frame[frame.columns[::-1]].assign(label="x", v0=1)
    for text in (
        table.to_csv(),
        table.rename(columns={name: name.upper() for name in frame}).to_csv(),
        table.to_csv(index=False, sep=";", decimal=",").replace("True", "TRUE"),
        "Cars, spring\n\n" + table.to_csv(index=False, sep="\t", na_rep="NaN"),
    ):
        assert imported(akin, path, text) == truth
        assert stored(akin, path)[0]["payload"] == {"label": "x", "v0": 1}
    for wrap in (
        lambda row: row | {"label": "y"},
        lambda row: {"features": row, "label": "y"},
        lambda row: {"vector": {"features": row}, "payload": {"label": "y"}},
    ):
        text = "".join(json.dumps(wrap(row)) + "\n" for row in records(frame))
        assert imported(akin, path, text, headers=LINES) == truth
        assert stored(akin, path)[0]["payload"] == {"label": "y"}


def test_what_holds_codes(akin, trained):
    path, frame, truth, _ = trained
    codes = frame.apply(lambda c: c.cat.codes.replace(-1, np.nan) if c.dtype == "category" else c)
    codes = codes.astype(float)
    assert leaves(akin, path, codes.to_numpy()) == truth
    assert imported(akin, path, codes.to_csv(index=False, header=False)) == truth
    assert imported(akin, path, codes.to_csv(index=False, header=list("abcdefg"))) == truth
    assert imported(akin, path, codes.to_csv(index=False), "&vector_columns=1:7") == truth
    assert imported(akin, path, codes[codes.columns[::-1]].to_csv(), "&categories=codes") == truth
    assert leaves(akin, path, {"queries": records(codes.assign(cyl=frame.cyl))}) == truth
    mixed = frame.assign(cyl=codes.cyl)
    points = [{"id": n, "vector": {"features": row}} for n, row in enumerate(records(mixed))]
    akin.put(f"{path}/points?categories=codes", {"points": points})
    assert [point["vector"] for point in stored(akin, path)] == truth
    assert "categories=codes" in refusal(akin, path, frame.assign(zip=0).to_csv())
    assert "values or codes" in akin.refused(400, "GET", f"{path}/model?categories=x")


def test_refusals_name_the_feature(akin, trained):
    path, frame, _, _ = trained
    row = records(frame)[1]
    lacking = frame.drop(columns=["cyl", "price"])
    assert "`cyl`, `price` are missing" in refusal(akin, path, lacking.to_csv())
    assert "`cyl`, `price` are" in refusal(akin, path, json.dumps(records(lacking)[0]), LINES)
    assert "two columns are named `n`" in refusal(akin, path, frame[[*frame, "n"]].to_csv())
    assert "line 2, column 7 (price)" in refusal(akin, path, frame.assign(price="low").to_csv())
    for bad, words in [
        (records(lacking)[0], "`cyl`, `price` are missing"),
        (
            records(frame.rename(columns={"n": "m"}))[0],
            "no feature `m`, and the model's feature `n`",
        ),
        (row | {"colour": 1}, "no feature `colour`"),
        (row | {"price": "low"}, "feature `price`: expected a number, got `low`"),
        (row | {"price": [1]}, "feature `price`: expected a number, a boolean"),
        (row | {"city": True}, "feature `city`: got `true`"),
    ]:
        body = {"query": {"features": bad}}
        assert words in akin.refused(400, "POST", f"{path}/points/query", body)


def test_a_new_category_is_treated_as_its_library_does(akin, trained):
    path, frame, _, library = trained
    for column, value in ("city", "Oslo"), ("cyl", 5):
        body = {"queries": records(frame.assign(**{column: value}))}
        if library == "lightgbm":
            gaps = {"queries": records(frame.assign(**{column: None}))}
            assert leaves(akin, path, body) == leaves(akin, path, gaps)
        else:
            message = akin.refused(400, "POST", f"{path}/model/leaves", body)
            assert f"feature `{column}`: got `{value}`" in message


@pytest.mark.parametrize("library", LIBRARIES)
@pytest.mark.parametrize(
    "columns",
    [
        {"city": ["New York", "San Diego", "Los Angeles"]},
        {"colour": ["red", "green", "colour"], "cap shape": ["flat", "bell"]},
        {" work": [" Private", " State"], "2019": [1.5, 2.5, 3.5]},
        {"wide": [3, 2**40, 2**40 + 1], "id": np.arange(120)},
    ],
)
def test_awkward_tables(akin, library, columns):
    frame = pd.DataFrame({name: np.resize(values, 120) for name, values in columns.items()})
    frame = frame.astype({name: "category" for name in frame if name not in ("2019", "id")})
    path, predict = store(akin, library, frame)
    assert imported(akin, path, frame[frame.columns[::-1]].to_csv(index=False)) == predict(frame)


def test_lightgbm_lists_find_their_columns(akin):
    frame = make_frame()[["is new", "n", "cyl", "price"]]
    frame.insert(1, "stars", pd.Categorical(np.resize([10, 30, 20, 20], 300), ordered=True))
    frame["flag"] = pd.Categorical(np.resize([True, True, False], 300), [True, False])
    frame["n"] = np.resize([0, 1, 7, 9, 12], 300)
    path, predict = store(akin, "lightgbm", frame, categorical_feature=["n", "cyl", "flag"])
    assert leaves(akin, path, {"queries": records(frame)}) == predict(frame)
    assert imported(akin, path, frame.to_csv()) == predict(frame)

    # Nothing in the file tells these two apart.
    frame = frame[["stars"]].assign(count=np.resize([0, 1, 2], 300))
    path, predict = store(akin, "lightgbm", frame)
    assert "categories=codes" in refusal(akin, path, frame.to_csv())
    codes = frame.assign(stars=frame.stars.cat.codes)
    assert imported(akin, path, codes.to_csv(), "&categories=codes") == predict(frame)


@pytest.mark.parametrize("library", LIBRARIES)
def test_a_missing_value_is_kept_with_the_model(start_akin, library):
    akin = start_akin("--backend", "cpu")
    gaps = make_frame()[["price", "n"]]
    marked = gaps.fillna(-999.9)
    path, predict = store(akin, library, gaps, "?missing=-999.9")
    assert predict(marked) != predict(gaps)
    akin.restart()
    described = {"trees": 6, "features": 2, "feature_names": ["price", "n"], "missing": -999.9}
    assert akin.get(f"{path}/model") == described
    assert leaves(akin, path, marked.to_numpy()) == predict(gaps)
    assert leaves(akin, path, marked.to_numpy(np.float32)) == predict(gaps)
    assert imported(akin, path, marked.to_csv()) == predict(gaps)
    akin.put(f"{path}/model?missing=-inf", fit(library, gaps)[0])
    assert akin.get(f"{path}/model")["missing"] == "-inf"
    assert leaves(akin, path, gaps.fillna(-np.inf).to_numpy()) == predict(gaps)
    assert "missing: expected" in akin.refused(400, "PUT", f"{path}/model?missing=x", b"{}")


def test_trees_work_without_usable_names(akin):
    model = json.loads((DATA / "swapped-features.json").read_text())
    body = {"queries": [{"age": 60, "income": 1}]}
    for names, words in ([], "without feature names"), (["age"], "expected 2, got 1 names"):
        model["learner"]["feature_names"] = names
        path = create(akin, 1)
        akin.put(f"{path}/model", model)
        assert leaves(akin, path, {"queries": [[60, 1]]}) == [[2]]
        assert words in akin.refused(400, "POST", f"{path}/model/leaves", body)
