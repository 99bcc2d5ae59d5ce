"""Intensities on every back end, against published values and against every term in float64."""

import itertools
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.support.kde import FLOOR, PlainDecoder, assert_logs_close, case

NAMES = (f"/decoders/d{n}" for n in itertools.count())
FILES = "b_joint_1d b_joint_2d b_joint_1d_16f c_large_offset c_far_spikes c_far_positions"


def check(akin, path, marks, unclamped, methods=("auto",)):
    for method, clamp in itertools.product(methods, [True, False]):
        reply = akin.arrays(f"{path}/intensity", np.asarray(marks), clamp=clamp, method=method)
        assert_logs_close(
            reply["log_intensity"], np.maximum(unclamped, FLOOR if clamp else -np.inf)
        )
        assert reply["spikes_at_floor"] == (np.max(unclamped, 1) <= FLOOR).sum()


def check_against_plain(akin, body, marks, methods=("auto",)):
    akin.put(path := next(NAMES), body)
    plain = PlainDecoder(body)
    described = akin.get(path)
    occupancy = np.exp(plain.log_occupancy(plain.bins))
    np.testing.assert_allclose(described["occupancy"], occupancy, rtol=1e-5, atol=1e-320)
    check(akin, path, marks, plain.intensity(0, marks), methods)
    akin.delete(path)


def placed(bins, positions, marks, mark_std=24, samples=None):
    return {
        "position_bin_centers": bins,
        "position_std": 6,
        "position": positions if samples is None else samples,
        "electrodes": [
            {"mark_std": mark_std, "marks": marks, "positions": positions, "mean_rate": 0.04}
        ],
    }


@pytest.mark.parametrize("name", FILES.split())
def test_published_intensities(any_backend, name):
    given, expected = case(name)
    electrode = {
        "mark_std": given["mark_std"],
        "marks": given["encoding_marks"],
        "positions": given["encoding_positions"],
        "mean_rate": given["mean_rate"],
    }
    body = {key: given[key] for key in ("position_bin_centers", "position_std")}
    body |= {"position": given["occupancy_position_samples"], "electrodes": [electrode]}
    any_backend.put(path := f"/decoders/{name}", body)
    np.testing.assert_allclose(any_backend.get(path)["occupancy"], expected["occupancy"], rtol=1e-5)
    marks = given["decoding_marks"]
    check(
        any_backend, path, marks, expected["log_joint_mark_intensity_unclamped"], ["loop", "gemm"]
    )
    reply = any_backend.post(f"{path}/intensity", {"queries": marks})
    assert_logs_close(reply["log_intensity"], expected["log_joint_mark_intensity"])


def test_bins_far_from_every_visit_keep_an_ordinary_intensity(any_backend):
    rng = np.random.default_rng(1)
    bins = np.array([[50], [150], [190], [250], [325], [340], [900], [-50], [-90]])
    positions, marks = rng.uniform(0, 100, (300, 1)), rng.normal(200, 30, (300, 4))
    body = placed(bins, positions, marks)
    expected = PlainDecoder(body).intensity(0, marks[:5])
    assert (expected[:, :5] > -30).all()
    assert (expected[:, 5:7] == -np.inf).all()
    check_against_plain(any_backend, body, marks[:5])


def test_spikes_where_the_animal_never_was(any_backend):
    """Occupancy near e^-600 and mark kernels as small must cancel to ordinary values."""
    rng = np.random.default_rng(2)
    bins = np.arange(0, 230, 5.0)[:, None]
    marks = rng.normal(200, 20, (70, 2))
    body = placed(bins, rng.uniform(180, 220, (70, 1)), marks, samples=rng.uniform(0, 9, (50, 1)))
    check_against_plain(any_backend, body, [[200, 200], [1000, 200], [200, -680]])


@pytest.mark.parametrize(
    ("spikes", "bins", "axes", "features", "queries"),
    [(1, 1, 1, 1, 1), (33, 17, 2, 3, 67), (1025, 31, 3, 7, 3), (130, 49, 1, 40, 17)],
)
def test_odd_sizes_with_scattered_bins(any_backend, spikes, bins, axes, features, queries):
    rng = np.random.default_rng(spikes)
    marks = rng.uniform(50, 150, (spikes, features))
    places = rng.uniform(0, 150, (bins + spikes, axes))
    body = placed(places[:bins], places[bins:], marks, rng.uniform(10, 30, features))
    wanted = rng.uniform(50, 150, (queries, features))
    check_against_plain(any_backend, body, wanted, ["loop", "gemm"])


def test_huge_offsets_and_artefacts(any_backend):
    rng = np.random.default_rng(3)
    marks = 1e9 + rng.normal(0, 40, (200, 4))
    marks[17], marks[90] = 0, 1e12
    body = placed(1e7 + np.arange(0, 80, 2.0)[:, None], 1e7 + rng.uniform(0, 80, (200, 1)), marks)
    wanted = np.vstack([marks[[3, 17, 90]] + 7, np.full((1, 4), -1e15)])
    check_against_plain(any_backend, body, wanted, ["loop", "gemm"])


def test_many_terms_that_are_each_negligible_add_up(any_backend):
    """One spike alike, and 4,000 that are each a millionth of it."""
    marks = np.full((4001, 1), 24 * np.sqrt(2 * np.log(1e6)))
    marks[0] = 0
    check_against_plain(any_backend, placed([[0], [3]], np.zeros((4001, 1)), marks), [[0]])


@pytest.mark.concurrent
def test_an_answer_does_not_depend_on_its_company(any_backend):
    rng = np.random.default_rng(4)
    marks = rng.uniform(50, 300, (500, 4))
    body = placed(np.arange(1, 80, 2.0)[:, None], rng.uniform(0, 80, (500, 1)), marks)
    any_backend.put(path := next(NAMES), body)

    def ask(rows, clamp):
        return any_backend.arrays(f"{path}/intensity", marks[rows], clamp=clamp)["log_intensity"]

    together = [ask(slice(0, 24), clamp) for clamp in (False, True)]
    with ThreadPoolExecutor(8) as threads:
        alone = list(threads.map(lambda n: ask([n], n % 2 == 1), range(24)))
    for n, row in enumerate(alone):
        np.testing.assert_array_equal(row[0], together[n % 2][n])
