"""The module's handling of CUDA's errors and memory, on the emulator."""

import pytest

from tests.gpu.emulated import FLAGS, needs_emulator
from tests.support.datasets import clustered, exact_ids

pytestmark = needs_emulator
ROWS, QUERIES = clustered(600, 16), clustered(2, 16, seed=1)


@pytest.mark.parametrize(
    ("order", "afterwards", "health"), [("refuse", "gpu", "ok"), ("fault", "cpu", "degraded")]
)
def test_only_a_lasting_error_turns_the_gpu_off(start_akin, tmp_path, order, afterwards, health):
    orders = tmp_path / "orders"
    akin = start_akin(*FLAGS, "--tensor-cores", "on", env={"EMULATED_GPU_ORDERS": str(orders)})
    path = akin.load("c", ROWS, "Cosine")
    orders.write_text(order)
    for backend in ["cpu", afterwards]:
        reply = akin.send("POST", f"{path}/points/query/matrix", QUERIES)
        assert reply.json()["result"]["ids"] == exact_ids(ROWS, QUERIES, "Cosine").tolist()
        assert reply.headers["Akin-Backend"] == backend
    assert akin.get("/health")["status"] == health
    assert akin.get("/stats")["fallbacks"] == {"out_of_memory": 0, "device_fault": 1}


def test_without_a_pool_the_budget_counts_whole_pages(start_akin):
    def held_bytes(capability):
        env = {"EMULATED_GPU_CAPABILITY": capability}
        akin = start_akin(*FLAGS, "--tensor-cores", "on", env=env)
        akin.load("c", clustered(2500, 128), "Cosine")
        return akin.get("/stats")["memory"]["gpu_bytes"]

    assert 0 < held_bytes("90") < held_bytes("75")
