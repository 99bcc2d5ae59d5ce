"""The machine's two ceilings, measured in the run that is compared with them."""

import os
import re
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import numpy as np


@dataclass
class Machine:
    """Its rates are zero if they were not measured."""

    name: str
    bytes_per_second: float  # reading memory
    operations_per_second: float  # a float32 product; narrower types can pass it


EMULATED = Machine("An emulated GPU, whose times mean nothing", 0, 0)


def best_backend() -> str:
    return "gpu" if Path("/dev/nvidiactl").exists() else "cpu"


def choose_blas_kernels() -> None:
    """FAISS ships an old OpenBLAS that takes a newer processor for one without AVX, and is then
    three times slower. Call this before it is imported."""
    features = Path("/proc/cpuinfo").read_text().split()
    for feature, kernels in [("avx512vl", "SkylakeX"), ("avx2", "Haswell")]:
        if feature in features:
            os.environ.setdefault("OPENBLAS_CORETYPE", kernels)


def best_rate(amount: float, work: Callable[[], object]) -> float:
    def once() -> float:
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return amount / min(once() for _ in range(5))


def measure_cpu() -> Machine:
    cores = len(os.sched_getaffinity(0))
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    memory = np.arange(1 << 27, dtype=np.int32)
    with ThreadPoolExecutor(cores) as pool:
        parts = np.array_split(memory, cores)
        bandwidth = best_rate(memory.nbytes, lambda: list(pool.map(np.max, parts)))
    square = np.random.default_rng(0).random((1536, 1536), dtype=np.float32)
    other = square.copy()
    arithmetic = best_rate(2 * len(square) ** 3, lambda: square @ other)
    return Machine(f"{model[1] if model else 'CPU'}, {cores} cores", bandwidth, arithmetic)


def measure_gpu() -> Machine:
    import torch

    torch.backends.cuda.matmul.allow_tf32 = False
    memory = torch.rand(1 << 29, device="cuda")
    square = torch.rand(8192, 8192, device="cuda")
    return Machine(
        torch.cuda.get_device_name(),
        best_rate(memory.nbytes, lambda: memory.sum().item()),
        best_rate(2 * len(square) ** 3, lambda: (square @ square)[0, 0].item()),
    )


def measure(backend: str) -> Machine:
    return measure_gpu() if backend == "gpu" else measure_cpu()
