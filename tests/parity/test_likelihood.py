"""Fitting raw recordings, and both likelihoods, on every back end."""

import numpy as np
import pytest

from tests.support.kde import (
    FLOOR,
    PlaceCells,
    PlainDecoder,
    assert_logs_close,
    case,
    grid,
    roam,
    to_npz,
)


@pytest.mark.parametrize("name", ["d_recording_1d", "d_recording_2d", "d_recording_edge_cases"])
def test_published_recordings(any_backend, name):
    given, expected = case(name)

    def part(which, *keys):
        return {
            "position_time": given[f"{which}_position_time"],
            "position": given[f"{which}_position"],
            "electrodes": [
                {"spike_times": e[f"{which}_spike_times"], "marks": e[f"{which}_marks"]}
                | {key: e[key] for key in keys}
                for e in given["electrodes"]
            ],
        }

    bins = {key: given[key] for key in ("position_bin_centers", "position_std")}
    any_backend.put(path := f"/decoders/{name}", part("encoding", "mark_std", "n_features") | bins)
    described = any_backend.get(path)
    for key in ("occupancy", "mean_rates", "summed_ground_process_intensity"):
        np.testing.assert_allclose(described[key], expected[key], rtol=1e-5)

    local = part("decoding") | {"time_bin_edges": given["time_bin_edges"]}
    everywhere = {key: local[key] for key in ("time_bin_edges", "electrodes")}
    reply = any_backend.post(f"{path}/likelihood", everywhere)
    assert_logs_close(reply.pop("log_likelihood"), expected["log_likelihood"])
    assert reply["most_likely_bin"][:-1] == expected["most_likely_bin"]
    assert reply["spike_count"] == expected["spike_count"]
    assert any_backend.post(f"{path}/likelihood", everywhere | {"output": "best"}) == reply

    for clamp, key in (True, "local_log_likelihood"), (False, "local_log_likelihood_unclamped"):
        if key in expected:
            reply = any_backend.post(f"{path}/likelihood/local", local | {"clamp": clamp})
            assert_logs_close(reply["log_likelihood"], expected[key])
            assert reply["spike_count"] == expected["spike_count"]


@pytest.mark.parametrize("sides", [[90], [40, 30], [20, 16, 12]], ids=len)
def test_weights_gaps_and_scaled_rates(any_backend, sides):
    rng = np.random.default_rng(len(sides))
    times = 1.7e9 + np.arange(400) / 20
    position = roam(times - times[0], sides)
    cells = [PlaceCells(rng, sides, 3, features) for features in (4, 1)]
    electrodes = [each.fire(150, times, position) | {"mark_std": 24} for each in cells]
    decoding = [each.fire(12, times[100:160], position[100:160]) for each in cells]
    decoding[0] = {key: values[::-1] for key, values in decoding[0].items()}
    position[120:125] = position[300, -1] = np.nan
    body = {
        "position_bin_centers": grid(sides, 5),
        "position_std": [6, 5, 4][: len(sides)],
        "position_time": times,
        "position": position,
        "weights": rng.uniform(0, 3, 400) * (np.arange(400) % 50 > 9),
        "electrodes": electrodes,
    }
    any_backend.put(path := f"/decoders/gaps{len(sides)}", body)
    plain = PlainDecoder(body)
    rates = [spikes.rate for spikes in plain.electrodes]
    np.testing.assert_allclose(any_backend.get(path)["mean_rates"], rates, rtol=1e-12)

    wanted = {"time_bin_edges": times[98:158:3], "electrodes": decoding, "rate_scale": 3}
    track = {"position_time": times[102:150], "position": position[102:150]}
    for clamp in True, False:
        for route, more in ("likelihood", {}), ("likelihood/local", track):
            request = wanted | more | {"clamp": clamp}
            reply = any_backend.arrays(f"{path}/{route}", request)
            assert_logs_close(reply["log_likelihood"], plain.likelihood(request))
    assert 0 < np.isnan(reply["log_likelihood"]).sum() < 5


