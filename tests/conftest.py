import contextlib
import functools
import itertools
import os
from pathlib import Path

import pytest

from tests.support.cluster import Cluster
from tests.support.daemon import BUILD, Daemon
from tests.support.datasets import REFERENCE_DATA
from tests.support.nats import Nats, find_server

INSTRUCTION_SETS = ["portable", "avx2", "avx512", "neon"]
MODULES = {"gpu": BUILD / "akin-gpu.so", "emulated-gpu": BUILD / "emulated-gpu.so"}


def pytest_addoption(parser):
    parser.addoption(
        "--shards", type=int, help="serve the shared daemons from a cluster of so many shards"
    )


@pytest.fixture(scope="session")
def nats_program():
    if not find_server():
        pytest.skip("there is no nats-server 2.15 or later: ./dev test unpacks one")


@pytest.fixture(scope="module")
def nats(nats_program, tmp_path_factory):
    """Three servers, which the clusters of a file share."""
    with Nats(tmp_path_factory.mktemp("nats")) as servers:
        yield servers


@pytest.fixture
def start_cluster(nats, tmp_path):
    """Starts clusters of the test's own: start_cluster("--threads", 1, shards=2, copies=1)."""
    folders = (tmp_path / f"cluster-{n}" for n in itertools.count())
    with contextlib.ExitStack() as running:
        yield lambda *flags, **shape: running.enter_context(
            Cluster(next(folders), nats, flags=flags, **shape)
        )


@pytest.fixture
def start_akin(tmp_path):
    """Starts daemons of the test's own: start_akin("--threads", 1, env={...})."""
    folders = (tmp_path / f"akin-{n}" for n in itertools.count())
    with contextlib.ExitStack() as running:
        yield lambda *flags, **options: running.enter_context(
            Daemon(next(folders), flags, **options)
        )


def make_daemon(request, folder, flags, backend=None):
    shards = request.config.getoption("shards")
    if not shards:
        return Daemon(folder, flags, backend=backend)
    cluster = Cluster(folder, request.getfixturevalue("nats"), shards, 1 + (shards < 3), flags)
    for daemon in [cluster, *cluster.nodes]:
        daemon.backend = backend
    return cluster


@pytest.fixture(scope="module")
def akin(request, tmp_path_factory):
    """One daemon on the CPU for a whole file of tests."""
    with make_daemon(request, tmp_path_factory.mktemp("akin"), ["--backend", "cpu"]) as daemon:
        yield daemon


@functools.cache
def cpu_features():
    return set(Path("/proc/cpuinfo").read_text().split())


def skip_unless_usable(name):
    needs = {"avx2": "avx2", "avx512": "avx512_vnni", "neon": "asimd"}
    if name in needs and needs[name] not in cpu_features():
        pytest.skip(f"this processor has no {name}")
    if name == "gpu" and not Path("/dev/nvidiactl").exists():
        pytest.skip("this machine has no GPU")
    if name in MODULES and not MODULES[name].exists():
        pytest.skip(f"{MODULES[name].name} is not built")


def serve_from(request, tmp_path_factory):
    name = request.param
    skip_unless_usable(name)
    if name in MODULES:
        backend, flags = "gpu", ["--gpu-module", MODULES[name]]
        flags += ["--tensor-cores", os.environ.get("AKIN_TENSOR_CORES", "on")]
    else:
        backend, flags = "cpu", ["--instruction-set", name]
    folder = tmp_path_factory.mktemp(name)
    with make_daemon(request, folder, ["--backend", backend, *flags], backend) as daemon:
        yield daemon
        counters = daemon.get("/stats")
        other = "cpu" if backend == "gpu" else "gpu"
        assert counters["cpu_fallbacks"] == counters[f"{other}_searches"] == 0


@pytest.fixture(scope="module", params=[*INSTRUCTION_SETS, *MODULES])
def any_backend(request, tmp_path_factory):
    """One daemon for each back end and instruction set, with fallback off."""
    yield from serve_from(request, tmp_path_factory)


@pytest.fixture(scope="module", params=INSTRUCTION_SETS)
def any_cpu(request, tmp_path_factory):
    """The same, for what only the CPU does."""
    yield from serve_from(request, tmp_path_factory)


@pytest.fixture(scope="session")
def reference_data():
    if not REFERENCE_DATA.is_dir():
        pytest.skip("no reference data: set AKIN_REFERENCE_DATA")
    return REFERENCE_DATA
