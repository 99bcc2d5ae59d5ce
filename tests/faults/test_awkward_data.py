"""Data that has broken other search servers, against every type of index."""

import itertools
import os

import numpy as np
import pytest

from tests.support.daemon import NPY
from tests.support.datasets import exact_ids, exact_scores

NAMES = (f"awkward-{n}" for n in itertools.count())


@pytest.fixture(params=["graph", "ivf_flat", "ivf_pq", "pq"])
def indexed(request, akin):
    def load(rows, distance):
        path = akin.load(next(NAMES), np.float32(rows), distance)
        akin.put(f"{path}/vector-index?wait=true", {"type": request.param})
        return path

    return load


def normal(*shape):
    return np.random.default_rng(shape).standard_normal(shape, dtype=np.float32)


def search(akin, path, query, **options):
    hits = akin.post(f"{path}/points/query", {"query": query, **options})["points"]
    return [hit["id"] for hit in hits], [hit["score"] for hit in hits]


def test_zero_vectors_and_a_limit_past_the_points(akin, indexed):
    path = indexed([[0, 0], [1, 0]], "Cosine")
    assert search(akin, path, [1, 0], limit=6) == ([1, 0], [1, 0])
    assert search(akin, path, [0, 0], limit=6) == ([0, 1], [0, 0])
    akin.post(f"{path}/points/delete", {"points": [0, 1]})
    assert search(akin, path, [1, 0]) == ([], [])


@pytest.mark.parametrize(
    ("distance", "scale"), [("Cosine", 1e30), ("Cosine", 1e-30), ("Dot", 1e16), ("Euclid", 1e16)]
)
def test_extreme_magnitudes(akin, indexed, distance, scale):
    rows = normal(300, 8) * np.float32(scale)
    ids, scores = search(akin, indexed(rows, distance), rows[7], limit=3)
    assert ids[0] == exact_ids(rows, rows[7:8], distance)[0, 0]
    assert scores == pytest.approx(exact_scores(rows, rows[7:8], distance)[0, ids], rel=1e-5)


def test_long_limits(akin, indexed):
    rows = normal(5000, 6).round()
    path = indexed(rows, "Dot")
    for limit in [2048, 2049, 5000]:
        ids, _ = search(akin, path, rows[0], limit=limit, params={"probes": 5000, "rescore": 5000})
        assert ids == exact_ids(rows, rows[:1], "Dot", limit)[0].tolist()
        assert len(set(search(akin, path, rows[0], limit=limit)[0])) == limit


def test_three_points_pass_the_filter(akin, indexed):
    path = indexed(np.arange(2000).reshape(1000, 2), "Euclid")
    akin.post(f"{path}/points/payload", {"points": [999, 500, 998], "payload": {"rare": True}})
    rare = {"must": {"key": "rare", "match": {"value": True}}}
    assert search(akin, path, [0, 0], filter=rare, params={"probes": 1})[0] == [500, 998, 999]


def test_of_identical_rows_the_first_written_win(akin, indexed, request):
    count = 5000 if "graph" in request.node.name else 100_000  # a graph takes seconds to link
    path = indexed(np.ones((count, 3)), "Euclid")
    assert search(akin, path, [1, 2, 3])[0] == list(range(10))


def test_the_later_of_two_with_one_large_id_wins(akin, indexed):
    path = indexed(normal(300, 2), "Euclid")
    written = [(2**53, 50), (2**53 + 1, 99), (2**64 - 1, 52), (2**53 + 1, 51)]
    akin.put(f"{path}/points", {"points": [{"id": id, "vector": [x, 0]} for id, x in written]})
    assert search(akin, path, [99, 0], limit=3) == ([2**64 - 1, 2**53 + 1, 2**53], [47, 48, 49])


@pytest.mark.parametrize("size", [1, 3, 2048, 8192])
def test_any_dimension(akin, indexed, size):
    rows = normal(20, size)
    assert search(akin, indexed(rows, "Euclid"), rows[7], limit=1) == ([7], [0])


@pytest.mark.heavy
@pytest.mark.skipif("AKIN_LARGE" not in os.environ, reason="needs 5 GB of disk: set AKIN_LARGE")
def test_leaves_past_32_bit_offsets(start_akin):
    """Over 2**31 cells, in a file of over 2**31 bytes."""
    akin = start_akin("--backend", "cpu")
    rows, trees, step = 1_050_000, 2048, 10_000
    block = np.random.default_rng(0).integers(0, 200, (step, trees), np.uint8)
    last = (block + 1) % 200

    def file():
        header = repr({"descr": "|u1", "fortran_order": False, "shape": (rows, trees)}).ljust(117)
        yield b"\x93NUMPY\x01\x00\x76\x00" + header.encode() + b"\n"
        yield from itertools.repeat(block.tobytes(), rows // step - 1)
        yield last.tobytes()

    path = "/collections/large"
    akin.put(path, {"vectors": {"size": trees, "distance": "Leaf"}})
    akin.post(f"{path}/points/import", file(), headers={"Content-Type": NPY})
    assert search(akin, path, last[-1], limit=1) == ([rows - 1], [trees])
    assert akin.get(f"{path}/points/{rows - 1}")["vector"] == last[-1].tolist()
    akin.delete(path)
