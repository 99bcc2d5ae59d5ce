"""Decoders as stored things, their refusals, and recordings too long for the emulated GPU."""

import sqlite3
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import numpy as np
import pytest

from tests.support.daemon import ROOT
from tests.support.kde import FLOOR, PlaceCells, PlainDecoder, assert_logs_close, grid, roam, to_npz

SMALL = {
    "position_bin_centers": [[1], [3], [5]],
    "position_std": [6],
    "position": [[0.5], [2.5], [4.5]],
    "position_time": [0, 0.002, 0.004],
    "electrodes": [
        {"mark_std": 24, "marks": [[80, 95]], "spike_times": [0.001]},
        {"mark_std": [24, 20], "marks": [[120, 60]], "positions": [[2.0]], "mean_rate": 0.04},
        {"mark_std": 24, "n_features": 4, "marks": [], "spike_times": []},
    ],
}
SPIKES = {
    "time_bin_edges": [0, 0.002, 0.004],
    "electrodes": [{"spike_times": [0.004, 0.002], "marks": [[80, 90], [70, 90]]}, {}, {}],
}


def simulate(sides, samples, spikes, step=2):
    rng = np.random.default_rng(samples)
    times = np.arange(samples) / 50
    position = roam(times, sides)
    cells = PlaceCells(rng, sides)
    return {
        "position_bin_centers": grid(sides, step),
        "position_std": 6,
        "position_time": times,
        "position": position,
        "electrodes": [cells.fire(spikes, times, position) | {"mark_std": 24}],
    }


def answers(akin, path, marks):
    replies = [
        akin.post(f"{path}/intensity", {"queries": marks, "clamp": c}) for c in (True, False)
    ]
    return [akin.get(path), *replies]


def assert_same_decoder(akin, path, other, marks):
    (described, *found), (expected, *wanted) = (answers(akin, p, marks) for p in (path, other))
    for key in "occupancy", "mean_rates", "summed_ground_process_intensity":
        np.testing.assert_allclose(described.pop(key), expected.pop(key), rtol=1e-5)
    assert described == expected
    for reply, twin in zip(found, wanted, strict=True):
        assert_logs_close(reply["log_intensity"], twin["log_intensity"])


@pytest.fixture(scope="module")
def small(akin):
    akin.put("/decoders/small", SMALL)
    return "/decoders/small"


def test_life_of_a_decoder(start_akin):
    akin = start_akin()
    assert akin.put("/decoders/b", SMALL) is akin.put("/decoders/a", SMALL) is True
    assert "already exists" in akin.refused(409, "PUT", "/decoders/a", SMALL)
    akin.post("/decoders/a/append", {"position": [[3]], "position_time": [0.006]})
    before = answers(akin, "/decoders/a", [[80, 90]])
    assert before[0]["n_features"] == [2, 2, 4]
    assert before[0]["mean_rates"] == [1 / 4, 0.04, 0]
    assert akin.get("/decoders") == {"decoders": [{"name": "a"}, {"name": "b"}]}
    assert akin.delete("/decoders/b") is True
    assert akin.delete("/decoders/b") is False
    akin.kill()
    akin.start()
    assert answers(akin, "/decoders/a", [[80, 90]]) == before
    akin.refused(404, "GET", "/decoders/b")
    akin.refused(404, "POST", "/decoders/b/append", {})
    akin.refused(400, "PUT", "/decoders/..%2Fx", SMALL)


@pytest.mark.parametrize(
    "harm", ["UPDATE pieces SET bytes = zeroblob(length(bytes))", "DELETE FROM pieces WHERE id = 1"]
)
def test_a_damaged_decoder_is_reported_and_left(start_akin, harm):
    akin = start_akin()
    for name in "good", "bad":
        akin.put(f"/decoders/{name}", SMALL)
        akin.post(f"/decoders/{name}/append", {"position": [[3]], "position_time": [1]})
    akin.stop()
    file = akin.data / "decoders" / "bad.akin"
    with closing(sqlite3.connect(file)) as database, database:
        database.execute(harm)
    damaged = file.read_bytes()
    akin.start()
    assert ["damage" in entry for entry in akin.get("/decoders")["decoders"]] == [True, False]
    akin.get("/decoders/good")
    assert "did not load" in akin.refused(500, "GET", "/decoders/bad")
    akin.restart()
    assert file.read_bytes() == damaged
    assert akin.delete("/decoders/bad") is akin.put("/decoders/bad", SMALL) is True


