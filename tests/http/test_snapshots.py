"""Snapshots of collections and decoders, moved between daemons."""

import contextlib
import hashlib
import itertools
import json
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from qdrant_client import QdrantClient

from tests.support.daemon import Daemon

ROWS = np.random.default_rng(0).integers(0, 3, (500, 4)).astype(np.float32)
EVERYTHING = {"query": [1, 1, 1, 1], "limit": 1000, "with_payload": True, "with_vector": True}
DECODER = {
    "position_bin_centers": [[1], [3], [5]],
    "position_std": [6],
    "position": [[0.5], [2.5], [4.5]],
    "electrodes": [{"mark_std": 24, "marks": [[120, 60]], "positions": [[2.0]]}],
}


@pytest.fixture(scope="module")
def other(tmp_path_factory):
    with Daemon(tmp_path_factory.mktemp("other"), ["--backend", "cpu"]) as daemon:
        yield daemon


def download(akin, path):
    entry = akin.post(f"{path}/snapshots")
    contents = akin.send("GET", f"{path}/snapshots/{entry['name']}").content
    assert len(contents) == entry["size"]
    assert hashlib.sha256(contents).hexdigest() == entry["checksum"]
    return contents


def everything(akin, path):
    return akin.post(f"{path}/points/query", EVERYTHING)


def test_a_collection_moves_with_its_order_payloads_and_versions(akin, other):
    path = akin.load("moved", ROWS, "Dot")
    akin.put(f"{path}/points", {"points": [{"id": 3, "vector": ROWS[3]}]})
    akin.post(f"{path}/points/payload", {"points": [0, 7], "payload": {"n": 2**64 - 1}})
    akin.post(f"{path}/points/delete", {"points": [9]})
    contents = download(akin, path)

    assert other.post("/collections/raw/snapshots/upload", contents) is True
    other.load("form", ROWS[:5, :2], "Cosine")
    form = {"files": {"snapshot": ("x.snapshot", contents)}}
    checksum = hashlib.sha256(contents).hexdigest()
    other.post(f"/collections/form/snapshots/upload?priority=snapshot&checksum={checksum}", **form)
    assert everything(other, "/collections/raw") == everything(akin, path)
    for daemon, name in [(akin, path), (other, "/collections/form")]:
        daemon.post(f"{name}/points/delete", {"points": [1]})
    other.kill()
    other.start()
    assert everything(other, "/collections/form") == everything(akin, path)


def test_a_decoder_moves(akin, other):
    akin.put("/decoders/d", DECODER)
    other.post("/decoders/copy/snapshots/upload", download(akin, "/decoders/d"))
    other.restart()
    asked = {"queries": [[100, 70]]}
    assert other.post("/decoders/copy/intensity", asked) == akin.post(
        "/decoders/d/intensity", asked
    )
    wrong_kind = download(akin, "/decoders/d")
    assert "collections" in other.refused(
        400, "POST", "/collections/d/snapshots/upload", wrong_kind
    )


def sealed(database):
    return database + b"akin snapshot 1\0" + hashlib.sha256(database).digest()


def test_a_damaged_upload_replaces_nothing(akin):
    path = akin.load("kept", ROWS, "Dot")
    good = download(akin, path)
    akin.post(f"{path}/points/delete", {"points": [1]})
    before = everything(akin, path)
    at = good.index(ROWS[:8].tobytes())
    flipped = good[:at] + bytes([good[at] ^ 1]) + good[at + 1 :]
    newer = good[:60] + (9999).to_bytes(4, "big") + good[64:-48]
    upload = f"{path}/snapshots/upload"
    for contents, words in [
        (b"", "not an akin snapshot"),
        (good[:-1], "cut short"),
        (flipped, "checksum"),
        (sealed(flipped[:-48]), "record 1 fails its checksum"),
        (sealed(b"not a database" * 100), "damaged"),
        (sealed(newer), "newer version"),
    ]:
        assert words in akin.refused(400, "POST", upload, contents)
        akin.refused(400, "POST", "/collections/never/snapshots/upload", contents)
    assert "SHA-256" in akin.refused(400, "POST", f"{upload}?checksum=00", good)
    form = {"Content-Type": "multipart/form-data; boundary=b"}
    unclosed = b'--b\r\nContent-Disposition: form-data; name="snapshot"\r\n\r\n' + good
    assert "cut short" in akin.refused(400, "POST", upload, unclosed, headers=form)
    assert "no file" in akin.refused(400, "POST", upload, b"--b--", headers=form)
    assert everything(akin, path) == before
    assert akin.get("/collections/never/exists") == {"exists": False}
    assert not any((akin.data / "tmp").iterdir())


