"""The machine's limits, measured in the run that is compared with them. Each is the limit of the
unit that does the work: a type of product, or the memory or cache that holds so many bytes."""

import ctypes
import functools
import mmap
import os
import re
import subprocess
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from pathlib import Path

import numpy as np

# More than any cache holds.
UNCACHED_BYTES = 1 << 29


@dataclass
class Machine:
    """It has no rates if they were not measured."""

    name: str
    bytes_per_second: float = 0  # reading memory
    operations_per_second: dict[str, float] = field(default_factory=dict)  # by type of number
    cores: int = 0  # 0 for a GPU

    def read_rate(self, size: float, cores: int | None) -> float:
        """Over `size` bytes again and again, on so many cores or on all."""
        if not self.cores:
            return self.bytes_per_second
        return cpu_read_rate(min(int(size), UNCACHED_BYTES), cores or self.cores)

    def product_rate(self, unit: str, cores: int | None) -> float:
        if not self.cores:
            return self.operations_per_second.get(unit, 0)
        return cpu_product_rate(unit, cores or self.cores)


EMULATED = Machine("An emulated GPU, whose times mean nothing")


def best_backend() -> str:
    return "gpu" if Path("/dev/nvidiactl").exists() else "cpu"


def choose_blas_kernels() -> None:
    """FAISS ships an old OpenBLAS that takes a newer processor for one without AVX, and is then
    three times slower. Call this before it is imported."""
    features = Path("/proc/cpuinfo").read_text().split()
    for feature, kernels in [("avx512vl", "SkylakeX"), ("avx2", "Haswell")]:
        if feature in features:
            os.environ.setdefault("OPENBLAS_CORETYPE", kernels)


def best_rate(work: Callable[[], float]) -> float:
    """`work` returns how much it did."""

    def once() -> float:
        start = time.perf_counter()
        return work() / (time.perf_counter() - start)

    return max(once() for _ in range(5))


@functools.cache
def loops() -> ctypes.CDLL:
    with tempfile.TemporaryDirectory() as folder:
        flags = ["-O2", "-march=native", "-ffp-contract=fast", "-shared", "-fPIC"]
        source = Path(__file__).with_name("limits.c")
        subprocess.run(["cc", *flags, source, "-o", f"{folder}/limits.so"], check=True)
        return ctypes.CDLL(f"{folder}/limits.so")


def rate_on_cores(loop: str, arguments: list[tuple[int, ...]]) -> float:
    """A core runs the loop for each of the arguments."""
    function = getattr(loops(), loop)
    function.argtypes, function.restype = [ctypes.c_size_t] * len(arguments[0]), ctypes.c_size_t
    cores = sorted(os.sched_getaffinity(0))

    def run(core: int, own: tuple[int, ...]) -> int:
        # Left to the scheduler, such short runs can all share one core.
        os.sched_setaffinity(0, {core})
        return int(function(*own))

    with ThreadPoolExecutor(len(arguments)) as pool:
        return best_rate(lambda: sum(pool.map(run, cores, arguments)))


@functools.cache
def cpu_product_rate(unit: str, cores: int) -> float:
    return rate_on_cores(f"multiply_{unit}", [(10_000_000,)] * cores)


@functools.cache
def cpu_read_rate(size: int, cores: int) -> float:
    part = -(-size // cores // mmap.PAGESIZE) * mmap.PAGESIZE
    memory = mmap.mmap(-1, part * cores, mmap.MAP_PRIVATE)
    memory.madvise(mmap.MADV_HUGEPAGE)
    cells = np.frombuffer(memory, np.uint8)
    cells[:] = 1
    starts = [cells.ctypes.data + core * part for core in range(cores)]
    rounds = max(1, UNCACHED_BYTES // 2 // size)
    return max(
        rate_on_cores("read_memory", [(start, part, streams, rounds) for start in starts])
        for streams in (1, 4, 8)
    )


def measure_cpu() -> Machine:
    cores = len(os.sched_getaffinity(0))
    model = re.search(r"model name\s*: (.*)", Path("/proc/cpuinfo").read_text())
    products = {unit: cpu_product_rate(unit, cores) for unit in ("float32", "int8")}
    name = f"{model[1] if model else 'CPU'}, {cores} cores"
    return Machine(name, cpu_read_rate(UNCACHED_BYTES, cores), products, cores)


def measure_gpu() -> Machine:
    import torch

    torch.backends.cuda.matmul.allow_tf32 = False
    memory = torch.rand(1 << 29, device="cuda")
    square = torch.rand(8192, 8192, device="cuda")
    halves, codes = square.half(), (square * 100).to(torch.int8)

    def rate(amount: float, work: Callable[[], torch.Tensor]) -> float:
        def finished() -> float:
            work()
            torch.cuda.synchronize()
            return amount

        return best_rate(finished)

    operations = 2 * len(square) ** 3
    products = {
        "float32": rate(operations, lambda: square @ square),
        "float16": rate(operations, lambda: halves @ halves.T),
        "int8": rate(operations, lambda: torch._int_mm(codes, codes.T)),
    }
    return Machine(torch.cuda.get_device_name(), rate(memory.nbytes, memory.sum), products)


def measure(backend: str) -> Machine:
    return measure_gpu() if backend == "gpu" else measure_cpu()
