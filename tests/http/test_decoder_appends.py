"""Decoders that grow: rings, late samples, and what their files hold."""

import shutil
import sqlite3
from contextlib import closing
from hashlib import sha256

import numpy as np
import pytest

from tests.support.daemon import ROOT, Daemon
from tests.support.kde import FLOOR, PlaceCells, PlainDecoder, assert_logs_close, grid, roam, to_npz

PATH = "/decoders/d"
OLD = ROOT / "tests" / "data" / "decoder-format-1"
SNAPSHOT_MARK = b"akin snapshot 1\0"


def assert_equals_plain(akin, path, body, marks):
    plain = PlainDecoder(body)
    fields = akin.get(f"{path}/fields")
    occupancy = np.exp(plain.log_occupancy(plain.bins))
    np.testing.assert_allclose(fields["occupancy"], occupancy, rtol=1e-5, atol=1e-300)
    np.testing.assert_allclose(fields["rates"], plain.ground(plain.bins), rtol=1e-5, atol=1e-300)
    assert akin.get(path)["n_encoding_spikes"] == [len(e.marks) for e in plain.electrodes]
    expected = plain.intensity(0, marks)
    for clamp, wanted in (False, expected), (True, np.maximum(expected, FLOOR)):
        reply = akin.arrays(f"{path}/intensity", marks, clamp=str(clamp).lower())
        assert_logs_close(reply["log_intensity"], wanted)


