"""Importing .npy, .npz and fvecs files, and the replies made of arrays."""

import io
import itertools
import zipfile

import numpy as np
import pytest

from tests.support.daemon import NPY, to_npy

NAMES = (f"/collections/arrays-{n}" for n in itertools.count())
FVECS = {"Content-Type": "application/x-fvecs"}
NPZ_TYPE = "application/x-npz"
NPZ = {"Content-Type": NPZ_TYPE}


def create(akin, size, distance="Dot"):
    path = next(NAMES)
    akin.put(path, {"vectors": {"size": size, "distance": distance}})
    return path


def scroll(akin, path):
    return akin.post(f"{path}/points/scroll", {"limit": 100_000, "with_vector": True})["points"]


def stored(akin, path):
    return np.array([point["vector"] for point in scroll(akin, path)], np.float32)


def to_fvecs(rows):
    lengths = np.full((len(rows), 1), rows.shape[1], "<i4").view("<f4")
    return np.hstack([lengths, rows.astype("<f4")]).tobytes()


@pytest.mark.parametrize("dtype", list("?bhiqBHIQefdg"))
def test_every_type_in_every_order(akin, dtype):
    random = np.random.default_rng(1)
    values = random.uniform(0 if dtype.isupper() else -100, 100, (5, 2, 3, 4)).astype(dtype)
    path = create(akin, 24)
    for byte_order, memory_order in itertools.product("<>", "CF"):
        rows = np.array(values, values.dtype.newbyteorder(byte_order), order=memory_order)
        akin.post(f"{path}/points/import", rows)
    expected = np.tile(values.reshape(5, 24).astype(np.float32), (4, 1))
    np.testing.assert_array_equal(stored(akin, path), expected)


@pytest.mark.parametrize("order", "CF")
def test_a_matrix_of_several_slices(akin, order):
    rows = np.random.default_rng(2).integers(0, 300, (40_000, 19))
    path = create(akin, 19, "Leaf")
    result = akin.post(f"{path}/points/import", np.array(rows, order=order))
    assert result == {"imported": 40_000, "first_id": 0}
    np.testing.assert_array_equal(stored(akin, path), rows)


@pytest.mark.parametrize("order", "CF")
@pytest.mark.parametrize("bad", [0.5, -1, np.nan, 2.0**32])
def test_a_late_bad_leaf_stores_nothing(akin, order, bad):
    rows = np.full((40_000, 3), 7.0, order=order)
    rows[39_998, 1] = bad
    path = create(akin, 3, "Leaf")
    assert "row 39998, column 1" in akin.refused(400, "POST", f"{path}/points/import", rows)
    assert scroll(akin, path) == []


def test_ids_count_on(akin):
    path = create(akin, 2)
    route = f"{path}/points/import"
    assert akin.post(f"{route}?first_id=10", np.eye(2))["first_id"] == 10
    assert akin.post(route, np.ones(2)) == {"imported": 1, "first_id": 12}
    assert akin.post(route, np.zeros((0, 2)))["imported"] == 0
    assert "first_id" in akin.refused(400, "POST", f"{route}?first_id={2**64 - 1}", np.eye(2))
    akin.post(f"{route}?first_id={2**64 - 2}", np.eye(2))
    assert "first_id" in akin.refused(400, "POST", route, np.eye(2))
    assert [point["id"] for point in scroll(akin, path)] == [10, 11, 12, 2**64 - 2, 2**64 - 1]


def test_merging_a_named_vector_keeps_the_rest(akin):
    path = next(NAMES)
    shapes = {"a": {"size": 2, "distance": "Dot"}, "b": {"size": 1, "distance": "Leaf"}}
    akin.put(path, {"vectors": shapes})
    route = f"{path}/points/import"
    akin.refused(400, "POST", route, np.eye(2))
    akin.post(f"{route}?using=a", np.eye(2))
    akin.post(f"{route}?using=b&mode=merge", np.array([4, 5]))
    assert akin.send("POST", f"{route}?using=b&mode=merge", np.arange(3)).status_code in (400, 404)
    vectors = [point["vector"] for point in scroll(akin, path)]
    assert vectors == [{"a": [1, 0], "b": [4]}, {"a": [0, 1], "b": [5]}]