@pytest.mark.parametrize("is_grown", [False, True])
def test_a_maze_with_sorted_units_and_placed_spikes(any_backend, is_grown):
    """Grown, it is several parts that were fitted to different occupancies."""
    rng = np.random.default_rng(7)
    times = np.arange(1200) / 20
    position = roam(times, [60])
    position += 80 * (times[:, None] // 2 % 2)
    cells = PlaceCells(rng, [140], 4)
    timed = cells.fire(700, times, position)
    unit = {"spike_times": timed["spike_times"][::2] + 0.01}
    placed = {"marks": timed["marks"], "positions": rng.uniform(0, 140, (700, 1))}
    placed["weights"] = rng.uniform(0, 5, 700) * (np.arange(700) % 9 > 0)
    fixed = {"position_bin_centers": grid([140], 7), "position_std": 6, "max_jump": 15}
    fixed["max_spikes"] = 600

    def share(start, end):
        def cut(arrays):
            return {k: v[int(start * len(v)) : int(end * len(v))] for k, v in arrays.items()}

        electrodes = [cut(timed) | {"mark_std": 24}, cut(unit), cut(placed) | {"mark_std": 24}]
        return cut({"position_time": times, "position": position}) | {"electrodes": electrodes}

    any_backend.put(path := f"/decoders/maze{is_grown}", fixed | share(0, 0.8 if is_grown else 1))
    for start, end in [(0.8, 0.9), (0.9, 0.99), (0.99, 1)] * is_grown:
        any_backend.post(f"{path}/append", share(start, end))
    plain = PlainDecoder(fixed | share(0, 1))
    spikes = cells.fire(8, times[30:50], position[30:50])
    electrodes = [spikes, {"spike_times": np.array([1.97, 1.98, 2.2])}, spikes]
    wanted = {"time_bin_edges": times[30:51] + 0.01, "electrodes": electrodes}
    local = wanted | {"position_time": times[:60], "position": position[:60]}
    local["electrodes"] = [*electrodes[:2], spikes | {"positions": rng.uniform(0, 140, (8, 1))}]
    for clamp in True, False:
        for route, request in ("likelihood", wanted), ("likelihood/local", local):
            reply = any_backend.arrays(f"{path}/{route}", request | {"clamp": clamp})
            assert_logs_close(reply["log_likelihood"], plain.likelihood(request | {"clamp": clamp}))


@pytest.mark.parametrize("sides", [[900], [60, 60], [24, 24, 24]], ids=len)
def test_a_few_spikes_on_a_decoder_too_large_for_the_cache(any_cpu, sides):
    rng = np.random.default_rng(8)
    position = rng.uniform(0, sides, (1000, len(sides)))
    small, large = ({"positions": rng.uniform(0, sides, (n, len(sides)))} for n in (400, 60_000))
    for electrode in small, large:
        electrode |= {
            "marks": rng.uniform(50, 300, (len(electrode["positions"]), 2)),
            "mark_std": 24,
        }
    body = {"position_bin_centers": grid(sides, 2 + len(sides) // 3), "position_std": 6}
    body |= {"position": position, "electrodes": [small]}
    any_cpu.put(
        path := f"/decoders/cold{len(sides)}", to_npz(body | {"electrodes": [small, large]})
    )
    assert any_cpu.get("/stats")["decoders"][path.split("/")[-1]]["host_bytes"] > 20 * 2**20
    marks = np.array([[100.0, 200], [20, 400], [900, 900]])
    expected = PlainDecoder(body).intensity(0, marks)
    for clamp, wanted in ("false", expected), ("true", np.maximum(expected, FLOOR)):
        reply = any_cpu.arrays(f"{path}/intensity", marks, clamp=clamp)
        assert_logs_close(reply["log_intensity"], wanted)
    any_cpu.delete(path)
