"""The density routes' edges and refusals. Their numbers are checked in tests/parity."""

import numpy as np
import pytest

ASK = {"queries": [[0, 0]], "bandwidth": 1}


@pytest.fixture(scope="module")
def points(akin):
    akin.put("/collections/p", {"vectors": {"size": 2, "distance": "Euclid"}})
    payload = {"zero": 0, "below": -1, "word": "heavy"}
    akin.put("/collections/p/points", {"points": [{"id": 7, "vector": [1, 2], "payload": payload}]})
    return "/collections/p/density"


def test_nothing_to_sum_is_minus_infinity(akin, points):
    nobody = {"filter": {"must": {"has_id": [8]}}}
    assert akin.post(points, ASK | nobody) == {"log_density": [None]}
    assert akin.arrays(points, ASK | {"weight_key": "zero"})["log_density"] == [-np.inf]
    assert akin.post(f"{points}/kernel", ASK | nobody) == {"ids": [], "log_kernel": [[]]}
    assert akin.post(points, ASK | {"queries": []}) == {"log_density": []}


@pytest.mark.parametrize("method", ["gemm", "loop"])
def test_a_density_is_finite_beyond_float32(akin, points, method):
    reply = akin.post(points, ASK | {"queries": [[1e38, 0]], "method": method})
    assert reply["log_density"] == [pytest.approx(-0.5e76)]


def test_bandwidths_in_the_query_string(akin, points):
    reply = akin.arrays(points, np.array([[1.0, 2.0]]), bandwidth="2,3")
    assert reply["log_density"] == pytest.approx(-np.log(2 * np.pi * 6))


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"bandwidth": None}, "bandwidth"),
        ({"bandwidth": 0}, "positive"),
        ({"bandwidth": [1, -2]}, "bandwidth[1]"),
        ({"bandwidth": [1, 2, 3]}, "received 3"),
        ({"queries": [[0, 0, 0]]}, "queries"),
        ({"queries": [[0, 1e300]]}, "queries[0][1]"),
        ({"method": "tree"}, "gemm"),
        ({"weight_key": "below"}, "point 7"),
        ({"weight_key": "word"}, "point 7"),
        ({"weight_key": "absent"}, "absent"),
        ({"kernel": "tophat"}, "kernel"),
    ],
)
def test_refusals(akin, points, change, words):
    assert words in akin.refused(400, "POST", points, ASK | change)


@pytest.mark.parametrize("distance", ["Cosine", "Leaf"])
def test_other_distances_are_refused(akin, distance):
    akin.put(f"/collections/{distance}", {"vectors": {"size": 2, "distance": distance}})
    assert distance in akin.refused(400, "POST", f"/collections/{distance}/density", ASK)
