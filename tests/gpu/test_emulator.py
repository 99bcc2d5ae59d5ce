"""The emulator catches what it claims to, and the self-test gives it every chance."""

import os
import re
import subprocess

import pytest

from tests.gpu.emulated import CAPABILITIES, kernels_in, needs_emulator, run_selftest
from tests.support.daemon import BUILD, ROOT

pytestmark = needs_emulator

VERDICTS = {
    "none": "the answer is right",
    "no-block-barrier": "a race",
    "no-warp-barrier": "a race",
    "no-barrier-before-reuse": "a race",
    "no-atomic": "a race",
    "reads-another-block": "a race",
    "overruns-scratch": "outside its block or its piece of scratch",
    "overruns-shared": "past its dynamic shared memory",
    "reads-freed-scratch": "outside its block or its piece of scratch",
    "writes-resident": "wrote to a resident block",
    "reads-host": "touched host memory",
    "no-fill": "the answer is wrong",
    "no-wait": "the answer is wrong",
}


@pytest.mark.parametrize("mistake", VERDICTS)
def test_a_mistake_is_caught(mistake):
    run = subprocess.run([BUILD / "emulator-mistakes", mistake], capture_output=True, text=True)
    assert VERDICTS[mistake] in run.stderr
    assert (run.returncode == 0) == (mistake == "none")


def test_the_self_test_launches_every_kernel(tmp_path):
    for capability in CAPABILITIES:
        run = run_selftest(capability=capability, trace=tmp_path / "trace")
        assert run.returncode == 0, run.stdout + run.stderr
    trace = (tmp_path / "trace").read_text()
    assert len(kernels_in(trace, "kernel")) >= 20
    assert kernels_in(trace, "kernel") - kernels_in(trace, "launch") == set()


def barriers():
    """One in eight, unless AKIN_EVERY_BARRIER is set: each costs a run of the self-test."""
    found = [
        f"{path.relative_to(ROOT)}:{number}"
        for path in sorted((ROOT / "gpu").rglob("*.cu*"))
        for number, line in enumerate(path.read_text().splitlines(), 1)
        if re.search(r"__sync(threads|warp)\(.*\);", line)
    ]
    assert found
    return found if os.environ.get("AKIN_EVERY_BARRIER") else found[::8]


@pytest.mark.parametrize("barrier", barriers())
def test_deleting_a_barrier_is_caught(barrier):
    runs = (run_selftest(capability=each, deleted_barrier=barrier) for each in CAPABILITIES)
    assert any("emulated GPU: " in run.stderr or "FAILED" in run.stdout for run in runs)
