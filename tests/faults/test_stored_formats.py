"""Folders and snapshots written in each format so far must open whole. Never rewrite a sample."""

import contextlib
import json
import math
import re
import shutil
import signal

import pytest

from tests.faults.injector import DISK, MOST_STEPS, NEVER, Call, Failure, FaultyDaemon
from tests.support.daemon import ROOT, Daemon

DATA = ROOT / "tests" / "data"
SAMPLES = sorted(DATA.glob("format-*"))


def assert_holds(found, expected, is_exact):
    """A reply may have gained fields since."""
    if isinstance(expected, dict):
        for key, value in expected.items():
            assert_holds(found[key], value, is_exact)
    elif isinstance(expected, list):
        for item, value in zip(found, expected, strict=True):
            assert_holds(item, value, is_exact)
    elif isinstance(expected, float) and not is_exact:
        assert found == pytest.approx(expected, abs=1e-4)
    else:
        assert found == expected


def unpack(sample, folder):
    if sample.is_dir():
        shutil.copytree(sample, folder)
    else:
        shutil.unpack_archive(sample, folder)
    return folder


def assert_answers(akin, folder, only=""):
    for line in (folder / "answers.jsonl").read_text().splitlines():
        method, path, body, expected = json.loads(line)
        if path.startswith(only):
            # Cosines and densities are rounded by whichever kernel computes them.
            is_exact = path.startswith("/collections") and "Cosine" not in str(body)
            assert_holds(akin.call(method, path, body), expected, is_exact)
    if not only:
        assert "k" in akin.get("/collections/points")["payload_schema"]
        assert akin.get("/collections/points/vector-index?using=dense")["state"] == "ready"


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
def test_a_stored_folder_opens_whole(sample, tmp_path):
    folder = unpack(sample, tmp_path / "sample")
    snapshots = {f"/collections/{file.stem}": file for file in folder.glob("*.snapshot")}
    for file in folder.glob("data/snapshots/*/*/*.snapshot"):
        snapshots[f"/{file.parts[-3]}/{file.parts[-2]}"] = file
    assert snapshots
    with Daemon(folder, ["--backend", "cpu"]) as akin:
        assert_answers(akin, folder)
        akin.restart()
        assert "migrating" not in akin.log()
        assert_answers(akin, folder)
        for path, file in snapshots.items():
            assert akin.delete(path) is True
            akin.post(f"{path}/snapshots/upload", file.read_bytes())
        akin.restart()
        assert_answers(akin, folder)


@pytest.mark.parametrize(
    ("kinds", "failure"),
    [(DISK, Failure.DIE), (DISK, Failure.FROM_THEN_ON), (Call.ALLOCATE, Failure.ONCE)],
    ids=["killed", "disk full", "out of memory"],
)
def test_a_migration_that_stops_at_any_step_starts_again(tmp_path, kinds, failure):
    folder = unpack(DATA / "format-1-killed.tar.xz", tmp_path / "sample")
    files = list(folder.glob("data/collections/large.*"))
    assert sorted(file.suffix for file in files) == [".akin", ".akin-wal"]
    akin = FaultyDaemon(tmp_path / "akin")
    collections = akin.data / "collections"

    def start_failing(nth):
        shutil.rmtree(collections, ignore_errors=True)
        collections.mkdir(parents=True)
        for file in files:
            shutil.copy(file, collections)
        with akin.failing(kinds, nth, failure), contextlib.suppress(RuntimeError):
            akin.start()
        assert akin.process.poll() in (None, 1, 2, -signal.SIGKILL), akin.log()
        assert "did not load" not in akin.log()
        akin.kill()

    start_failing(NEVER)
    count = NEVER - akin.calls_left()
    # The steps after the new file is whole come last, and none of those is skipped.
    most = math.ceil(MOST_STEPS / 3) if failure == Failure.DIE else math.ceil(MOST_STEPS / 10)
    last = count - most // 2
    for nth in [*range(1, last, math.ceil(2 * last / most)), *range(last, count + 1)]:
        start_failing(nth)
        with akin:
            assert_answers(akin, folder, "/collections/large")
            segments = akin.get("/stats")["collections"]["large"]["segments"]
            assert len(list(collections.glob("*/*.segment"))) == segments > 0


def test_the_present_format_has_a_sample(start_akin):
    akin = start_akin()
    akin.put("/collections/c", {"vectors": {"size": 1, "distance": "Dot"}})
    akin.stop()
    version = int.from_bytes((akin.data / "collections" / "c.akin").read_bytes()[60:64], "big")
    assert {int(re.findall(r"\d+", s.name)[0]) for s in SAMPLES} == set(range(1, version + 1))
