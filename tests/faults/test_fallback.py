"""Residency, eviction and fallback, with a fake GPU module behind the real loader."""

import itertools
import subprocess
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.support.daemon import BUILD
from tests.support.datasets import clustered, exact_ids
from tests.support.kde import PlaceCells, grid, roam

FAKE = ["--gpu-module", BUILD / "fake-gpu.so"]
ON_GPU = ["--backend", "gpu", "--tensor-cores", "on"]  # so that starting times nothing
ROWS, QUERIES = clustered(3000, 40), clustered(3, 40, seed=1)
TRUTH = exact_ids(ROWS, QUERIES, "Cosine").tolist()


@pytest.fixture
def orders(tmp_path):
    return tmp_path / "orders"


@pytest.fixture
def start_fake(start_akin, orders):
    def start(*flags, **env):
        return start_akin(*ON_GPU, *FAKE, *flags, env={"FAKE_GPU_ORDERS": str(orders)} | env)

    return start


def answering_backend(akin, path):
    reply = akin.send("POST", f"{path}/points/query/matrix", QUERIES)
    assert reply.json()["result"]["ids"] == TRUTH
    return reply.headers["Akin-Backend"]


def test_without_a_module_the_cpu_serves_and_says_why(start_akin, tmp_path):
    akin = start_akin("--gpu-module", tmp_path / "absent.so")
    health = akin.get("/health")
    assert (health["status"], health["backend"]) == ("ok", "cpu")
    assert "absent.so" in health["reason"]
    path = akin.load("c", ROWS, "Cosine")
    assert answering_backend(akin, path) == "cpu"
    assert "absent.so" in akin.refused(
        503, "POST", f"{path}/points/query/matrix?backend=gpu", QUERIES
    )
    assert akin.get("/stats")["cpu_fallbacks"] == 0


def test_a_module_of_another_version_is_not_used(start_akin):
    akin = start_akin(*FAKE, env={"FAKE_GPU_VERSION": "0.0.1"})
    assert "version 0.0.1" in akin.get("/health")["reason"]
    with pytest.raises(RuntimeError, match="version 0.0.1"):
        start_akin("--backend", "gpu", *FAKE, env={"FAKE_GPU_VERSION": "0.0.1"})


def test_a_query_uploads_no_rows(start_fake, orders):
    akin = start_fake()
    path = akin.load("c", ROWS, "Cosine")
    for _ in ["after the write", "after a restart"]:
        orders.write_text("full 1000")
        assert answering_backend(akin, path) == "gpu"
        assert orders.read_text() == "full 999"
        akin.restart()


def test_a_fault_means_the_cpu_until_restart(start_fake, orders):
    akin = start_fake()
    path = akin.load("c", ROWS, "Cosine")
    orders.write_text("fault 1")
    assert [answering_backend(akin, path) for _ in range(2)] == ["cpu", "cpu"]
    health = akin.get("/health")
    assert (health["status"], health["backend"]) == ("degraded", "cpu")
    assert "faulted" in health["reason"]
    assert akin.get("/stats")["cpu_fallbacks"] == 1
    akin.restart()
    assert answering_backend(akin, path) == "gpu"


def test_each_gpu_call_of_an_import_and_a_search_may_run_out_of_memory(start_fake, orders):
    akin = start_fake()
    for nth in itertools.count(1):
        orders.write_text(f"full {nth}")
        path = akin.load(f"c{nth}", ROWS, "Cosine")
        answering_backend(akin, path)
        struck = not orders.read_text()
        orders.unlink()
        assert answering_backend(akin, path) == "gpu"
        if not struck:
            break
    assert nth > 3
    assert akin.get("/stats")["cpu_fallbacks"] > 0
    assert akin.get("/health")["status"] == "ok"


def test_each_gpu_call_of_a_training_may_run_out_of_memory(start_fake, orders):
    akin = start_fake()
    path = akin.load("c", ROWS[:60, :4], "Euclid")

    def trained():
        akin.put(f"{path}/vector-index?wait=true", {"type": "ivf_pq", "lists": 4})
        found = akin.post(f"{path}/points/query/matrix?rescore=10", QUERIES[:, :4])
        return akin.get(f"{path}/vector-index/codebooks"), found

    expected = trained()
    for nth in itertools.count(1):
        orders.write_text(f"full {nth}")
        assert trained() == expected
        if orders.read_text():
            break
    assert nth > 20


