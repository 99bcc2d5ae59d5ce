"""Rows of float16 and uint8: they take less room, and answer as the same numbers in float32 do."""

import numpy as np
import pytest

from tests.support.indexes import by_index, train
from tests.support.segments import usage
from tests.support.wire import eventually

DATATYPES = ["float16", "uint8"]
SIZE = 21  # neither whole lanes nor whole words


def create(akin, name, size, distance, datatype):
    path = f"/collections/{name}"
    akin.put(path, {"vectors": {"size": size, "distance": distance, "datatype": datatype}})
    return path


def numbers(datatype, shape, seed):
    """Those that the datatype holds exactly."""
    random = np.random.default_rng(seed)
    if datatype == "uint8":
        return random.integers(0, 256, shape).astype(np.float32)
    return random.normal(size=shape).astype(np.float16).astype(np.float32)


def twins(akin, name, rows, distance, datatype):
    paths = [create(akin, f"{name}-{t}", SIZE, distance, t) for t in (datatype, "float32")]
    for path in paths:
        akin.post(f"{path}/points/import", rows)
    return paths


def stored(akin, path, count):
    points = akin.post(f"{path}/points", {"ids": list(range(count)), "with_vector": True})
    return np.float32([point["vector"] for point in points])


def assert_same(akin, paths, route, body, **params):
    ours, plain = (akin.arrays(f"{path}/{route}", body, **params) for path in paths)
    assert ours.keys() == plain.keys()
    for name in plain:
        np.testing.assert_array_equal(ours[name], plain[name])


@pytest.mark.parametrize("distance", ["Dot", "Euclid", "Manhattan"])
@pytest.mark.parametrize("datatype", DATATYPES)
def test_searches_give_the_bits_of_float32(any_backend, datatype, distance):
    rows = numbers(datatype, (1500, SIZE), 0)
    paths = twins(any_backend, f"{datatype}-{distance}", rows, distance, datatype)
    for count in 1, 40:
        queries = numbers(datatype, (count, SIZE), count)
        assert_same(any_backend, paths, "points/query/matrix", queries, limit=7)
    if distance != "Manhattan":
        assert_same(any_backend, paths, "density", rows[:5], bandwidth=float(rows.std()))


def assert_indexed_alike(akin, datatype, rows, settings, params):
    rows = numbers(datatype, (rows, SIZE), 0)
    paths = twins(akin, f"{datatype}-{settings['type']}", rows, "Euclid", datatype)
    ours, plain = (train(akin, path, **settings)["recall"] for path in paths)
    assert ours == plain
    body = {"queries": numbers(datatype, (20, SIZE), 1), "limit": 5, "params": params}
    with by_index(akin):
        assert_same(akin, paths, "points/query/matrix", body)


@pytest.mark.parametrize(("datatype", "kind"), [("float16", "ivf_pq"), ("uint8", "ivf_flat")])
def test_lists_read_narrow_rows(any_backend, datatype, kind):
    assert_indexed_alike(any_backend, datatype, 200, {"type": kind, "lists": 4}, {"probes": 2})


@pytest.mark.parametrize("datatype", DATATYPES)
def test_a_graph_reads_narrow_rows(akin, datatype):
    assert_indexed_alike(akin, datatype, 3000, {"type": "graph"}, {"hnsw_ef": 20})


def test_every_float16_comes_back(akin):
    halves = np.arange(1 << 16, dtype=np.uint16).view(np.float16)
    rows = halves[np.isfinite(halves)].astype(np.float32).reshape(-1, 31)
    path = create(akin, "halves", 31, "Manhattan", "float16")
    akin.post(f"{path}/points/import", rows)
    np.testing.assert_array_equal(stored(akin, path, len(rows)), rows)


def test_normalised_bytes_keep_their_direction(any_backend):
    rows = numbers("uint8", (600, SIZE), 0)
    rows[:200] //= 64
    rows[:100] *= 3
    rows[200:203] = 0
    rows[201:203, :2] = [[0, 9], [255, 1]]
    path = create(any_backend, "directions", SIZE, "Cosine", "uint8")
    any_backend.post(f"{path}/points/import", rows)
    divisors = np.maximum(np.gcd.reduce(rows.astype(int), axis=1, keepdims=True), 1)
    np.testing.assert_array_equal(stored(any_backend, path, len(rows)), rows / divisors)

    units = rows / np.maximum(np.linalg.norm(rows.astype(float), axis=1, keepdims=True), 1)
    found = any_backend.arrays(f"{path}/points/query/matrix", rows[300:304], limit=len(rows))
    expected = np.take_along_axis(units[300:304] @ units.T, found["ids"].astype(int), axis=1)
    np.testing.assert_allclose(found["scores"], expected, atol=3e-7)


@pytest.mark.parametrize(("datatype", "width"), [("float16", 2), ("uint8", 1)])
def test_segments_hold_narrow_rows(start_akin, datatype, width):
    """Each number also has a byte in the copy that searches read first."""
    akin = start_akin("--backend", "cpu")
    rows = numbers(datatype, (24_000, 250), 0)
    path = create(akin, "c", 250, "Cosine", datatype)
    akin.post(f"{path}/points/import", rows)
    akin.post(f"{path}/points/import", rows[:3], params={"first_id": len(rows)})
    eventually(lambda: usage(akin, path)["segments"] > 0)
    assert rows.size * width < usage(akin, path)["mapped_bytes"] < rows.size * (width + 1.5)

    def answers():
        found = akin.arrays(f"{path}/points/query/matrix", rows[:3], limit=4)
        return found["ids"].tolist(), found["scores"].tolist(), stored(akin, path, 50).tolist()

    before = answers()
    assert [ids[:2] for ids in before[0]] == [[n, len(rows) + n] for n in range(3)]
    assert all(scores[0] == scores[1] for scores in before[1])
    akin.restart()
    assert answers() == before
    name = akin.post(f"{path}/snapshots")["name"]
    akin.put(f"{path}/snapshots/recover", {"location": name})
    assert answers() == before