def test_fvecs(akin):
    rows = np.random.default_rng(3).normal(size=(7, 5)).astype(np.float32)
    path = create(akin, 5)
    route = f"{path}/points/import"
    ragged = to_fvecs(rows) + to_fvecs(np.ones((2, 2)))
    assert "row 7: expected a length of 5" in akin.refused(
        400, "POST", route, ragged, headers=FVECS
    )
    assert "row 6" in akin.refused(400, "POST", route, to_fvecs(rows)[:-1], headers=FVECS)
    assert "x-npy" in akin.refused(400, "POST", route, to_npy(rows), headers=FVECS)
    akin.post(route, to_fvecs(rows), headers=FVECS)
    np.testing.assert_array_equal(stored(akin, path), rows)


def to_vecs(rows, kind):
    values = rows.astype({"f": "<f4", "i": "<i4", "b": "u1"}[kind])
    return b"".join(np.int32(len(row)).tobytes() + row.tobytes() for row in values)


@pytest.mark.parametrize(("written", "sent"), list(itertools.product("fib", repeat=2)))
def test_each_kind_of_vecs_is_told_from_the_others(akin, written, sent):
    rows = np.random.default_rng(4).integers(0, 256, (30, 8))
    path = create(akin, 8)
    headers = {"Content-Type": f"application/x-{sent}vecs"}
    reply = akin.send("POST", f"{path}/points/import", to_vecs(rows, written), headers=headers)
    if written == sent:
        np.testing.assert_array_equal(stored(akin, path), rows)
    else:
        assert (reply.status_code, scroll(akin, path)) == (400, [])
        assert f"application/x-{written}vecs" in reply.text