def leaf_work(akin, name):
    leaves = np.random.default_rng(0).integers(0, 4, (300, 9))
    path = akin.load(name, leaves, "Leaf")
    akin.post(f"{path}/points/payload", {"points": [1, 5, 299], "payload": {"class": 1}})
    asked = {"queries": leaves[:3], "filter": {"must_not": {"has_id": [1]}}}
    return [
        *akin.post(f"{path}/points/query/matrix", asked).values(),
        *akin.post(f"{path}/points/scores", asked).values(),
        *akin.post(f"{path}/points/classes", asked | {"key": "class"}).values(),
        *akin.post(f"{path}/points/query/matrix", asked | {"proximity": "leaf_size"}).values(),
    ]


def density_work(akin, name):
    times = np.arange(100) / 50
    position = roam(times, [40])
    spikes = PlaceCells(np.random.default_rng(0), [40]).fire(30, times, position)
    track = {"position": position, "position_time": times}
    fit = {"position_bin_centers": grid([40], 2), "position_std": 6}
    path = f"/decoders/{name}"
    akin.put(path, fit | track | {"electrodes": [spikes | {"mark_std": 24}]})
    akin.post(f"{path}/append", {"position": [[3]], "position_time": [2]})
    recording = {"time_bin_edges": times, "electrodes": [spikes]}
    marks = {"queries": spikes["marks"]}
    points = akin.load(name, spikes["marks"], "Euclid")
    return [
        akin.post(f"{path}/intensity", marks)["log_intensity"],
        akin.post(f"{path}/likelihood", recording)["log_likelihood"],
        akin.post(f"{path}/likelihood/local", recording | track)["log_likelihood"],
        akin.post(f"{points}/density", marks | {"bandwidth": 24})["log_density"],
    ]


@pytest.mark.parametrize("mishap", ["full", pytest.param("fault", marks=pytest.mark.heavy)])
@pytest.mark.parametrize("work", [leaf_work, density_work])
def test_each_gpu_call_of_leaf_and_density_work_may_fail(start_fake, orders, work, mishap):
    akin = start_fake()
    expected = work(akin, "undisturbed")
    for nth in itertools.count(1):
        orders.write_text(f"{mishap} {nth}")
        assert work(akin, "c") == expected
        if orders.read_text():
            break
        akin.delete("/collections/c")
        akin.delete("/decoders/c")
        if mishap == "fault":
            assert akin.get("/health")["status"] == "degraded"
            akin.restart()
    assert nth > 5


def test_data_over_the_budget_is_served_by_the_cpu(start_fake):
    akin = start_fake("--gpu-memory", "200K")
    assert answering_backend(akin, akin.load("c", ROWS, "Cosine")) == "cpu"
    assert akin.get("/stats")["cpu_fallbacks"] == 1
    assert akin.get("/health")["status"] == "ok"


@pytest.mark.concurrent
def test_collections_take_turns_within_the_budget(start_fake):
    akin = start_fake("--gpu-memory", "1500K")
    paths = [akin.load(name, ROWS, "Cosine") for name in "abcd"]
    assert {answering_backend(akin, path) for path in paths * 2} == {"gpu"}
    with ThreadPoolExecutor(4) as pool:
        assert "gpu" in set(pool.map(lambda path: answering_backend(akin, path), paths * 20))
    counters = akin.get("/stats")
    assert counters["gpu_evictions"] > 0
    assert 0 < counters["memory"]["gpu_bytes"] <= 1500 << 10


def test_a_drop_frees_the_copies(start_fake):
    akin = start_fake()
    before = akin.get("/stats")["memory"]["gpu_bytes"]
    path = akin.load("c", ROWS, "Cosine")
    akin.post(f"{path}/points/delete", {"points": [2999]})
    answering_backend(akin, path)
    assert akin.get("/stats")["memory"]["gpu_bytes"] >= before + ROWS.nbytes
    akin.delete(path)
    assert akin.get("/stats")["memory"]["gpu_bytes"] == before


def operations():
    report = subprocess.run([BUILD / "akin", "selftest", *FAKE], capture_output=True, text=True)
    assert report.returncode == 0, report.stdout
    return [line.split()[1] for line in report.stdout.splitlines() if line.startswith("gpu")]


def test_the_self_test_catches_every_operation_that_scribbles(start_fake):
    names = operations()
    assert {"dense_top", "leaf_top"} < set(names)
    for name in names:
        akin = start_fake(FAKE_GPU_WRONG=name)
        health = akin.get("/health")
        assert health["status"] == "degraded", name
        assert f"{name} runs on the CPU" in akin.log()
        akin.stop()