@pytest.mark.parametrize("ring", [{}, {"max_spikes": 100}, {"max_spikes": 1500}], ids=str)
def test_a_closed_loop_from_nothing(start_akin, ring):
    """Spikes come before or after their samples, on a track that is explored only slowly."""
    akin = start_akin("--backend", "cpu")
    rng = np.random.default_rng(0)
    times = np.cumsum(rng.uniform(0.01, 0.03, 3000))
    position = roam(times, [900])
    weights = np.where(np.arange(3000) > 1000, rng.uniform(0, 3, 3000), 1)
    spikes = PlaceCells(rng, [900]).fire(4000, times, position)
    fixed = {"position_bin_centers": grid([900], 9), "position_std": 6} | ring
    akin.put(PATH, fixed | {"electrodes": [{"mark_std": 24, "n_features": 4}]})

    def between(samples, fired):
        track = {"position_time": times[samples], "position": position[samples]}
        if samples.stop > 1000:
            track["weights"] = weights[samples]
        own = {key: values[fired] for key, values in spikes.items()}
        return track | {"electrodes": [own | {"mark_std": 24}]}

    ends = np.sort(rng.integers(2, 3000, 200))
    fired = np.searchsorted(spikes["spike_times"], times[ends]) + rng.integers(-8, 8, 200)
    fired = np.maximum.accumulate(fired.clip(0, 4000))
    for step, ranges in enumerate(zip([0, *ends], ends, [0, *fired], fired, strict=False)):
        akin.post(f"{PATH}/append", to_npz(between(slice(*ranges[:2]), slice(*ranges[2:]))))
        if step % 20 == 19:
            so_far = fixed | between(slice(ends[step]), slice(fired[step]))
            marks = spikes["marks"][[0, fired[step] // 2, fired[step] - 1]] + [[0], [0], [40]]
            assert_equals_plain(akin, PATH, so_far, marks)
            assert akin.get(PATH)["sampling_interval"] == np.median(np.diff(times[: ends[step]]))
    akin.kill()
    akin.start()
    assert_equals_plain(akin, PATH, so_far, marks)


def test_spikes_that_are_placed_before_any_sample(akin):
    rng = np.random.default_rng(3)
    spikes = {"marks": rng.uniform(50, 200, (1500, 2)), "positions": rng.uniform(0, 200, (1500, 1))}
    body = {"position_bin_centers": grid([200], 4), "position_std": 6}
    body["electrodes"] = [spikes | {"mark_std": 24}]
    akin.put("/decoders/early", body)
    assert akin.get("/decoders/early")["mean_rates"] == [0]
    position = np.concatenate([np.zeros((10, 1)), grid([200], 25), grid([200], 0.5)])
    for start, end in (0, 10), (10, 18), (18, 418):
        akin.post("/decoders/early/append", {"position": position[start:end]})
        so_far = body | {"position": position[:end]}
        assert_equals_plain(akin, "/decoders/early", so_far, spikes["marks"][:2])


def test_the_sampling_interval_follows_a_drift(akin):
    rng = np.random.default_rng(1)
    steps = np.concatenate([np.ones(3000), rng.uniform(2, 3, 4000), rng.uniform(0, 1, 8000)])
    times = np.cumsum(steps)
    akin.put(
        "/decoders/drift", {"position_bin_centers": [0], "position_std": 1, "electrodes": [{}]}
    )
    for end in range(250, len(times), 250):
        more = {"position_time": times[end - 250 : end], "position": np.zeros(250)}
        akin.post("/decoders/drift/append", to_npz(more))
        assert akin.get("/decoders/drift")["sampling_interval"] == np.median(np.diff(times[:end]))


def test_later_samples_move_the_spikes_that_they_bear_on(akin):
    """One spike waits among older ones, and another lies on a time that is then repeated."""
    times = np.arange(2000.0)
    fixed = {"position_bin_centers": grid([100], 5), "position_std": 6}
    track = {"position_time": times, "position": times % 100}
    first, later = [*times[:-1:2], 1999], [2000.5]
    akin.put("/decoders/late", fixed | track | {"electrodes": [{"spike_times": first}]})
    for more in later, times[:40]:
        akin.post("/decoders/late/append", {"electrodes": [{"spike_times": more}]})
    akin.post("/decoders/late/append", {"position_time": [1999, 2001], "position": [20, 60]})
    track = {"position": [*times % 100, 20, 60]}
    places = [*times[:-1:2] % 100, 20, 50, *times[:40]]
    akin.put("/decoders/placed", fixed | track | {"electrodes": [{"positions": places}]})
    found, expected = (akin.get(f"/decoders/{name}/fields") for name in ("late", "placed"))
    np.testing.assert_allclose(found["rates"], expected["rates"], rtol=1e-5)


def test_a_ring_keeps_the_latest_spikes_of_an_unsorted_recording(akin):
    body = {"position_bin_centers": [0, 50, 100], "position_std": 3, "max_spikes": 2}
    body |= {"position_time": [0, 1, 2], "position": [0, 50, 100]}
    akin.put("/decoders/unsorted", body | {"electrodes": [{"spike_times": [2, 1, 0]}]})
    assert akin.get("/decoders/unsorted/fields")["rates"] == [pytest.approx([0, 1, 1], abs=1e-6)]


def test_a_ring_bounds_its_file_and_its_memory(start_akin):
    akin = start_akin("--backend", "cpu")
    rng = np.random.default_rng(2)
    body = {"position_bin_centers": grid([100], 10), "position_std": 6, "max_spikes": 2000}
    body["position"] = grid([100], 1)
    akin.put(PATH, body | {"electrodes": [{"mark_std": 24, "n_features": 4}]})
    marks, places = rng.uniform(50, 500, (200, 500, 4)), rng.uniform(0, 100, (200, 500, 1))
    held = []
    for own, where in zip(marks, places, strict=True):
        akin.post(f"{PATH}/append", to_npz({"electrodes": [{"marks": own, "positions": where}]}))
        held.append(akin.get("/stats")["decoders"]["d"]["host_bytes"])
    assert max(held[100:]) < 1.2 * max(held[:20])
    akin.restart()
    assert (akin.data / "decoders" / "d.akin").stat().st_size < (marks.nbytes + places.nbytes) / 8
    kept = {"marks": np.concatenate(marks[-4:]), "positions": np.concatenate(places[-4:])}
    assert_equals_plain(akin, PATH, body | {"electrodes": [kept | {"mark_std": 24}]}, marks[-1, :2])


def test_a_file_and_a_snapshot_of_format_1(tmp_path):
    """Release 0.1.0 wrote both, from this recording in two requests. Never rewrite them."""
    first = {"mark_std": 24, "marks": [[80, 95], [90, 70]], "spike_times": [2.5, 0.5]}
    body = {"position_bin_centers": [[1], [3], [5]], "position_std": 2}
    body |= {"position": [[0], [2], [4], [6]], "position_time": [0, 1, 2, 3]}
    placed = {"mark_std": 9, "marks": [[5]], "positions": [[2]], "mean_rate": 0.3}
    body |= {"weights": [1, 1, 2, 3], "electrodes": [first, placed]}
    marks = np.array([[85.0, 80]])
    (tmp_path / "data" / "decoders").mkdir(parents=True)
    file = shutil.copy(OLD / "d.akin", tmp_path / "data" / "decoders")
    with Daemon(tmp_path, ["--backend", "cpu"]) as akin:
        akin.post("/decoders/copy/snapshots/upload", (OLD / "d.snapshot").read_bytes())
        for path in PATH, "/decoders/copy":
            assert_equals_plain(akin, path, body, marks)
            more = {"marks": [[7]], "positions": [[4]], "weights": [3]}
            akin.post(f"{path}/append", {"electrodes": [{}, more]})
        akin.kill()
        akin.start()
        placed |= {"marks": [[5], [7]], "positions": [[2], [4]], "weights": [1, 3]}
        for path in PATH, "/decoders/copy":
            assert_equals_plain(akin, path, body, marks)
    with closing(sqlite3.connect(file)) as database:
        assert database.execute("PRAGMA user_version").fetchone() == (2,)


def test_an_uploaded_schema_is_not_adopted(start_akin, tmp_path):
    akin = start_akin("--backend", "cpu")
    body = {"position_bin_centers": [1], "position_std": 1, "position": [1], "electrodes": [{}]}
    akin.put(PATH, body)
    name = akin.post(f"{PATH}/snapshots")["name"]
    file = tmp_path / "forged.akin"
    file.write_bytes(akin.send("GET", f"{PATH}/snapshots/{name}").content[:-48])
    with closing(sqlite3.connect(file)) as database:
        database.executescript(
            """ALTER TABLE pieces RENAME TO old;
            CREATE TABLE pieces(id INTEGER PRIMARY KEY, bytes, checksum CHECK(id = 0));
            INSERT INTO pieces SELECT * FROM old;"""
        )
    forged = file.read_bytes()
    akin.post(f"{PATH}/snapshots/upload", forged + SNAPSHOT_MARK + sha256(forged).digest())
    akin.post(f"{PATH}/append", {"position": [2]})
    akin.restart()
    assert akin.get(PATH)["n_position_samples"] == 2


def test_a_lack_of_memory_is_not_damage(start_akin):
    akin = start_akin("--backend", "cpu")
    body = {"position_bin_centers": [1], "position_std": 1, "electrodes": [{}]}
    akin.put(
        PATH, to_npz(body | {"position": np.zeros(600_000), "electrodes": [{"positions": [1]}]})
    )
    akin.stop()
    with pytest.raises(RuntimeError, match="out of memory") as refusal:
        Daemon(akin.data.parent, ["--backend", "cpu", "--max-memory", "16M"]).start()
    assert "did not load" not in str(refusal.value)
    assert akin.start().get(PATH)["n_position_samples"] == 600_000
