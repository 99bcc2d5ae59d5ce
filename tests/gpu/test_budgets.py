"""Holds each GPU row of the benchmark to the work that it needs, as the emulator counts it.

Counts are exact. Bytes have a tenth to spare. Lower a budget when a kernel improves.
"""

import dataclasses

import pytest

from tests.gpu import rows
from tests.gpu.emulated import FLAGS, Work, needs_emulator, work_in
from tests.support.daemon import Daemon

pytestmark = needs_emulator

# Launches, copies, waits, bytes over the bus, bytes of the card's memory.
BUDGETS = {
    "cosine, 1 query": Work(4, 2, 1, 4_000, 4_800_000),
    "cosine, 128 queries": Work(9, 2, 1, 70_000, 130_000_000),
    "leaves, 1 query": Work(2, 2, 1, 3_200, 830_000),
    "leaves, 128 queries": Work(2, 2, 1, 190_000, 15_000_000),
    "intensity, 1 spike": Work(3, 3, 1, 1_800, 540_000),
    "intensity, 256 spikes": Work(3, 4, 2, 470_000, 36_000_000),
    "k-means": Work(87, 34, 10, 270_000, 100_000_000),
    "IVF-PQ, 1 query": Work(3, 4, 2, 2_000, 340_000),
    "voicings, like a shape": Work(4, 2, 1, 5_300, 7_800_000),
}


@pytest.fixture(scope="module")
def count_work(tmp_path_factory):
    """The data is loaded on the CPU, which is quicker, and served after a restart."""
    folder = tmp_path_factory.mktemp("budgets")
    trace = folder / "trace"
    with Daemon(folder, ["--backend", "cpu"]) as akin:
        requests = rows.load_all(akin)
    assert requests.keys() == BUDGETS.keys()
    env = {"EMULATED_GPU_TRACE": str(trace)}
    with Daemon(folder, [*FLAGS, "--tensor-cores", "on"], env, backend="gpu") as akin:
        # Else the background would upload the index in the middle of another row.
        akin.post(*requests["IVF-PQ, 1 query"])

        def count(name):
            route, body = requests[name]
            akin.post(route, body if isinstance(body, dict) else body[:1])  # uploads what it needs
            start = trace.stat().st_size
            assert akin.send("POST", route, body).headers["Akin-Backend"] == "gpu"
            return work_in(trace.read_text()[start:])

        yield count


@pytest.mark.parametrize("name", BUDGETS)
def test_a_row_keeps_to_its_budget(count_work, name):
    work = count_work(name)
    for kind, most in dataclasses.asdict(BUDGETS[name]).items():
        assert 0 < getattr(work, kind) <= most, f"{kind}: {work}"