def test_only_the_wrong_operation_leaves_the_gpu(start_fake):
    akin = start_fake(FAKE_GPU_WRONG="dense_top")
    assert answering_backend(akin, akin.load("c", ROWS, "Cosine")) == "cpu"
    leaves = np.arange(12, dtype="i4").reshape(4, 3)
    path = akin.load("leaves", leaves, "Leaf")
    assert akin.send("POST", f"{path}/points/query/matrix", leaves).headers["Akin-Backend"] == "gpu"


@pytest.mark.concurrent
def test_a_stuck_call_shows_in_health(start_fake, orders):
    akin = start_fake("--gpu-stuck-seconds", "0.2")
    paths = [akin.load(name, ROWS, "Cosine") for name in "ab"]
    orders.write_text("hang 1")
    with ThreadPoolExecutor(1) as pool:
        stuck = pool.submit(answering_backend, akin, paths[0])
        try:
            while (health := akin.get("/health"))["status"] == "ok":
                assert not stuck.done()
            assert "stuck" in health["reason"]
            assert answering_backend(akin, paths[1]) == "cpu"
        finally:
            orders.unlink()
        assert stuck.result() == "gpu"
    assert akin.get("/health")["status"] == "ok"


def run_while_stuck(akin, orders, stuck_work, other_work):
    """The call is not yet old enough to count as stuck, so the others still go to the GPU."""
    orders.write_text("hang 1")
    with ThreadPoolExecutor(2) as pool:
        stuck = pool.submit(stuck_work)
        try:
            while orders.read_text():
                assert not stuck.done()
            pool.submit(other_work).result(timeout=20)
            assert not stuck.done()
        finally:
            orders.unlink()
        stuck.result()
    assert akin.get("/health")["status"] == "ok"


@pytest.mark.concurrent
@pytest.mark.parametrize("module", ["fake-gpu.so", "emulated-gpu.so"])
def test_writes_and_stats_answer_beside_a_stuck_kernel(start_akin, orders, module):
    """The emulated card is one without a pool, whose frees wait as the fake's do."""
    if not (BUILD / module).exists():
        pytest.skip(f"{module} is not built")
    env = dict.fromkeys(["FAKE_GPU_ORDERS", "EMULATED_GPU_ORDERS"], str(orders))
    flags = *ON_GPU, "--gpu-module", BUILD / module
    akin = start_akin(*flags, env=env | {"EMULATED_GPU_CAPABILITY": "75"})
    asked, grown, dropped = (akin.load(name, ROWS, "Cosine") for name in "abc")

    def write_and_look():
        akin.delete(dropped)
        for _ in range(3):
            akin.post(f"{grown}/points/import", ROWS)
        assert akin.get("/stats")["collections"]["b"]["points"] == 4 * len(ROWS)
        assert akin.send("GET", "/metrics").ok

    run_while_stuck(akin, orders, lambda: answering_backend(akin, asked), write_and_look)


@pytest.mark.concurrent
def test_a_stuck_allocation_holds_up_nobody_else(start_fake, orders):
    akin = start_fake()
    path = akin.load("ready", ROWS, "Cosine")

    def use_the_rest():
        assert answering_backend(akin, path) == "gpu"
        akin.post(f"{path}/points/import", ROWS)
        assert akin.get("/stats")["memory"]["gpu_bytes"] > 0

    run_while_stuck(akin, orders, lambda: akin.load("new", ROWS, "Cosine"), use_the_rest)


@pytest.mark.concurrent
def test_calls_share_blocks_that_are_being_uploaded(start_fake):
    """Scores are not batched, so several calls want the same evicted or growing block at once."""
    akin = start_fake("--gpu-memory", "1500K")
    paths = [akin.load(name, ROWS, "Dot") for name in "abc"]
    expected = QUERIES @ ROWS.T

    def write_or_score(turn):
        path = paths[turn // 6 % 3]
        if turn % 6 == 0:
            akin.put(f"{path}/points", {"points": [{"id": 5000 + turn, "vector": ROWS[0]}]})
        scores = akin.arrays(f"{path}/points/scores", QUERIES)["scores"]
        np.testing.assert_allclose(scores[:, : len(ROWS)], expected, atol=1e-4)

    with ThreadPoolExecutor(6) as pool:
        list(pool.map(write_or_score, range(120)))
    assert akin.get("/stats")["gpu_searches"] > 0