@pytest.mark.concurrent
def test_appending_equals_a_fresh_fit_while_decoding_goes_on(akin):
    whole = simulate([100], 900, 600)
    whole["weights"] = np.where(np.arange(900) // 300 == 1, 0.5, 1)
    (electrode,) = whole["electrodes"]

    def part(n):
        """Its spikes run past its samples, and count once the next samples have come."""
        samples, spikes = slice(300 * n, 300 * n + 300), slice(250 * n, 250 * n + 250)
        keys = ["position", "position_time"] + ["weights"] * (n == 1)
        own = {key: electrode[key][spikes] for key in ("spike_times", "marks")}
        return {key: whole[key][samples] for key in keys} | {"electrodes": [own | {"mark_std": 24}]}

    fixed = {key: whole[key] for key in ("position_bin_centers", "position_std")}
    marks = electrode["marks"][::100]
    akin.put("/decoders/whole", whole)
    akin.put("/decoders/grown", part(0) | fixed)
    with ThreadPoolExecutor(2) as threads:
        asked = [threads.submit(answers, akin, "/decoders/grown", marks) for _ in range(8)]
        akin.post("/decoders/grown/append", part(1))
        akin.post("/decoders/grown/append", part(2) | fixed)
    assert all(len(each.result()) == 3 for each in asked)
    assert_same_decoder(akin, "/decoders/grown", "/decoders/whole", marks)


def test_the_cache_budget_changes_memory_and_no_answer(akin, start_akin):
    body = simulate([400], 3000, 4000)
    marks = body["electrodes"][0]["marks"][::1000]
    frugal = start_akin("--backend", "cpu", "--decoder-cache", "100K")
    for daemon in akin, frugal:
        daemon.put("/decoders/long", body)
    found = answers(akin, "/decoders/long", marks)
    assert answers(frugal, "/decoders/long", marks) == found
    expected = PlainDecoder(body).intensity(0, marks)
    assert_logs_close(found[1]["log_intensity"], np.maximum(expected, FLOOR))
    assert_logs_close(found[2]["log_intensity"], expected)


@pytest.mark.parametrize("sides", [[200], [40, 40]], ids=len)
def test_a_long_local_likelihood_far_from_the_visited_places(akin, sides):
    """Enough rows for the lattice at each of its widths, out to where occupancy underflows."""
    body = simulate(sides, 30_000 * len(sides), 3000, step=20)
    akin.put(path := f"/decoders/lattice{len(sides)}", body)
    times = np.arange(60_000) / 50
    position = roam(times, sides)
    position[:, 0] += np.maximum(times - 300, 0) * 0.45
    position[-1] = 1e9
    request = {"position_time": times, "position": position, "time_bin_edges": times}
    reply = akin.arrays(f"{path}/likelihood/local", request | {"electrodes": [{}]})
    ground = PlainDecoder(body).ground(position[::-601])[0]
    assert 0 < (ground == 0).sum() < 50
    np.testing.assert_allclose(-reply["log_likelihood"][::-601], ground, rtol=2e-6)


@pytest.mark.concurrent
def test_short_requests_that_share_the_threads_equal_one_long_request(akin):
    rng = np.random.default_rng(3)
    times = np.linspace(0, 10, 1001)

    def fire(count):
        return {
            "spike_times": np.sort(rng.uniform(0, 10, count)),
            "marks": rng.uniform(50, 200, (count, 2)),
        }

    recording = {"position_bin_centers": times[::20, None], "position_std": 1}
    recording |= {"position_time": times, "position": times[:, None]}
    recording["electrodes"] = [fire(500) | {"mark_std": 24} for _ in range(8)]
    akin.put("/decoders/loop", recording)
    spikes = [fire(100) for _ in range(8)]

    def decode(edges):
        request = {"time_bin_edges": edges, "electrodes": spikes, "half_open": True}
        return akin.arrays("/decoders/loop/likelihood", request)["log_likelihood"]

    with ThreadPoolExecutor(2) as threads:
        pieces = list(threads.map(decode, [times[at : at + 21] for at in range(0, 1000, 20)]))
    np.testing.assert_array_equal(np.concatenate(pieces), decode(times))


def test_a_likelihood_longer_than_its_windows_and_slices(akin):
    body = simulate([500], 20_000, 5000, step=1)
    akin.put("/decoders/stream", body)
    (electrode,) = body["electrodes"]
    spikes = {key: electrode[key] for key in ("spike_times", "marks")}
    request = {"time_bin_edges": body["position_time"], "electrodes": [spikes]}
    reply = akin.arrays("/decoders/stream/likelihood", request)
    terms = akin.arrays("/decoders/stream/intensity", spikes["marks"])["log_intensity"]
    ground = akin.get("/decoders/stream")["summed_ground_process_intensity"]
    expected = np.tile(-np.array(ground), (20_000, 1))
    for row, term in zip((spikes["spike_times"] * 50).astype(int), terms, strict=True):
        expected[row] += term
    np.testing.assert_array_equal(reply["log_likelihood"], expected.astype(np.float32))
    np.testing.assert_array_equal(reply["most_likely_bin"], expected.argmax(1))


def test_half_open_rows_leave_the_last_edge_to_the_next_request(akin, small):
    assert akin.post(f"{small}/likelihood", SPIKES)["spike_count"] == [0, 2, 0]
    assert akin.post(f"{small}/likelihood", SPIKES | {"half_open": True})["spike_count"] == [0, 1]


def test_other_time_bins_need_a_rate_scale(akin, small):
    wider = SPIKES | {"time_bin_edges": [0, 0.01, 0.02]}
    assert '"rate_scale": 5' in akin.refused(400, "POST", f"{small}/likelihood", wider)
    ground = np.array(akin.get(small)["summed_ground_process_intensity"])
    rows = akin.post(f"{small}/likelihood", wider | {"rate_scale": 5})["log_likelihood"]
    assert_logs_close(rows[1], -5 * ground)


def test_a_silent_electrode_has_no_intensity(akin, small):
    ask = {"queries": [[1, 2, 3, 4]], "electrode": 2}
    reply = akin.post(f"{small}/intensity", ask)
    assert reply == {"log_intensity": [[pytest.approx(FLOOR)] * 3], "spikes_at_floor": 1}
    assert akin.post(f"{small}/intensity", ask | {"clamp": False})["log_intensity"] == [[None] * 3]


def test_a_gap_may_be_one_null(akin):
    body = SMALL | {"position_bin_centers": [[1, 1]], "electrodes": SMALL["electrodes"][:1]}
    akin.put("/decoders/gap", body | {"position": [None, [1, 2], [3, None]]})
    described = akin.get("/decoders/gap")
    assert (described["n_position_samples"], described["n_encoding_spikes"]) == (1, [0])


def test_a_maze_warns_of_its_jumps_until_it_has_max_jump(akin):
    maze = {"position_bin_centers": [0, 50, 100], "position_std": 6}
    maze |= {"position": [0, 100], "position_time": [0, 1], "electrodes": [{"spike_times": [0.4]}]}
    akin.put("/decoders/naive", maze)
    akin.put("/decoders/maze", maze | {"max_jump": 20})
    (warning,) = akin.get("/decoders/naive")["warnings"]
    assert "max_jump" in warning
    assert "up to 100" in warning
    assert akin.get("/decoders/maze")["warnings"] == []
    fields = akin.get("/decoders/maze/fields")
    assert fields["position_bin_centers"] == [[0], [50], [100]]
    assert fields["rates"] == [pytest.approx([1, 0.5, 0], abs=1e-6)]


def test_spikes_that_do_not_count_are_counted(akin):
    units = [{"spike_times": [-1, 0.5, 1, 2.5, 9]}, {"spike_times": [0, 1]}, {}]
    track = {"position": [1, 2, None, 4], "position_time": [0, 1, 2, 3]}
    akin.put("/decoders/counted", SMALL | track | {"electrodes": units})
    described = akin.get("/decoders/counted")
    assert (described["n_encoding_spikes"], described["dropped_spikes"]) == ([2, 2, 0], [3, 0, 0])
    assert described["warnings"] == []
    akin.post("/decoders/counted/append", {"electrodes": [{}, {}, {"spike_times": [10]}]})
    assert "electrodes[2]" in akin.get("/decoders/counted")["warnings"][0]
    akin.post("/decoders/counted/append", {"position": [4], "position_time": [10]})
    described = akin.get("/decoders/counted")
    assert (described["dropped_spikes"], described["warnings"]) == ([2, 0, 0], [])
    marked = {"electrodes": [{"spike_times": [1], "marks": [[1]]}, {}, {}]}
    assert "sorted unit" in akin.refused(400, "POST", "/decoders/counted/append", marked)
    assert "sorted unit" in akin.refused(
        400, "POST", "/decoders/counted/likelihood", marked | {"time_bin_edges": [0, 1]}
    )


def test_samples_may_share_a_time(akin):
    body = {"position_bin_centers": [0, 10, 20, 30], "position_std": 3}
    track = {"position": [0, 10, 20, 30], "position_time": [0, 1, 1, 2]}
    akin.put("/decoders/twice", body | track | {"electrodes": [{"spike_times": [0.5, 1, 1.5]}]})
    akin.put("/decoders/placed", body | track | {"electrodes": [{"positions": [5, 20, 25]}]})
    assert akin.get("/decoders/twice/fields") == akin.get("/decoders/placed/fields")


@pytest.mark.parametrize("save", [np.savez, np.savez_compressed])
def test_npz_bodies_equal_json(akin, save):
    path, plain = f"/decoders/{save.__name__}", f"/decoders/json-{save.__name__}"
    more = {"electrodes": [{"marks": np.array([[70, 80]], ">i2"), "spike_times": [0.003]}, {}, {}]}
    headers = {"Content-Type": "application/x-npz"}
    akin.put(plain, SMALL | {"max_spikes": 5})
    akin.post(f"{plain}/append", more)
    akin.put(path, to_npz(SMALL | {"max_spikes": 5}, save), headers=headers)
    akin.post(f"{path}/append", to_npz(more, save))
    assert akin.get(path) == akin.get(plain)
    track = {key: SMALL[key] for key in ("position", "position_time")}
    for route, body in [
        ("likelihood", SPIKES | {"half_open": True, "rate_scale": 0.5, "method": b"loop"}),
        ("likelihood/local", SPIKES | track),
        ("posterior", SPIKES | {"output": "best", "state_transition": np.full((2, 2), 0.5)}),
    ]:
        expected = akin.post(f"{plain}/{route}", body | {"method": "loop"})
        assert akin.post(f"{path}/{route}", to_npz(body, save)) == expected


@pytest.mark.parametrize(
    ("arrays", "words"),
    [
        ({"time_bin_edges": [0, np.nan]}, "time_bin_edges: row 1"),
        ({"time_bin_edges": ["a", "b"]}, "time_bin_edges"),
        ({"edges": [0, 1]}, "edges"),
        ({"electrodes.x.marks": [1]}, "electrodes.0.marks"),
        ({"electrodes.7.marks": [1]}, "expected 3"),
        ({"electrodes.1.amplitudes": [1]}, "electrodes[1]"),
        ({"rate_scale": np.nan}, "rate_scale"),
        ({"rate_scale": None}, "rate_scale"),
        ({"clamp": [True]}, "clamp"),
        ({"output": "b\u00e9st"}, "output"),
    ],
)
def test_a_bad_npz_names_its_array(akin, small, arrays, words):
    assert words in akin.refused(400, "POST", f"{small}/likelihood", to_npz(SPIKES | arrays))


def electrode(**changes):
    return {"electrodes": [SMALL["electrodes"][0] | changes]}


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ({"position_bin_centers": []}, "position_bin_centers"),
        ({"position_bin_centers": [[1, 2, 3, 4]]}, "1 to 3"),
        ({"position_std": 0}, "position_std[0]"),
        ({"position_std": None}, "position_std"),
        ({"position": [[1, 2]] * 3}, "position: expected rows of 1"),
        ({"position": [[1], [2, 3], [4]]}, "position[1]"),
        ({"position": [None] * 3}, "gap"),
        ({"position": [[1], [float("inf")], [2]]}, "position[1][0]"),
        ({"position_time": [0, 2, 1]}, "position_time[2]"),
        ({"position_time": [0, 1]}, "expected 3 rows"),
        ({"position_time": None}, "position_time is required"),
        ({"weights": [1, -1, 1]}, "weights[1]"),
        ({"weights": [0, 0, 0]}, "weight"),
        ({"electrodes": []}, "electrodes"),
        ({"bandwidth": 3}, "bandwidth"),
        (electrode(mark_std=[1, 2, 3]), "electrodes[0]: mark_std"),
        (electrode(marks=[[1, None]]), "electrodes[0]: marks"),
        (electrode(marks=[], spike_times=[]), "n_features"),
        (electrode(n_features=3), "n_features"),
        (electrode(spike_times=[1, 2]), "spike_times"),
        (electrode(spike_times=None), "neither"),
        (electrode(positions=[[1]]), "both"),
        (electrode(mean_rate=-1), "mean_rate"),
        (electrode(spike_times=[1.7e9]), "another clock"),
        ({"position": None, "position_time": None}, "required with spike_times"),
        (electrode(weights=[2]), "weights go with positions"),
        (electrode(spike_times=None, positions=[1], weights=[1, 2]), "weights: expected 1 rows"),
        (electrode(spike_times=None, positions=[1], weights=[-1]), "electrodes[0]: weights[0]"),
        ({"max_jump": -1}, "max_jump"),
        ({"max_spikes": 0}, "max_spikes"),
        ({"max_spikes": [[]]}, "max_spikes"),
        ({"max_spikes": 1.5}, "whole number"),
    ],
)
def test_a_bad_fit_stores_nothing(akin, change, words):
    assert words in akin.refused(400, "PUT", "/decoders/refused", SMALL | change)
    akin.refused(404, "GET", "/decoders/refused")


