"""./dev gpu-check fails when it should. CI also runs the whole of it, with --emulate."""

import json
import os
import shutil
import subprocess
import sys
import tarfile
import time

import pytest

from tests.bench.machine import best_backend
from tests.gpu import check, steps
from tests.gpu.emulated import needs_emulator
from tests.support.daemon import ROOT


def step_in(folder, name, seconds=60):
    return steps.Step(name, folder, False, False, time.monotonic() + seconds)


def result_of(folder, name):
    return json.loads((folder / f"{name}.json").read_text())


def test_it_fails_without_a_card(tmp_path):
    if best_backend() == "gpu":
        pytest.skip("this machine has a GPU")
    command = [sys.executable, "-m", "tests.gpu.check", "--out", tmp_path]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True)
    assert run.returncode == 1 and "no NVIDIA card" in run.stderr


def test_a_skipped_test_is_a_failure(tmp_path):
    if best_backend() == "gpu":
        pytest.skip("this machine has a GPU")
    assert not check.run_step(step_in(tmp_path, "parity"))
    assert "skipped" in result_of(tmp_path, "parity")["note"]
    assert "no GPU" in (tmp_path / "summary.md").read_text()


def test_a_step_is_stopped_in_time(tmp_path):
    with pytest.raises(steps.Failed, match="ran out of time"):
        step_in(tmp_path, "slow", seconds=0.1).run(["sleep", "60"])


@pytest.mark.parametrize(
    ("printed", "code", "outcome"),
    [
        ("gpu dense_top ok", 0, "passed"),
        ("========= Error: Device not supported. Please refer to the manual", 1, "skipped"),
        ("gpu dense_top ok\n========= ERROR SUMMARY: 3 errors", 1, "FAILED"),
        ("gpu skipped: no NVIDIA driver", 0, "FAILED"),
    ],
)
def test_the_sanitizer_may_refuse_but_not_object(tmp_path, monkeypatch, printed, code, outcome):
    tool = tmp_path / "compute-sanitizer"
    tool.write_text(f"#!/bin/sh\necho '{printed}'\nexit {code}\n")
    tool.chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}:{os.environ['PATH']}")
    assert check.run_step(step_in(tmp_path, "sanitizer")) == (outcome != "FAILED")
    assert result_of(tmp_path, "sanitizer")["outcome"] == outcome


@needs_emulator
@pytest.mark.heavy
def test_a_bundle_runs_elsewhere_and_survives_a_failed_workload(tmp_path, reference_data):
    if not shutil.which("wrk"):
        pytest.skip("wrk is not installed")
    archive = tmp_path / "bundle.tar.gz"
    subprocess.run([ROOT / "tests/gpu/bundle.sh", archive], check=True)
    with tarfile.open(archive) as packed:
        names = packed.getnames()
    assert any(name.endswith("sift5k/base.fvecs") for name in names)
    assert any("lib/libsqlite3" in name for name in names)
    subprocess.run(["tar", "xf", archive], cwd=tmp_path, check=True)
    root = tmp_path / "akin-gpu-check"
    (root / "tests/bench/workloads/leaves.py").write_text("import absent_library")

    command = [root / "dev", "gpu-check", "--emulate", "--out", "out", "leaves", "cosine"]
    env = {"PATH": f"{os.path.dirname(sys.executable)}:{os.environ['PATH']}"}
    run = subprocess.run(command, cwd=tmp_path, env=env, capture_output=True, text=True)
    assert run.returncode == 1, run.stderr
    assert "absent_library" in result_of(tmp_path / "out", "leaves")["note"]
    assert result_of(tmp_path / "out", "cosine")["outcome"] == "passed"
    assert "one query" in run.stdout and "times mean nothing" in run.stdout
