"""Runs things on the emulated GPU, and reads its trace."""

import functools
import os
import subprocess
from dataclasses import dataclass

import pytest

from tests.support.daemon import BUILD

MODULE = BUILD / "emulated-gpu.so"
FLAGS = ["--backend", "gpu", "--gpu-module", str(MODULE)]
CAPABILITIES = ["90", "75"]

needs_emulator = pytest.mark.skipif(not MODULE.exists(), reason="emulated-gpu.so is not built")


def run_selftest(**variables):
    env = os.environ | {f"EMULATED_GPU_{name.upper()}": str(v) for name, v in variables.items()}
    command = [BUILD / "akin", "selftest", *FLAGS]
    return subprocess.run(command, env=env, capture_output=True, text=True, timeout=120)


@functools.cache
def function_names():
    listed = subprocess.check_output(["nm", "--demangle", "--defined-only", MODULE], text=True)
    fields = (line.split(maxsplit=2) for line in listed.splitlines())
    return {int(address, 16): name for address, _, name in fields}


def kernels_in(trace, event):
    """With "kernel", all that the module has; with "launch", those that ran."""
    lines = map(str.split, trace.splitlines())
    return {function_names()[int(words[1])] for words in lines if words[0] == event}


@dataclass
class Work:
    launches: int = 0  # cuBLAS's products too
    copies: int = 0  # and fills
    waits: int = 0
    bus_bytes: int = 0  # between the host and the card
    memory_bytes: int = (
        0  # of the card's memory, loaded and stored, whether or not a cache has them
    )


def work_in(trace):
    work = Work()
    for event, *numbers in map(str.split, trace.splitlines()):
        if event in ("launch", "product"):
            work.launches += 1
            work.memory_bytes += int(numbers[-2]) + int(numbers[-1])
        elif event in ("upload", "download"):
            work.copies += 1
            work.bus_bytes += int(numbers[0])
        elif event in ("fill", "move"):
            work.copies += 1
            work.memory_bytes += int(numbers[0]) * (2 if event == "move" else 1)
        work.waits += event == "wait"
    return work
