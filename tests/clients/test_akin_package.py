"""The Python package in clients/python, against NumPy and the reference data."""

import datetime
import decimal
import uuid

import lightgbm
import numpy as np
import pandas as pd
import pytest
import xgboost

from akin import AkinError, Client
from tests.http.test_named_features import make_frame
from tests.support.daemon import ROOT

LEAF = ROOT / "tests" / "data" / "leaf"
RNG = np.random.default_rng(0)


@pytest.fixture
def client(akin):
    with Client(akin.url) as client:
        yield client
        for listed in client.request("GET", "/collections")["collections"]:
            assert client.delete_collection(listed["name"])


def stored(client, name):
    body = {"limit": 10_000, "with_vector": True}
    return client.request("POST", f"/collections/{name}/points/scroll", body)["points"]


def test_search_and_scores_equal_numpy(client):
    rows, queries = RNG.normal(size=(3000, 100)), RNG.normal(size=(4, 100))
    points = client.create_collection("50% of #1 é", 100, "Dot", using="7")
    assert points.add(rows[:2900]).tolist() == list(range(2900))
    assert points.add(np.asfortranarray(rows[2900:])).tolist() == list(range(2900, 3000))
    assert (points.count(), len(points.add(rows[:0]))) == (3000, 0)

    expected = queries @ rows.T
    hits = points.search(queries, 5)
    assert hits.ids.dtype == np.uint64
    assert np.array_equal(hits.ids, np.argsort(-expected)[:, :5])
    assert np.allclose(hits.scores, -np.sort(-expected)[:, :5], atol=1e-4)
    assert np.array_equal(points.search(queries[1].tolist(), 5).ids, hits.ids[1:2])

    for wanted in np.arange(3), np.arange(0, 3000, 2):  # the second is too long for a URL
        found = points.scores(queries, filter={"must": {"has_id": wanted}})
        assert np.array_equal(found.ids, wanted)
        assert np.allclose(found.scores, expected[:, wanted], atol=1e-4)

    assert points.create_index("ivf_flat", lists=30)["lists"] == 30
    assert not np.array_equal(points.search(queries, 5, params={"probes": 1}).ids, hits.ids)
    assert np.array_equal(points.search(queries, 5, params={"exact": True}).ids, hits.ids)


@pytest.mark.parametrize("dtype", ["f2", "f4", ">f8", "i1", "?"])
def test_vectors_keep_their_bits_beside_ids(client, dtype):
    rows = (RNG.normal(size=(300, 1000)) * 10).astype(dtype)
    ids = np.uint64(2**64 - 300) + np.arange(300, dtype=np.uint64)
    assert np.array_equal(client.create_collection("c", 1000, "Dot").add(rows, ids), ids)
    points = stored(client, "c")
    assert [point["id"] for point in points] == ids.tolist()
    assert np.array_equal(np.float32([point["vector"] for point in points]), np.float32(rows))


