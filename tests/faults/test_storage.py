"""The data folder under kill -9, damage, a full disk, a second daemon and a newer format."""

import contextlib
import itertools
import resource
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import requests

from tests.support.daemon import PATIENCE_SECONDS, Daemon

SIZE = 64


def rows_of(count, seed=0, size=SIZE):
    return np.random.default_rng(seed).integers(-9, 9, (count, size)).astype(np.float32)


def count(akin, path):
    return akin.post(f"{path}/points/count", {})["count"]


def file_of(akin, name):
    return akin.data / "collections" / f"{name}.akin"


def usage(akin, name):
    return akin.get("/stats")["collections"][name]


def wait_until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.001)


def overwrite_until_killed(akin, first_id, acknowledged):
    """Each request rewrites the same three points with the next number."""
    with contextlib.suppress(requests.RequestException):
        for number in itertools.count(acknowledged[first_id] + 1):
            payload = {"number": number, "padding": "x" * 20_000}
            points = [
                {"id": first_id + i, "vector": [number] * SIZE, "payload": payload}
                for i in range(3)
            ]
            akin.put("/collections/c/points", {"points": points})
            acknowledged[first_id] = number


def is_compacting(akin):
    return any((akin.data / "tmp").glob("draft-*"))


def test_kill_during_writes_and_compaction(start_akin):
    akin = start_akin()
    akin.load("c", rows_of(8000), "Dot")
    acknowledged = dict.fromkeys(range(10_000, 10_012, 3), 0)
    for attempt in range(5):
        before = dict(acknowledged)
        with ThreadPoolExecutor(len(before)) as pool:
            writers = [pool.submit(overwrite_until_killed, akin, i, acknowledged) for i in before]
            try:
                wanted = {i: number + 1 + 4 * attempt for i, number in before.items()}
                wait_until(lambda w=wanted: all(acknowledged[i] >= w[i] for i in w))
                if attempt % 2 == 0:
                    wait_until(lambda: is_compacting(akin))
            finally:
                akin.process.kill()
        for writer in writers:
            writer.result()
        akin.kill()
        akin.start()
        assert count(akin, "/collections/c") == 8012
        for first_id, number in acknowledged.items():
            asked = {"ids": [first_id + i for i in range(3)], "with_vector": True}
            points = akin.post("/collections/c/points", asked | {"with_payload": ["number"]})
            found = {p["payload"]["number"] for p in points} | {p["vector"][0] for p in points}
            assert found in ({number}, {number + 1})
            acknowledged[first_id] = int(found.pop())


def test_kill_during_an_import_leaves_none_of_it(start_akin):
    akin = start_akin()
    path = akin.load("c", rows_of(10), "Dot")
    many = rows_of(150_000)
    expected = 10
    for _ in range(10):
        with ThreadPoolExecutor(1) as pool:
            sending = pool.submit(akin.send, "POST", f"{path}/points/import", many)
            wait_until(lambda s=sending: s.done() or usage(akin, "c")["importing_rows"] > 0)
            akin.process.kill()
        akin.kill()
        akin.start()
        if count(akin, path) == expected:
            break
        # The import beat the kill.
        expected += len(many)
        assert count(akin, path) == expected
    else:
        pytest.fail("no import was caught running")
    assert usage(akin, "c")["dead_rows"] == 0
    assert akin.post(f"{path}/points/import", rows_of(5))["first_id"] == expected
    akin.restart()
    assert count(akin, path) == expected + 5
    assert file_of(akin, "c").stat().st_size < expected * SIZE * 5 + (1 << 20)


@pytest.mark.concurrent
def test_overwrites_keep_disk_and_memory_flat(start_akin):
    akin = start_akin()
    rows = rows_of(4000, size=128)
    path = akin.load("c", rows, "Dot")
    first = usage(akin, "c")
    for _ in range(12):
        akin.post(f"{path}/points/import?first_id=0", rows)
    wait_until(lambda: usage(akin, "c")["dead_rows"] == 0 and not is_compacting(akin))
    assert usage(akin, "c")["host_bytes"] < 1.2 * first["host_bytes"]
    assert file_of(akin, "c").stat().st_size < 1.2 * rows.nbytes
    akin.delete(path)
    assert not any((akin.data / "collections").iterdir())


def test_leaves_are_stored_narrow(start_akin):
    akin = start_akin()
    leaves = np.random.default_rng(0).integers(0, 200, (4000, 256))
    akin.load("bytes", leaves, "Leaf")
    akin.load("words", leaves + 1000, "Leaf")
    akin.stop()
    assert file_of(akin, "bytes").stat().st_size < 1.25 * leaves.size
    assert file_of(akin, "words").stat().st_size < 2.25 * leaves.size


