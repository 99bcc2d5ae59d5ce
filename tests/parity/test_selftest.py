"""Each kernel against plain double precision, wherever it can be made to run."""

import shutil
import subprocess

import pytest

from tests.conftest import MODULES, skip_unless_usable
from tests.support.daemon import BUILD


def assert_all_pass(name, *command):
    run = subprocess.run(command, capture_output=True, text=True)
    assert run.returncode == 0, run.stdout + run.stderr
    lines = [line.split() for line in run.stdout.splitlines()]
    passed = {(line[0], line[1]) for line in lines if line[2] == "ok"}
    operations = {operation for backend, operation in passed if backend == "portable"}
    assert len(operations) >= 10
    assert passed >= {(name, operation) for operation in operations}


def built(name):
    if not (BUILD / name).exists():
        pytest.skip(f"{name} is not built")
    return BUILD / name


@pytest.mark.parametrize("name", ["portable", "avx2", "avx512", "neon"])
def test_natively(name):
    skip_unless_usable(name)
    assert_all_pass(name, BUILD / "akin", "selftest", "--backend", "cpu")


@pytest.mark.parametrize("name", MODULES)
def test_gpu_module(name):
    skip_unless_usable(name)
    assert_all_pass("gpu", BUILD / "akin", "selftest", "--gpu-module", MODULES[name])


def test_avx512_through_simde():
    skip_unless_usable("avx2")
    assert_all_pass("avx512", built("selftest-avx512"))


def test_neon_under_qemu():
    if not shutil.which("qemu-aarch64"):
        pytest.skip("qemu-user is not installed")
    assert_all_pass("neon", "qemu-aarch64", "-L", "/usr/aarch64-linux-gnu", built("selftest-neon"))
