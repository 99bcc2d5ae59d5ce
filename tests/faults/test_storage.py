"""The data folder under kill -9, damage, a full disk, a second daemon and a newer format."""

import contextlib
import itertools
import resource
import shutil
import sqlite3
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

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


def files_of(akin, name):
    found = (akin.data / "collections").rglob("*")
    mine = (f for f in found if f.stem == name or f.parent.name == f"{name}.segments")
    return {file.name: file.stat().st_size for file in mine if file.is_file()}


def stored_bytes(akin, name):
    return sum(files_of(akin, name).values())


def problems(akin):
    health = akin.get("/health")
    assert health["status"] == ("degraded" if health["problems"] else "ok")
    return "\n".join(health["problems"])


@contextlib.contextmanager
def disk_full(akin, file_bytes):
    """No file can grow past this size."""
    _, most = resource.prlimit(akin.process.pid, resource.RLIMIT_FSIZE)
    resource.prlimit(akin.process.pid, resource.RLIMIT_FSIZE, (file_bytes, most))
    try:
        yield
    finally:
        resource.prlimit(akin.process.pid, resource.RLIMIT_FSIZE, (most, most))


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
    assert stored_bytes(akin, "c") < expected * SIZE * 7 + (1 << 20)
    assert not any((akin.data / "tmp").iterdir())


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
    akin.restart()
    # The rows, their compact copy of a quarter, and the ids.
    assert stored_bytes(akin, "c") < 1.5 * rows.nbytes
    akin.delete(path)
    assert not any((akin.data / "collections").iterdir())


def test_leaves_are_stored_narrow(start_akin):
    akin = start_akin()
    leaves = np.random.default_rng(0).integers(0, 200, (4000, 256))
    logged = leaves[:3500]
    akin.load("bytes", logged, "Leaf")
    akin.load("words", logged + 1000, "Leaf")
    akin.load("sealed", leaves + 100_000, "Leaf")
    akin.stop()
    assert stored_bytes(akin, "bytes") < 1.25 * logged.size
    assert stored_bytes(akin, "words") < 2.25 * logged.size
    assert stored_bytes(akin, "sealed") < 2.25 * leaves.size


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
        assert f"collection '{name}' is damaged: {usage(akin, name)['damage']}" in problems(akin)
        assert "damaged" in akin.refused(500, "POST", f"/collections/{name}/points/count", {})
        akin.refused(
            409, "PUT", f"/collections/{name}", {"vectors": {"size": 1, "distance": "Dot"}}
        )
    akin.restart()
    for name, contents in damaged.items():
        assert file_of(akin, name).read_bytes() == contents
    assert akin.delete("/collections/empty") is True
    assert count(akin, akin.load("empty", rows_of(3), "Dot")) == 3
    for name in DAMAGE:
        akin.delete(f"/collections/{name}")
    assert not problems(akin)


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


def test_segments_outlast_the_moving_of_their_file(start_akin):
    akin = start_akin()
    path = akin.load("c", rows_of(20_000), "Dot")
    akin.stop()
    file_of(akin, "c").rename(file_of(akin, "d"))
    akin.start()
    assert "missing" in akin.refused(500, "POST", "/collections/d/points/count", {})
    assert "c.segments is left as it is" in akin.log()
    akin.stop()
    file_of(akin, "d").rename(file_of(akin, "c"))
    akin.start()
    assert count(akin, path) == 20_000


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

    with disk_full(akin, 1 << 20):
        stored = next(n for n in range(1000) if write(n).status_code != 200)
        answer = akin.post(f"{path}/points/query", query)
        assert len(answer["points"]) == 100 + stored
        assert write(stored).status_code == 507
        assert "disk is full" in akin.refused(507, "POST", f"{path}/points/import", rows_of(3000))
        assert akin.post(f"{path}/points/query", query) == answer
        assert "the disk is full" in problems(akin)

    assert write(stored).status_code == 200
    assert not problems(akin)
    answer = akin.post(f"{path}/points/query", query)
    akin.kill()
    akin.start()
    assert akin.post(f"{path}/points/query", query) == answer


