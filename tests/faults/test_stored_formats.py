"""Folders and snapshots written in each format so far must open whole. Never rewrite a sample."""

import json
import shutil

import pytest

from tests.support.daemon import ROOT, Daemon

SAMPLES = sorted((ROOT / "tests" / "data").glob("format-*"))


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


def assert_answers(akin, sample):
    for line in (sample / "answers.jsonl").read_text().splitlines():
        method, path, body, expected = json.loads(line)
        assert_holds(akin.call(method, path, body), expected, path.startswith("/collections"))
    assert "k" in akin.get("/collections/points")["payload_schema"]


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
def test_a_stored_folder_opens_whole(sample, tmp_path):
    shutil.copytree(sample / "data", tmp_path / "data")
    with Daemon(tmp_path, ["--backend", "cpu"]) as akin:
        assert_answers(akin, sample)
        akin.post("/collections/points/points/delete", {"filter": {}})
        akin.post("/collections/points/snapshots/upload", (sample / "points.snapshot").read_bytes())
        akin.restart()
        assert_answers(akin, sample)


def test_the_present_format_has_a_sample(start_akin):
    akin = start_akin()
    akin.put("/collections/c", {"vectors": {"size": 1, "distance": "Dot"}})
    akin.stop()
    version = int.from_bytes((akin.data / "collections" / "c.akin").read_bytes()[60:64], "big")
    assert [s.name for s in SAMPLES] == sorted(f"format-{v + 1}" for v in range(version))