def test_an_uploaded_schema_is_never_ours(akin, other, tmp_path):
    file = tmp_path / "forged"
    file.write_bytes(download(akin, akin.load("forged", ROWS, "Dot"))[:-48])
    with contextlib.closing(sqlite3.connect(file)) as forged:
        forged.executescript("""
            ALTER TABLE log RENAME TO old;
            CREATE TABLE log(sequence INTEGER PRIMARY KEY, version INTEGER, checksum INTEGER,
                changes BLOB, payloads BLOB UNIQUE ON CONFLICT IGNORE, cells BLOB);
            INSERT INTO log SELECT * FROM old;
        """)
    other.post("/collections/forged/snapshots/upload", sealed(file.read_bytes()))
    for daemon in [akin, other]:
        for n in range(2):
            daemon.put("/collections/forged/points", {"points": [{"id": n, "vector": [9] * 4}]})
    other.restart()
    assert b"IGNORE" not in (other.data / "collections" / "forged.akin").read_bytes()
    found = everything(other, "/collections/forged")["points"]
    assert [(p["id"], p["score"]) for p in found[:2]] == [(0, 36), (1, 36)]


@pytest.mark.parametrize("padding", [0, 5 << 20], ids=["log", "segment"])
def test_whatever_was_stored_can_be_restored(start_akin, padding):
    """The payload is deeper than a request may be, by the time that it is restored."""
    akin = start_akin("--max-nesting", 200)
    path = akin.load("deep", ROWS, "Dot")
    deep = json.loads('{"b":' * 125 + "1" + "}" * 125)
    akin.post(f"{path}/points/payload", {"points": [0], "payload": deep, "key": "a.a.a.a.a"})
    akin.post(f"{path}/points/payload", {"points": [1], "payload": {"x": "x" * padding}})
    akin.flags = []
    akin.restart()
    name = akin.post(f"{path}/snapshots")["name"]
    akin.delete(path)
    akin.put(f"{path}/snapshots/recover", {"location": name})
    akin.restart()
    assert akin.get(f"{path}/points/0")["payload"]["a"]["a"]["a"]["a"]["a"] == deep


def test_the_official_client_lists_recovers_and_deletes(akin):
    path = akin.load("client", ROWS, "Dot")
    client = QdrantClient(akin.url, check_compatibility=False)
    assert client.list_snapshots("client") == []
    made = [client.create_snapshot("client") for _ in range(2)]
    client.delete_collection("client")
    assert client.list_snapshots("client") == made
    client.recover_snapshot("client", made[0].name, checksum=made[0].checksum)
    assert client.count("client").count == len(ROWS)
    client.delete_snapshot("client", made[0].name)
    assert client.list_snapshots("client") == made[1:]
    client.close()
    for method in ["GET", "DELETE"]:
        akin.refused(404, method, f"{path}/snapshots/{made[0].name}")
        akin.refused(404, method, f"{path}/snapshots/..%2Fclient%2F{made[1].name}")
    akin.refused(404, "GET", "/collections/unknown/snapshots")
    akin.refused(404, "POST", "/collections/unknown/snapshots")
    assert "upload" in akin.refused(400, "PUT", f"{path}/snapshots/recover", {"location": "a/b"})


@pytest.mark.concurrent
def test_a_snapshot_taken_under_writes_is_of_one_moment(akin, other):
    path = akin.load("busy", ROWS, "Dot")
    finished = threading.Event()

    def write():
        for number in itertools.takewhile(lambda _: not finished.is_set(), itertools.count()):
            payload = {"number": number, "padding": "x" * 1000}
            akin.put(f"{path}/points/payload", {"filter": {}, "payload": payload})

    with ThreadPoolExecutor(1) as pool:
        writer = pool.submit(write)
        try:
            taken = [download(akin, path) for _ in range(4)]
        finally:
            finished.set()
    writer.result()
    for contents in taken:
        other.post(f"{path}/snapshots/upload", contents)
        points = everything(other, path)["points"]
        assert len(points) == len(ROWS)
        assert len({p["payload"].get("number") for p in points}) == 1


def test_an_upload_repairs_a_damaged_collection(akin, start_akin):
    contents = download(akin, akin.load("repair", ROWS, "Dot"))
    broken = start_akin()
    broken.stop()
    (broken.data / "collections" / "repair.akin").write_bytes(b"damaged")
    broken.start()
    broken.post("/collections/repair/snapshots/upload", contents)
    assert everything(broken, "/collections/repair") == everything(akin, "/collections/repair")
    assert "damage" not in broken.get("/stats")["collections"]["repair"]