@pytest.mark.parametrize(
    ("route", "body", "words"),
    [
        ("append", {"position": [[1]], "position_time": [0.003]}, "after the decoder's last"),
        ("append", {"position": [[1]]}, "position_time"),
        ("append", {"position_std": 7}, "cannot change"),
        ("append", {"max_spikes": 7}, "cannot change"),
        ("append", {"electrodes": [{"spike_times": [0]}, {}, {}]}, "marks: expected 1 rows"),
        ("append", {"position": [[1e99]], "position_time": [1]}, "position[0][0]"),
        (
            "append",
            {"position": [1], "position_time": [0.006]}
            | {"electrodes": [{"marks": [[1, 2]], "spike_times": [1.7e9]}, {}, {}]},
            "another clock",
        ),
        ("append", electrode(), "expected 3, received 1"),
        ("append", {"electrodes": [{"marks": [[1]], "spike_times": [0]}, {}, {}]}, "2 features"),
        ("append", {"electrodes": [{"marks": [[1, 2]], "positions": [[0]]}, {}, {}]}, "mixed"),
        ("intensity", {"queries": [[1, 2]], "electrode": 3}, "from 0 to 2"),
        ("intensity", {"queries": [[1, 2, 3]]}, "queries"),
        ("likelihood", SPIKES | {"time_bin_edges": [1]}, "2 or more"),
        ("likelihood", SPIKES | {"time_bin_edges": [1, 0]}, "time_bin_edges[1]"),
        ("likelihood", SPIKES | {"electrodes": [{}]}, "expected 3"),
        ("likelihood", SPIKES | {"electrodes": [{}, {"marks": [[1, 2]]}, {}]}, "electrodes[1]"),
        ("likelihood", SPIKES | {"rate_scale": 0}, "rate_scale"),
        ("likelihood", SPIKES | {"output": "worst"}, "best"),
        ("likelihood/local", SPIKES, "position"),
    ],
)
def test_a_bad_request_changes_nothing(akin, small, route, body, words):
    before = akin.get(small)
    assert words in akin.refused(400, "POST", f"{small}/{route}", body)
    assert akin.get(small) == before


@pytest.mark.heavy
def test_the_example_finds_the_rat_and_its_replay(akin, tmp_path):
    command = [sys.executable, ROOT / "docs" / "examples" / "decode.py", akin.url]
    printed = subprocess.run(
        command, cwd=tmp_path, check=True, capture_output=True, text=True
    ).stdout
    assert float(printed.split("median error:")[1].split()[0]) < 5
    assert float(printed.split("in the replay:")[1].split()[0]) < 10
    assert (tmp_path / "decoded.png").stat().st_size > 0
