"""The filter and the smoother, on every back end."""

import itertools

import numpy as np
import pytest

from tests.support.daemon import ROOT
from tests.support.kde import (
    PlaceCells,
    PlainDecoder,
    grid,
    plain_posteriors,
    random_walk,
    roam,
    to_npz,
)

TWO_STATES = [[0.98, 0.02], [0.05, 0.95]]


def empty_decoder(akin, centers):
    akin.delete(path := "/decoders/bins")
    akin.put(path, {"position_bin_centers": centers, "position_std": 6, "electrodes": [{}]})
    return f"{path}/posterior"


def assert_posterior(reply, expected, bins, tolerance=1e-6):
    np.testing.assert_allclose(reply["posterior"], expected, atol=tolerance)
    by_state = expected.reshape(len(expected), -1, bins)
    np.testing.assert_allclose(reply["state_probability"], by_state.sum(2), atol=tolerance)
    position = by_state.sum(1)
    chosen = position[np.arange(len(position)), reply["most_likely_bin"]]
    np.testing.assert_allclose(chosen, position.max(1), atol=tolerance)


def assert_both_passes(akin, route, request, expected, bins, tolerance=1e-6):
    causal, smoothed, marginal = expected
    for smooth, wanted in (False, causal), (True, smoothed):
        reply = akin.arrays(route, to_npz(request | {"smooth": smooth}))
        assert_posterior(reply, wanted, bins, tolerance)
        assert reply["marginal_log_likelihood"] == pytest.approx(marginal, rel=tolerance)
        assert reply["contradicted_rows"] == 0
        best = akin.arrays(route, to_npz(request | {"smooth": smooth, "output": "best"}))
        del reply["posterior"]
        np.testing.assert_equal(best, reply)