@pytest.mark.parametrize("is_log_damaged", [False, True])
def test_a_merge_that_has_no_room_is_tried_again(start_akin, is_log_damaged):
    akin = start_akin()
    path = akin.load("c", rows_of(20_000), "Dot")
    before = usage(akin, "c")["mapped_bytes"]
    with disk_full(akin, 3 << 20):
        akin.post(f"{path}/points/delete", {"points": list(range(5000))})
        wait_until(lambda: "'c' cannot be compacted: the disk is full" in problems(akin))
        # These stay in the log, and so are replayed over the merge's result.
        akin.post(f"{path}/points/payload", {"points": [6000], "payload": {"x": "y" * 600_000}})
        akin.post(f"{path}/points/delete", {"points": [5000]})
        answer = akin.post(f"{path}/points/scroll", {"limit": 1001})
        if is_log_damaged:
            with (akin.data / "collections" / "c.akin-wal").open("r+b") as wal:
                wal.seek(wal.read().index(b"y" * 1000) + 100_000)
                wal.write(b"z")
    wait_until(lambda: usage(akin, "c")["mapped_bytes"] < 0.9 * before and not problems(akin))
    assert usage(akin, "c")["segments"] == 1 + is_log_damaged
    assert akin.post(f"{path}/points/scroll", {"limit": 1001}) == answer
    akin.restart()
    assert akin.post(f"{path}/points/scroll", {"limit": 1001}) == answer


def test_a_refused_import_leaves_nothing(start_akin):
    akin = start_akin()
    path = akin.load("c", rows_of(20_000), "Dot")
    many = rows_of(100_000)

    def holdings():
        maps = Path(f"/proc/{akin.process.pid}/maps").read_text()
        files = sorted(file for file in akin.data.rglob("*") if "akin" not in file.suffix)
        return files, maps.count(str(akin.data)), usage(akin, "c")["importing_rows"]

    def heap_bytes():
        memory = akin.get("/stats")["memory"]
        return memory["host_bytes"] - memory["sqlite_bytes"]

    upload = f"{path}/points/import"
    # What finding the highest id leaves in memory is the collection's own.
    akin.refused(400, "POST", upload, np.full((1, SIZE), np.nan, np.float32))
    before, heap = holdings(), heap_bytes()
    akin.refused(400, "POST", upload, np.vstack([many, np.full((1, SIZE), np.nan, np.float32)]))
    akin.refused(404, "POST", f"{upload}?mode=merge&first_id=0", many)
    # The body fits, and its segment does not.
    with disk_full(akin, 6 << 20):
        assert "disk is full" in akin.refused(507, "POST", upload, many[:20_000])
    assert holdings() == before
    assert heap_bytes() < heap + 1024
    assert akin.post(upload, rows_of(1))["first_id"] == 20_000


@pytest.mark.heavy
def test_a_filter_deletes_more_points_than_memory_could_list(start_akin):
    akin = start_akin("--max-memory", "32M")
    rows = rows_of(600_000, size=1)
    path = akin.load("c", rows, "Euclid")
    kept = [5, 70_000, 599_999, 600_000]
    akin.put(f"{path}/points", {"points": [{"id": n, "vector": [0]} for n in (600_000, 600_001)]})
    last = akin.post(f"{path}/points/payload", {"points": [5, 6], "payload": {"edited": True}})
    asked = {"query": [0], "limit": 9, "with_payload": True, "with_vector": True}
    expected = akin.post(f"{path}/points/query", asked | {"filter": {"must": {"has_id": kept}}})
    done = akin.post(f"{path}/points/delete", {"filter": {"must_not": {"has_id": kept}}})
    assert done["operation_id"] == last["operation_id"] + 1
    assert akin.post(f"{path}/points/query", asked) == expected
    akin.kill()
    akin.start()
    wait_until(lambda: usage(akin, "c")["mapped_bytes"] < 1 << 20)
    assert akin.post(f"{path}/points/query", asked) == expected
    again = akin.post(f"{path}/points/delete", {"points": kept})
    assert (again["operation_id"], count(akin, path)) == (done["operation_id"] + 1, 0)


@pytest.mark.heavy
def test_more_indexed_collections_than_fit_in_memory_start(start_akin):
    akin = start_akin("--max-memory", "64M")
    path = akin.load("c0", rows_of(8000), "Dot")
    akin.put(f"{path}/vector-index?wait=true", {"type": "ivf_flat", "lists": 2})
    akin.stop()
    for n in range(1, 40):
        shutil.copyfile(file_of(akin, "c0"), file_of(akin, f"c{n}"))
    akin.start()
    assert [count(akin, f"/collections/c{n}") for n in range(40)] == [8000] * 40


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