def to_npz(save=np.savez, **arrays):
    stream = io.BytesIO()
    save(stream, **arrays)
    return stream.getvalue()


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz(akin, save):
    rows = np.random.default_rng(5).integers(0, 99, (30_000, 3)).astype(np.float32)
    path = create(akin, 3)
    route = f"{path}/points/import"
    several = to_npz(save, names=["a"], rows=np.asfortranarray(rows))
    damaged = bytearray(to_npz(save, rows=rows))
    damaged[len(damaged) // 2] ^= 1
    assert "names rows" in akin.refused(400, "POST", route, several, headers=NPZ)
    assert "text" in akin.refused(400, "POST", f"{route}?field=names", several, headers=NPZ)
    assert "cut short" in akin.refused(400, "POST", route, several[:-30], headers=NPZ)
    akin.refused(400, "POST", route, bytes(damaged), headers=NPZ)
    akin.post(f"{route}?field=rows", several, headers=NPZ)
    akin.post(route, to_npz(save, only=rows[:2]), headers=NPZ)
    np.testing.assert_array_equal(stored(akin, path), np.vstack([rows, rows[:2]]))


def test_an_npz_reply_can_be_imported(akin):
    source = akin.load("scored", np.eye(2), "Dot")
    reply = akin.send(
        "POST", f"{source}/points/scores", np.eye(2) * 3, headers={"Accept": NPZ_TYPE}
    )
    path = create(akin, 2)
    akin.post(f"{path}/points/import?field=scores", reply.content, headers=NPZ)
    np.testing.assert_array_equal(stored(akin, path), np.eye(2) * 3)


@pytest.mark.parametrize(
    ("start", "name"),
    [
        (b"PAR1\x15\x04", "Parquet"),
        (b"ARROW1\0\0", "Arrow"),
        (b"\xff\xff\xff\xff\x78\0\0\0", "Arrow"),
        (b"\x89HDF\r\n\x1a\n", "HDF5"),
    ],
)
def test_formats_of_the_python_loader_are_named(akin, start, name):
    path = create(akin, 2)
    types = ["text/csv", "application/x-ndjson", "text/x-word2vec", "application/octet-stream"]
    for media_type in [*types, NPY, NPZ_TYPE, "application/x-fvecs"]:
        headers = {"Content-Type": media_type}
        message = akin.refused(400, "POST", f"{path}/points/import", start * 9, headers=headers)
        assert name in message and "akin-load" in message
    assert name in akin.refused(400, "PUT", f"{path}/points", start * 9)


@pytest.mark.parametrize(
    ("accept", "expected"),
    [
        ("application/json, application/x-npy;q=0.1", "application/json"),
        ("application/x-npy; q=0", "application/json"),
        ("*/*, application/x-npy;q=0.5", "application/json"),
        ("text/html", "application/json"),
        ("application/json;q=0.9, Application/X-NPY", NPY),
        ("application/json, application/x-npy, */*", NPY),
        ("application/x-npz;q=0.5, application/x-npy", NPY),
        ("application/x-npy, application/x-npz", NPZ_TYPE),
    ],
)
def test_accept_is_weighed(akin, accept, expected):
    route = f"{create(akin, 2)}/points/scores"
    reply = akin.send("POST", route, np.eye(2), headers={"Accept": accept})
    assert (reply.status_code, reply.headers["Content-Type"]) == (200, expected)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        (b"1,2", "NUMPY"),
        (b"PK\x03\x04....", ".npz"),
        (to_npy(np.eye(2))[:40], "header"),
        (to_npy(np.eye(2))[:-1], "32 bytes of data, got 31"),
        (to_npy(np.eye(2)) * 2, "32 bytes of data"),
        (to_npy(np.eye(3)), "rows of 2 values, got 3 rows of 3"),
        (to_npy(np.eye(2, dtype=complex)), "c16"),
        (to_npy(np.eye(2, dtype=object)), "|O"),
        (to_npy(np.zeros(2, "f4,f4")), "records"),
        (to_npy(np.float32(1)), "single number"),
        (to_npy([[1, 1e39]]), "row 0, column 1"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_bad_npy(akin, body, words):
    route = f"{create(akin, 2)}/points/import"
    assert words in akin.refused(400, "POST", route, body, headers={"Content-Type": NPY})


def test_bad_options(akin):
    route = f"{create(akin, 2)}/points/import"
    assert "text/csv" in akin.refused(400, "POST", route, b"1,2")
    for query in ("mode=append", "first_id=-1", "delimiter=tab"):
        assert query.split("=")[0] in akin.refused(400, "POST", f"{route}?{query}", np.eye(2))


@pytest.mark.parametrize("last_id", [2**64 - 1, "01234567-89ab-cdef-0123-456789abcdef"])
def test_json_npy_and_npz_replies_agree(akin, last_id):
    random = np.random.default_rng(4)
    path = akin.load(next(NAMES).split("/")[-1], random.normal(size=(300, 3)), "Dot")
    akin.put(f"{path}/points", {"points": [{"id": last_id, "vector": [9, 9, 9]}]})
    route = f"{path}/points/query/matrix"
    queries = random.normal(size=(200, 3)).astype(np.float32)
    plain = akin.post(route, {"queries": queries, "limit": 301})

    reply = akin.send(
        "POST", f"{route}?limit=301", queries, headers={"Accept": "application/x-npz"}
    )
    assert zipfile.ZipFile(io.BytesIO(reply.content)).testzip() is None
    whole = np.load(io.BytesIO(reply.content))
    for name in ("ids", "scores"):
        np.testing.assert_array_equal(whole[name], np.array(plain[name], whole[name].dtype))
        one = akin.send("POST", f"{route}?limit=301&field={name}", queries, headers={"Accept": NPY})
        np.testing.assert_array_equal(np.load(io.BytesIO(one.content)), whole[name])
    assert "ids scores" in akin.refused(400, "POST", f"{route}?field=score", queries)