DAMAGE = {
    "one bit of a vector": lambda b: b[:300_000] + bytes([b[300_000] ^ 1]) + b[300_001:],
    "the header": lambda b: b"\0" * 100 + b[100:],
    "a zeroed page": lambda b: b[: 3 << 14] + b"\0" * (1 << 14) + b[4 << 14 :],
    "cut short": lambda b: b[: len(b) // 2],
    "empty": lambda b: b"",
}


def test_a_damaged_collection_is_reported_and_left_alone(start_akin):
    akin = start_akin()
    for name in ["good", *DAMAGE]:
        akin.load(name, rows_of(2000), "Dot")
    akin.stop()
    damaged = {name: harm(file_of(akin, name).read_bytes()) for name, harm in DAMAGE.items()}
    for name, contents in damaged.items():
        file_of(akin, name).write_bytes(contents)
    akin.start()
    assert count(akin, "/collections/good") == 2000
    for name in DAMAGE:
        assert "damaged" in usage(akin, name)["damage"]
        assert f'collection "{name}" did not load' in akin.log()
        assert "damaged" in akin.refused(500, "POST", f"/collections/{name}/points/count", {})
        akin.refused(
            409, "PUT", f"/collections/{name}", {"vectors": {"size": 1, "distance": "Dot"}}
        )
    akin.restart()
    for name, contents in damaged.items():
        assert file_of(akin, name).read_bytes() == contents
    assert akin.delete("/collections/empty") is True
    assert count(akin, akin.load("empty", rows_of(3), "Dot")) == 3


def test_leftover_files_do_not_stop_it(start_akin):
    akin = start_akin()
    path = akin.load("c", rows_of(3), "Dot")
    akin.kill()
    (akin.data / "tmp" / "folder").mkdir()
    for name in ["tmp/draft-0", "tmp/folder/x", "collections/c.akin.tmp", "collections/d.akin-wal"]:
        (akin.data / name).write_bytes(b"leftover" * 1000)
    akin.start()
    assert akin.get("/collections")["collections"] == [{"name": "c"}]
    assert count(akin, path) == count(akin, akin.load("d", rows_of(3), "Dot")) == 3
    assert not any((akin.data / "tmp").iterdir())


def test_a_second_daemon_is_refused(start_akin, tmp_path):
    akin = start_akin()
    second = Daemon(tmp_path / "second")
    second.data = akin.data
    with pytest.raises(RuntimeError, match="in use by another akin"):
        second.start()
    assert count(akin, akin.load("c", rows_of(3), "Dot")) == 3


def test_a_newer_format_is_refused(start_akin):
    akin = start_akin()
    akin.load("c", rows_of(3), "Dot")
    akin.stop()
    with contextlib.closing(sqlite3.connect(file_of(akin, "c"))) as file:
        file.execute("PRAGMA user_version = 9999")
    before = file_of(akin, "c").read_bytes()
    with pytest.raises(RuntimeError, match=r"c\.akin.*newer version"):
        akin.start()
    assert file_of(akin, "c").read_bytes() == before


def test_a_full_disk_refuses_writes_until_there_is_room(start_akin):
    akin = start_akin()
    path = akin.load("c", rows_of(100), "Dot")
    query = {"query": [1] * SIZE, "limit": 1000}

    def write(number):
        point = {"id": 1000 + number, "vector": [number] * SIZE, "payload": {"x": "x" * 50_000}}
        return akin.send("PUT", f"{path}/points", {"points": [point]})

    _, most = resource.prlimit(akin.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(akin.process.pid, resource.RLIMIT_FSIZE, (1 << 20, most))
    stored = next(n for n in range(1000) if write(n).status_code != 200)
    answer = akin.post(f"{path}/points/query", query)
    assert len(answer["points"]) == 100 + stored
    assert write(stored).status_code == 507
    assert "disk is full" in akin.refused(507, "POST", f"{path}/points/import", rows_of(3000))
    assert akin.post(f"{path}/points/query", query) == answer

    resource.prlimit(akin.process.pid, resource.RLIMIT_FSIZE, (most, most))
    assert write(stored).status_code == 200
    answer = akin.post(f"{path}/points/query", query)
    akin.kill()
    akin.start()
    assert akin.post(f"{path}/points/query", query) == answer


@pytest.mark.concurrent
def test_dropping_under_writers_leaves_no_file(start_akin):
    akin = start_akin()
    finished = threading.Event()

    def write():
        point = {"id": 1, "vector": [1] * SIZE, "payload": {"x": "x" * 400_000}}
        while not finished.is_set():
            reply = akin.send("PUT", "/collections/c/points", {"points": [point]})
            assert reply.status_code in (200, 404), reply.text

    with ThreadPoolExecutor(3) as pool:
        writers = [pool.submit(write) for _ in range(3)]
        try:
            for _ in range(4):
                akin.load("c", rows_of(5), "Dot")
                wait_until(lambda: is_compacting(akin))
                assert akin.delete("/collections/c") is True
        finally:
            finished.set()
    for writer in writers:
        writer.result()
    assert not [file for file in akin.data.rglob("*") if file.is_file()]
