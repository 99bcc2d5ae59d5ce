"""Posteriors: their refusals, and recordings too long for one block."""

import numpy as np
import pytest

from tests.support.kde import PlaceCells, grid, plain_posteriors, random_walk, roam, to_npz

LOGS = {"log_likelihood": [[0, -1, -2], [-1, 0, -1]]}


@pytest.fixture(scope="module")
def route(akin):
    body = {"position_bin_centers": [1, 3, 5], "position_std": 6, "electrodes": [{}]}
    akin.put("/decoders/d", body)
    return "/decoders/d/posterior"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"movement": np.eye(2)}, "movement: expected 3 rows of 3"),
        ({"movement": [[1, 0, 0], [0, 1], [0, 0, 1]]}, "movement: row 1"),
        ({"movement": [[1, 0, 0], [0, 1, 0], [-1, 1, 1]]}, "movement: row 2, column 0"),
        ({"movement": [[1, 0, 0], [0.5, 0.499, 0], [0, 0, 1]]}, "movement: row 1: expected a sum"),
        ({"movement": []}, "movement"),
        ({"movement": np.eye(3), "movement_var": 6}, "both"),
        ({"movement_var": 0}, "movement_var"),
        ({"state_transition": np.eye(3)}, "state_transition: expected 2 rows of 2"),
        ({"state_transition": [[1, 0], [0.5, 0.6]]}, "state_transition: row 1"),
        ({"state_transition": [[0.5]]}, "state_transition: row 0"),
        ({"prior": [0.5, 0.5]}, "prior: expected 3 numbers"),
        ({"prior": [1, 0, 0], "state_transition": np.eye(2)}, "prior: expected 6 numbers"),
        ({"prior": [1, -1, 1]}, "prior: row 1"),
        ({"prior": [1, 1, 1]}, "prior: expected a sum of 1"),
        ({"log_likelihood": [[0, 0]]}, "rows of 3"),
        ({"log_likelihood": []}, "log_likelihood"),
        ({"log_likelihood": [[0, 0, 0], [0, 0, np.inf]]}, "row 1, column 2"),
        ({"log_likelihood": [[0, np.nan, 0]]}, "row 0, column 1"),
        ({"log_likelihood": None}, "time_bin_edges"),
        ({"time_bin_edges": [0, 1]}, "time_bin_edges"),
    ],
)
def test_a_bad_model_is_refused(akin, route, change, words):
    assert words in akin.refused(400, "POST", route, LOGS | change)


def test_null_is_minus_infinity(akin, route):
    reply = akin.post(route, {"log_likelihood": [[None, 0, None], [None] * 3], "smooth": False})
    assert reply["posterior"][0] == [0, 1, 0]
    assert reply["posterior"][1] == pytest.approx(np.exp([-1 / 3, 0, -1 / 3]) / 2.433063)
    assert reply["contradicted_rows"] == 1


def test_an_empty_decoder_keeps_the_prior(akin, route):
    request = {"time_bin_edges": [0, 1], "electrodes": [{"spike_times": [0.5]}], "half_open": True}
    reply = akin.post(route, request | {"prior": [0.25, 0.25, 0.5]})
    assert reply["posterior"] == [[0.25, 0.25, 0.5]]


@pytest.mark.heavy
def test_a_recording_of_several_blocks_equals_short_ones(start_akin):
    """With a fragmented state the past and future fade, so 600 rows on each side settle a row."""
    akin = start_akin("--backend", "cpu", "--max-memory", "260M")  # all rows would take 320 MB
    rng = np.random.default_rng(5)
    times = np.arange(8000) / 50
    position = roam(times, [100, 100])
    cells = [PlaceCells(rng, [100, 100]) for _ in range(2)]
    body = {"position_bin_centers": grid([100, 100], 2), "position_std": 6}
    body |= {"position_time": times, "position": position}
    body["electrodes"] = [each.fire(1000, times, position) | {"mark_std": 24} for each in cells]
    akin.put("/decoders/d", body)
    request = {"electrodes": [each.fire(700, times, position) for each in cells]}
    request |= {"state_transition": [[0.98, 0.02], [0.02, 0.98]], "half_open": True}

    def decode(edges, **options):
        wanted = to_npz(request | options | {"time_bin_edges": edges})
        return akin.arrays("/decoders/d/posterior", wanted)

    whole, best = decode(times), decode(times, output="best")
    posterior = whole.pop("posterior")
    np.testing.assert_equal(best, whole)
    seams = 128 * 2**20 // (2512 * 16) * np.arange(1, 3)
    for seam in seams:
        short = decode(times[seam - 700 : seam + 700])["posterior"]
        np.testing.assert_allclose(posterior[seam - 100 : seam + 100], short[600:800], atol=1e-6)
    causal = decode(times, smooth=False, output="best")
    assert causal["marginal_log_likelihood"] == whole["marginal_log_likelihood"]
    np.testing.assert_array_equal(causal["next_prior"], whole["next_prior"])


@pytest.mark.parametrize("states", [[[1]], [[0.9, 0.1], [0.1, 0.9]]], ids=len)
def test_given_likelihoods_of_several_blocks(akin, states):
    centers = grid([600], 2)
    body = {"position_bin_centers": centers, "position_std": 6, "electrodes": [{}]}
    akin.put(path := f"/decoders/long{len(states)}", body)
    logs = np.random.default_rng(6).normal(size=(500, 300))
    found = akin.arrays(
        f"{path}/posterior", to_npz({"log_likelihood": logs, "state_transition": states})
    )
    expected = plain_posteriors(logs, random_walk(centers, 6), states)[1]
    np.testing.assert_allclose(found["posterior"], expected, atol=1e-6)