def wandering_logs(rng, centers, rows):
    """Noisy evidence for a place that now and then jumps."""
    places = centers[rng.integers(len(centers), size=rows // 20).repeat(20)]
    near = np.exp(-((places[:, None] - centers) ** 2).sum(2) / 50)
    return 8 * near + rng.normal(size=near.shape) - 1000


@pytest.mark.parametrize("name", ["random_walk_1d", "cont_frag_1d", "random_walk_2d_holes"])
def test_published_posteriors(any_backend, name):
    case = np.load(ROOT / "tests" / "data" / "posterior" / f"{name}.npz")
    route = empty_decoder(any_backend, case["bin_centers"])
    request = {key: case[key] for key in ("log_likelihood", "movement_var")}
    request["state_transition"] = case["discrete_transition"]
    keys = "causal_posterior", "smoothed_posterior", "marginal_log_likelihood"
    assert_both_passes(
        any_backend, route, request, [case[k] for k in keys], len(case["bin_centers"])
    )


def with_holes(centers):
    return centers[np.random.default_rng(0).random(len(centers)) < 0.8]


LAYOUTS = {
    "one bin": grid([2], 2),
    "an even track": grid([45], 0.3),
    "a track with gaps": np.concatenate([grid([100], 2), grid([141], 3) + 115]),
    "a shuffled track": np.random.default_rng(0).permutation(grid([140], 2)),
    "a grid with holes": with_holes(grid([60, 34], 2)),
    "a grid with a bin twice": grid([34, 40], 2)[[*range(340), 7]],
    "a box with holes": with_holes(grid([21, 48, 24], 3)),
    "a flat box": grid([60, 3, 45], 3),
    "scattered bins": np.random.default_rng(0).uniform(0, 50, (90, 2)),
}


@pytest.mark.parametrize(
    ("layout", "states"),
    [*itertools.product(LAYOUTS, [[[1]], TWO_STATES]), ("an even track", [[0.9, 0.1], [0, 1]])],
    ids=str,
)
def test_a_random_walk_over_any_bins(any_backend, layout, states):
    centers = LAYOUTS[layout]
    logs = wandering_logs(np.random.default_rng(1), centers, 40)
    request = {"log_likelihood": logs, "movement_var": 1.5, "state_transition": states}
    expected = plain_posteriors(logs, random_walk(centers, 1.5), states)
    route = empty_decoder(any_backend, centers)
    assert_both_passes(any_backend, route, request, expected, len(centers))


@pytest.mark.parametrize("states", [[[1]], TWO_STATES], ids=len)
def test_a_movement_matrix_and_a_prior(any_backend, states):
    rng = np.random.default_rng(2)
    centers = grid([150], 2)
    movement = rng.random((75, 75)) * (rng.random((75, 75)) < 0.04) + np.roll(np.eye(75), 1, 1)
    movement /= movement.sum(1, keepdims=True)
    prior = rng.dirichlet(np.full(75 * len(states), 0.3))
    logs = wandering_logs(rng, centers, 80)
    request = {"log_likelihood": logs, "movement": movement, "state_transition": states}
    request["prior"] = prior.reshape(len(states), -1)
    expected = plain_posteriors(logs, movement, states, prior)
    assert_both_passes(any_backend, empty_decoder(any_backend, centers), request, expected, 75)


@pytest.mark.parametrize("centers", [grid([400], 2), grid([120, 30], 2)], ids=["track", "grid"])
def test_a_lone_walk_reaches_far_bins_through_its_tail(any_backend, centers):
    logs = np.full((4, len(centers)), -600.0)
    logs[:2, 0] = logs[2:, np.argmax(centers[:, 0] > 70)] = 0
    expected = plain_posteriors(logs, random_walk(centers, 6))
    assert centers[expected[0][2].argmax(), 0] > 70
    route = empty_decoder(any_backend, centers)
    assert_both_passes(any_backend, route, {"log_likelihood": logs}, expected, len(centers))


@pytest.mark.parametrize("depth", [-1e4, -1e30, -np.inf])
@pytest.mark.parametrize("smooth", [False, True])
def test_contradictions_leave_probabilities(any_backend, smooth, depth):
    route = empty_decoder(any_backend, grid([1000], 2))
    logs = np.full((9, 500), depth)
    logs[:4, 3] = logs[4:8, 490] = 0
    reply = any_backend.arrays(route, to_npz({"log_likelihood": logs, "smooth": smooth}))
    assert (reply["posterior"] >= 0).all()
    np.testing.assert_allclose(reply["posterior"].sum(1), 1, atol=1e-6)
    assert reply["next_prior"].sum() == pytest.approx(1)
    assert np.isfinite(reply["marginal_log_likelihood"])
    assert reply["contradicted_rows"] > 0
    assert list(reply["most_likely_bin"][:4]) == [3] * 4
    assert depth > -np.inf or list(reply["most_likely_bin"][4:]) == [490] * 5


def test_spikes_in_one_request_or_in_many(any_backend):
    rng = np.random.default_rng(4)
    times = np.arange(600) / 50
    position = roam(times, [90])
    cells = [PlaceCells(rng, [90], 5) for _ in range(2)]
    body = {"position_bin_centers": grid([90], 3), "position_std": 6}
    body |= {"position_time": times, "position": position}
    body["electrodes"] = [each.fire(200, times, position) | {"mark_std": 24} for each in cells]
    any_backend.put("/decoders/rat", body)
    spikes = {"electrodes": [each.fire(15, times[:60], position[:60]) for each in cells]}
    logs = PlainDecoder(body).likelihood(spikes | {"time_bin_edges": times[:61]})[:-1]
    expected = plain_posteriors(logs, random_walk(grid([90], 3), 6), TWO_STATES)
    request = spikes | {"half_open": True, "state_transition": TWO_STATES}
    route = "/decoders/rat/posterior"
    whole = request | {"time_bin_edges": times[:61]}
    assert_both_passes(any_backend, route, whole, expected, 30, tolerance=1e-4)

    once = any_backend.post(route, whole | {"smooth": False})
    pieces = [{"next_prior": None}]
    for first, last in (0, 1), (1, 25), (25, 60):
        step = {"time_bin_edges": times[first : last + 1], "prior": pieces[-1]["next_prior"]}
        pieces.append(any_backend.post(route, request | step | {"smooth": False}))
    joined = np.concatenate([piece["posterior"] for piece in pieces[1:]])
    np.testing.assert_allclose(joined, once["posterior"], atol=1e-6)
    np.testing.assert_allclose(pieces[-1]["next_prior"], once["next_prior"], atol=1e-6)
    marginal = sum(piece["marginal_log_likelihood"] for piece in pieces[1:])
    assert marginal == pytest.approx(once["marginal_log_likelihood"])