def test_floats_of_every_size_and_large_leaves_keep_their_bits(client):
    bits = RNG.integers(0, np.float32(2**24).view(np.uint32), 60_000, np.uint32)
    tens = np.float32(10.0 ** np.arange(-45, 8))
    values = [bits.view(np.float32), tens, np.nextafter(tens, 0), np.nextafter(tens, 2**24)]
    rows = np.concatenate(values)[:, None] * np.float32([1, -1])
    client.create_collection("c", rows.size // 2, "Dot").add(rows.T, [0, 1])
    assert np.array_equal(np.float32([point["vector"] for point in stored(client, "c")]), rows.T)

    leaves = client.create_collection("leaves", 2, "Leaf")
    for id, row in enumerate([[0.0, 2**24 - 1], [2**24 + 1, 2.0**32 - 1]]):
        leaves.add([row], [id])
        assert stored(client, "leaves")[id]["vector"] == row


def test_payloads_take_pythons_and_numpys_types(client):
    name = uuid.UUID(int=2**100)
    payload = {
        "text": 'a "line"\nend é',
        "numbers": [np.int8(3), np.arange(2), 2**63 + 1, float("nan")],
        "prices": [decimal.Decimal("7.25"), decimal.Decimal("0.12345678901234567891")],
        "when": [datetime.date(2020, 1, 2), np.datetime64("2020-01-02T03:04:05.123456789")],
    }
    points = client.create_collection("c", 1)
    assert points.add([[1]], [name], [payload]).tolist() == [str(name)]
    assert points.search([1]).ids.tolist() == [[str(name)]]
    assert stored(client, "c")[0]["payload"] == {
        "text": payload["text"],
        "numbers": [3, [0, 1], 2**63 + 1, None],
        "prices": [7.25, "0.12345678901234567891"],
        "when": ["2020-01-02", "2020-01-02T03:04:05.123456789"],
    }


def test_bad_input_is_named_and_stores_nothing(client):
    points = client.create_collection("c", 2)
    rows = [[1, 0], [0, 1]]
    for error, pattern, arguments in [
        (ValueError, "ids: expected 2", (rows, [1])),
        (TypeError, "payloads: expected a list", (rows, None, {"a": [1, 2], "b": [3, 4]})),
        (TypeError, "cannot be sent", (rows, None, [{}, {"a": object()}])),
        (TypeError, "expected numbers", ([["1", "0"]],)),
        (AkinError, "expected an id", (rows, [1, None])),
        (AkinError, "row 1", ([[1, 0], [None, 1]],)),
        (AkinError, "row 1", (np.ma.masked_equal([[1, 0], [9, 1]], 9),)),
        (AkinError, "line 2", ([[1, 0], [np.inf, 1]], [1, 2])),
    ]:
        with pytest.raises(error, match=pattern):
            points.add(*arguments)
    assert points.count() == 0
    with pytest.raises(AkinError) as refusal:
        client.create_collection("c", 2)
    assert refusal.value.status == 409
    with pytest.raises(ValueError, match="not allowed"):
        client.delete_collection("..")


def test_the_address_and_key_come_from_the_environment(start_akin, monkeypatch):
    akin = start_akin(env={"AKIN_API_KEY": "the package's test key"})
    monkeypatch.setenv("AKIN_URL", akin.url.removeprefix("http://"))
    with pytest.raises(AkinError) as refusal:
        Client().delete_collection("c")
    assert refusal.value.status == 401
    monkeypatch.setenv("AKIN_API_KEY", "the package's test key")
    assert not Client().delete_collection("c")


def test_neighbors_means_and_payloads_equal_numpy(client):
    rows, values = RNG.random((30, 5)), RNG.normal(size=30)
    ids = np.uint64(2**64 - 30) + np.arange(30, dtype=np.uint64)
    points = client.create_collection("c", 5, "Dot")
    points.add(rows, ids, [{"y": value, "other": 1} for value in values])
    scores = rows @ rows.T
    assert np.allclose(points.mean(rows, "y"), scores @ values / scores.sum(axis=1), atol=1e-5)

    hits = points.search(rows[:2], 3, with_payload=["y"])
    best = np.argsort(-scores[:2])[:, :3]
    assert np.array_equal(hits.ids, ids[best]) and hits.ids.dtype == np.uint64
    assert hits.payloads == [[{"y": value} for value in row] for row in values[best]]

    np.fill_diagonal(scores, -np.inf)
    graph = points.neighbors(4)
    assert np.array_equal(graph.ids, ids)
    assert np.array_equal(graph.neighbors, ids[np.argsort(-scores)[:, :4]])
    assert np.array_equal(points.neighbors(4, include_self=True).neighbors[:, 0], ids)


def test_classes_keep_their_types(client):
    points = client.create_collection("c", 3, "Dot")
    points.add(np.eye(3), payloads=[{"k": True, "n": 5}, {"k": "true", "n": 7}, None])
    mixed = points.classes(np.eye(3), "k", limit=1)
    assert mixed.vote.tolist() == [True, "true", None]
    assert mixed.count.tolist() == [[1, 0], [0, 1], [0, 0]]
    assert np.isnan(mixed.max[2]).all()
    numbered = points.classes([[1, 2, 0]], "n")
    assert (numbered.vote.dtype.kind, numbered.vote[0], numbered.sum.tolist()) == ("i", 7, [[1, 2]])


def test_a_stored_model_gives_xgboosts_leaves(client):
    features, leaves = (np.load(LEAF / f"xgb_ref_{name}.npy") for name in ("features", "leaves"))
    features[0, 0] = np.nan
    points = client.create_collection("c", leaves.shape[1], "Leaf")
    assert points.set_model(LEAF / "xgb_model.json")["trees"] == leaves.shape[1]
    found = points.leaves(features)
    assert np.array_equal(found[1:], leaves[1:])
    points.add(features, np.arange(len(features)), features=True)
    assert np.array_equal([point["vector"] for point in stored(client, "c")], found)
    shared = (found[:3, None] == found).sum(axis=2)
    assert np.array_equal(points.scores(features[:3], features=True).scores, shared)


@pytest.mark.parametrize("library", ["lightgbm", "xgboost"])
def test_estimators_and_data_frames(client, library):
    frame = make_frame().assign(price=lambda f: 1 + f.price * 1e-9, n=lambda f: f.n.astype("Int64"))
    frame.loc[::7, "n"] = None
    frame.index = frame.index[::-1]
    target = frame.cyl.astype(int) + frame.city.cat.codes + frame.price.fillna(1) * 1e9 - 1e9
    target += 3 * (frame.n.fillna(2) == 2).astype(int)
    if library == "lightgbm":
        model = lightgbm.LGBMRegressor(n_estimators=5, n_jobs=1, verbose=-1).fit(frame, target)
        truth = model.predict(frame, pred_leaf=True)
    else:
        model = xgboost.XGBRegressor(n_estimators=5, n_jobs=1, enable_categorical=True, missing=2)
        truth = model.fit(frame, target).apply(frame)
    points = client.create_collection("c", 5, "Leaf")
    points.set_model(model)
    assert client.request("GET", "/collections/c/model").get("missing") == getattr(
        model, "missing", None
    )

    table = frame[frame.columns[::-1]].assign(day=pd.Timestamp("2024-05-06"), note=None)
    assert np.array_equal(points.leaves(table), truth)
    assert points.add(table, payloads=pd.DataFrame({"k": range(300)}), features=True)[-1] == 299
    assert np.array_equal([point["vector"] for point in stored(client, "c")], truth)
    assert stored(client, "c")[1]["payload"] == {"day": "2024-05-06T00:00:00", "k": 1}
    row = frame.iloc[1].to_dict()
    assert np.array_equal(points.scores(row, features=True).scores[0], (truth == truth[1]).sum(1))
    assert points.add([row], features=True).tolist() == [300]
    with pytest.raises(AkinError, match="`cyl` is missing"):
        points.add(table.drop(columns="cyl"), features=True)

    codes = frame.apply(lambda c: c.cat.codes.replace(-1, np.nan) if c.dtype == "category" else c)
    points.add(codes.astype(float).to_numpy(), range(300), features=True)
    assert np.array_equal([point["vector"] for point in stored(client, "c")], [*truth, truth[1]])
    with pytest.raises(TypeError, match="apply"):
        points.set_model(object())


def test_a_decoder_answers_as_it_does_through_json(akin, client):
    times = np.arange(0, 20, 0.02)
    position = 50 - 50 * np.cos(times)
    position[100] = np.nan
    spike_times = np.sort(RNG.uniform(0, 19.9, 200))
    marks = RNG.normal(200, 50, (200, 4)).astype(np.float32)
    early = spike_times < 9.9
    settings = {"position_bin_centers": np.arange(5, 100, 10), "position_std": 6}
    silent = {"mark_std": 24, "n_features": 2, "marks": [], "spike_times": []}

    decoder = client.create_decoder(
        "rat",
        position=position[:500],
        position_time=times[:500],
        electrodes=[
            {"mark_std": 24, "spike_times": spike_times[early], "marks": marks[early]},
            silent,
        ],
        **settings,
    )
    decoder.append(
        position=position[500:],
        position_time=times[500:],
        electrodes=[{"spike_times": spike_times[~early], "marks": marks[~early]}, {}],
    )
    spikes = [{"spike_times": spike_times, "marks": marks}, {}]
    track = {"position": position, "position_time": times}
    twin = "/decoders/twin"
    akin.put(twin, settings | track | {"electrodes": [spikes[0] | {"mark_std": 24}, silent]})

    def assert_same(found, expected):
        np.testing.assert_allclose(found, np.array(expected, float), rtol=1e-5, atol=1e-4)

    assert decoder.info()["n_position_bins"] == 10
    assert decoder.info()["warnings"] == akin.get(twin)["warnings"]
    assert_same(decoder.info()["occupancy"], akin.get(twin)["occupancy"])
    expected = akin.post(f"{twin}/intensity", {"queries": marks[:3], "clamp": False})
    assert_same(decoder.intensity(marks[:3], clamp=False), expected["log_intensity"])

    edges = times[::10]
    asked = {"time_bin_edges": edges, "electrodes": spikes, "rate_scale": 10}
    expected = akin.post(f"{twin}/likelihood", asked)
    assert_same(decoder.likelihood(**asked).log_likelihood, expected["log_likelihood"])
    best = decoder.likelihood(**asked, output="best")
    assert best.log_likelihood is None
    assert best.most_likely_bin.tolist() == expected["most_likely_bin"]
    expected = akin.post(f"{twin}/likelihood/local", asked | track)
    assert_same(decoder.local_likelihood(**asked, **track), expected["log_likelihood"])
    assert_same(decoder.place_fields().rates, akin.get(f"{twin}/fields")["rates"])

    expected = akin.post(f"{twin}/posterior", asked | {"movement_var": 30, "smooth": False})
    whole = decoder.posterior(**asked, movement_var=30, smooth=False)
    assert_same(whole.posterior, expected["posterior"])
    assert_same(whole.marginal_log_likelihood, expected["marginal_log_likelihood"])
    first, rest = np.split(decoder.likelihood(**asked).log_likelihood, [40])
    prior = decoder.posterior(log_likelihood=first, movement_var=30, output="best").next_prior
    later = decoder.posterior(log_likelihood=rest, movement_var=30, smooth=False, prior=prior)
    assert_same(later.posterior, whole.posterior[40:])
    with pytest.raises(AkinError, match="electrodes"):
        decoder.likelihood(edges, [*spikes, {}], rate_scale=10)
    assert client.delete_decoder("rat")
