"""What start-up chooses, with a fake GPU that is slow or wrong to order."""

import numpy as np
import pytest

from tests.support.daemon import BUILD
from tests.support.datasets import clustered, exact_ids

FAKE = ["--gpu-module", BUILD / "fake-gpu.so"]
ROWS = clustered(3000, 40)


def choice_for(akin, operation):
    return akin.get("/stats")["gpu_choices"]["operations"][operation]


def answering_backend(akin, queries):
    reply = akin.send("POST", f"{akin.load('c', ROWS, 'Dot')}/points/query/matrix", queries)
    assert reply.json()["result"]["ids"] == exact_ids(ROWS, queries, "Dot").tolist()
    akin.delete("/collections/c")
    return reply.headers["Akin-Backend"]


def test_without_a_gpu_there_are_no_choices(akin):
    assert akin.get("/stats")["gpu_choices"] is None


@pytest.mark.heavy
@pytest.mark.parametrize(("slow", "chosen"), [("plain", "tensor"), ("tensor", "plain")])
def test_the_faster_twin_serves(start_akin, slow, chosen):
    akin = start_akin("--backend", "gpu", *FAKE, env={"FAKE_GPU_SLOW": slow})
    choice = choice_for(akin, "dense_top")
    assert choice["kernel"] == chosen
    assert choice[f"{slow}_ms"] >= 50
    assert f"the {chosen} kernel serves, as it is faster" in akin.log()


@pytest.mark.parametrize("setting", ["auto", "on"])
def test_a_wrong_tensor_kernel_leaves_its_twin_on_the_gpu(start_akin, setting):
    flags = "--backend", "gpu", "--tensor-cores", setting
    akin = start_akin(*flags, *FAKE, env={"FAKE_GPU_WRONG": "tensor"})
    choice = choice_for(akin, "dense_top")
    assert (choice["kernel"], choice["tensor_ms"]) == ("plain", None)
    assert "failed its self-test" in choice["reason"]
    assert answering_backend(akin, ROWS[:40]) == "gpu"
    assert akin.get("/health")["status"] == "ok"


@pytest.mark.parametrize(("setting", "chosen"), [("on", "tensor"), ("off", "plain")])
def test_the_setting_overrides_the_race(start_akin, setting, chosen):
    akin = start_akin("--backend", "gpu", "--tensor-cores", setting, *FAKE)
    assert choice_for(akin, "dense_top")["kernel"] == chosen
    assert choice_for(akin, "dense_top")["gpu_from_cpu_ms"] == 0


@pytest.mark.heavy
def test_each_operation_has_its_own_crossover(start_akin):
    """Only dense_top is slow. Densities over rows go to the GPU once they outweigh its overhead."""
    akin = start_akin("--tensor-cores", "off", *FAKE, env={"FAKE_GPU_SLOW": "dense_top"})
    assert (choice_for(akin, "dense_top")["gpu_from_cpu_ms"] or np.inf) > 1
    assert answering_backend(akin, ROWS[:40]) == "cpu"
    assert 0 < choice_for(akin, "row_kernels")["gpu_from_cpu_ms"] < 10
    path = akin.load("rows", ROWS, "Euclid")
    reply = akin.send("POST", f"{path}/density?bandwidth=1", ROWS[:1000])
    assert reply.headers["Akin-Backend"] == "gpu"
    stats = akin.get("/stats")
    assert stats["cpu_fallbacks"] == 0
    assert stats["gpu_choices"]["calibration_ms"] > 0
    assert "row_kernels goes to the GPU from" in akin.log()
