"""Loads that outgrow memory, descriptors or a deadline. AKIN_LARGE=1 runs them at full size."""

import os
import re
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from tests.support.daemon import to_json
from tests.support.datasets import exact_ids
from tests.support.segments import usage
from tests.support.wire import connect, eventually, whole

MIB = 1 << 20
# What docs/operations.md says to leave beside max-memory.
MARGIN = 96 * MIB


def sized(small, full):
    return full if "AKIN_LARGE" in os.environ else small


def normal(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)


def stat(akin, name):
    return akin.get("/stats")[name]


def assert_within(akin, limit):
    memory = stat(akin, "memory")
    assert memory["host_bytes"] <= limit
    assert memory["resident_bytes"] <= limit + limit // 8 + MARGIN
    assert akin.get("/health")["problems"] == []


def assert_searched_exactly(akin, path, rows):
    queries = rows[:: len(rows) // 2] + 0.01
    found = akin.arrays(f"{path}/points/query/matrix", queries, limit=3)
    np.testing.assert_array_equal(found["ids"], exact_ids(rows, queries, "Dot", 3))


@pytest.mark.heavy
def test_steady_overwrites_are_never_refused_and_survive_a_restart(start_akin):
    limit, count, step = sized((24 * MIB, 16_000, 500), (200 * MIB, 130_000, 1000))
    akin = start_akin("--backend", "cpu", "--max-memory", limit)
    rows = normal(0, count, 128)
    path = akin.load("c", rows, "Dot")
    random = np.random.default_rng(1)
    for number in range(sized(4, 12) * count // step):
        first = random.integers(count - step)
        rows[first : first + step] = normal(number + 1, step, 128)
        akin.post(f"{path}/points/import?first_id={first}", rows[first : first + step])
    assert_within(akin, limit)
    eventually(lambda: usage(akin, path)["disk_bytes"] < 2 * rows.nbytes + 8 * MIB)
    assert_searched_exactly(akin, path, rows)
    akin.kill()
    akin.start()
    assert_within(akin, limit)
    assert_searched_exactly(akin, path, rows)
    akin.post(f"{path}/points/delete", {"filter": {}})
    assert akin.post(f"{path}/points/count")["count"] == 0


@pytest.mark.heavy
def test_a_collection_may_be_three_times_the_memory(start_akin):
    limit, count = sized((24 * MIB, 50_000), (200 * MIB, 410_000))
    akin = start_akin("--backend", "cpu", "--max-memory", limit)
    rows = normal(0, count, 384)
    path = akin.load("c", rows, "Dot")
    assert stat(akin, "memory")["mapped_bytes"] > 3 * limit
    assert_searched_exactly(akin, path, rows)
    assert_within(akin, limit)
    akin.restart()
    assert_searched_exactly(akin, path, rows)
    assert_within(akin, limit)


@pytest.mark.heavy
def test_many_middling_collections_stay_within_the_memory(start_akin):
    limit, count = sized((24 * MIB, 20), (400 * MIB, 201))
    akin = start_akin("--backend", "cpu", "--max-memory", limit)
    rows = normal(0, 3000, 128)
    paths = [akin.load(f"c{n}", rows, "Dot") for n in range(count)]
    assert_within(akin, limit)
    akin.restart()
    expected = exact_ids(rows, rows[:1], "Dot")
    for path in paths:
        found = akin.arrays(f"{path}/points/query/matrix", rows[:1])
        np.testing.assert_array_equal(found["ids"], expected)
    assert_within(akin, limit)


def wake_ups(akin):
    threads = Path(f"/proc/{akin.process.pid}/task").glob("*/status")
    counts = (re.search(r"\nvoluntary_ctxt_switches:\s+(\d+)", t.read_text()) for t in threads)
    return sum(int(count[1]) for count in counts)


def is_asleep(akin):
    """But for the one thread that gives memory back."""
    try:
        before = wake_ups(akin)
        time.sleep(0.3)
        return 0 <= wake_ups(akin) - before < 10
    except OSError:  # An idle worker has just ended.
        return False


@pytest.mark.heavy
def test_many_small_collections_need_few_descriptors_and_no_idle_work(start_akin):
    limit, count = sized((24 * MIB, 520), (200 * MIB, 10_000))
    flags = ["--backend", "cpu", "--max-memory", limit]
    akin = start_akin(*flags, launcher=["prlimit", "--nofile=1024"])

    def fill(n):
        akin.load(f"c{n}", np.float32([[n, 1], [0, 0], [-1, -1]]), "Dot")

    def check(n):
        best = akin.post(f"/collections/c{n}/points/query", {"query": [1, 1]})["points"][0]
        assert (best["id"], best["score"]) == (0, n + 1)

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(fill, range(count)))
        assert_within(akin, limit)
        akin.restart()
        list(pool.map(check, range(0, count, sized(7, 1))))
    assert_within(akin, limit)
    eventually(lambda: is_asleep(akin))


def test_listing_voicing_sets_loads_no_other_collection(start_akin):
    akin = start_akin("--backend", "cpu", "--max-memory", "16M")
    akin.put("/voicings/a", {"instrument": "ukulele", "max_fret": 3})
    for n in range(10):
        akin.load(f"c{n}", normal(n, 1500, 128), "Dot")

    def unloaded():
        return {name for name, c in stat(akin, "collections").items() if c["host_bytes"] == 0}

    before = unloaded()
    assert before >= {"a", "c0", "c1"}
    assert [one["name"] for one in akin.get("/voicings")["sets"]] == ["a"]
    assert unloaded() >= before - {"a"}


def with_payloads(akin, count):
    path = akin.load("c", normal(0, count, 2), "Dot")
    payload = {f"field{n}": n for n in range(20)}
    akin.post(f"{path}/points/payload", {"payload": payload, "filter": {}})
    return path


def on_absent_keys(count):
    return {"should": [{"key": f"absent{n}", "match": {"value": 1}} for n in range(count)]}


def test_filters_on_absent_keys_keep_next_to_nothing(start_akin):
    akin, count = start_akin("--backend", "cpu"), sized(3000, 500_000)
    path = with_payloads(akin, count)
    for condition in on_absent_keys(sized(20, 200))["should"]:
        assert akin.post(f"{path}/points/count", {"filter": {"must": condition}})["count"] == 0
    assert usage(akin, path)["column_bytes"] < count // 8


@pytest.mark.concurrent
@pytest.mark.parametrize("target", [{"points": [1]}, {"filter": {"must": {"has_id": [1]}}}])
def test_a_write_keeps_its_deadline_behind_slow_ones(start_akin, target):
    """Each slow write would take minutes, and ends only when its client goes."""
    akin = start_akin("--backend", "cpu")
    path = with_payloads(akin, 20_000)
    slow = whole("POST", f"{path}/points/delete", to_json({"filter": on_absent_keys(30_000)}))
    write = {"payload": {"late": True}} | target

    def hurry():
        reply = akin.send("POST", f"{path}/points/payload?timeout=1", write)
        assert reply.status_code == 200 or "ran out of time" in reply.text
        return reply.status_code

    with connect(akin, slow) as first:
        eventually(lambda: hurry() == 503)
        # The two that wait must not become one group when the first has gone.
        with connect(akin, slow), ThreadPoolExecutor(1) as pool:
            eventually(lambda: stat(akin, "queue_depth") == 2)
            waiting = pool.submit(hurry)
            eventually(lambda: waiting.done() or stat(akin, "queue_depth") == 3)
            first.close()
            waiting.result()
            eventually(lambda: stat(akin, "queue_depth") == 1)
    akin.post(f"{path}/points/payload", write)
    assert akin.post(f"{path}/points/count")["count"] == 20_000
