"""gzip in both directions, its limits, and files sent as forms."""

import gzip
import io
import json
import zipfile

import numpy as np
import pytest
import requests

from tests.support.daemon import NPY, to_npy

GZIP = {"Content-Encoding": "gzip"}
SHAPE = {"vectors": {"size": 4, "distance": "Dot"}}
ROWS = np.random.default_rng(1).integers(-9, 9, (3000, 4)).astype(np.float32)
TABLE = "".join(",".join(map(str, row)) + "\n" for row in ROWS).encode()


def stored(akin, path):
    found = akin.post(f"{path}/points/scroll", {"limit": 10**6, "with_vector": True})
    return [point["vector"] for point in found["points"]]


def test_any_body_may_be_gzipped(akin):
    path = "/collections/packed"
    akin.put(path, gzip.compress(json.dumps(SHAPE).encode()), headers=GZIP)
    members = gzip.compress(TABLE[:999]) + gzip.compress(TABLE[999:]) + gzip.compress(b"")
    chunks = (members[at : at + 100] for at in range(0, len(members), 100))
    done = akin.post(f"{path}/points/import", chunks, headers=GZIP | {"Content-Type": "text/csv"})
    assert done["read_as"]["compression"] == "gzip"
    assert stored(akin, path) == ROWS.tolist()
    scores = akin.post(f"{path}/points/scores", gzip.compress(to_npy(ROWS[:2])), headers=GZIP)
    assert scores["scores"] == (ROWS[:2] @ ROWS.T).tolist()


def test_damaged_gzip_stores_nothing(akin):
    akin.put("/collections/damaged", SHAPE)
    route, whole = "/collections/damaged/points/import", gzip.compress(TABLE)
    headers = GZIP | {"Content-Type": "text/csv"}
    for body, words in [
        (whole[:-1], "cut short"),
        (whole[: len(whole) // 2], "cut short"),
        (whole[:-8] + bytes(4) + whole[-4:], "data check"),
        (whole + b"more", "header check"),
        (TABLE, "header check"),
    ]:
        assert words in akin.refused(400, "POST", route, body, headers=headers)
    assert "gzip" in akin.refused(400, "POST", route, whole, headers={"Content-Encoding": "br"})
    assert stored(akin, "/collections/damaged") == []


@pytest.mark.heavy
def test_what_a_body_may_grow_to_is_limited_under_a_memory_cap(start_akin):
    akin = start_akin("--backend", "cpu", "--max-memory", "64M", "--max-body", "128M")
    akin.put("/collections/c", SHAPE)
    route = "/collections/c/points/import"
    gigabyte = gzip.compress(b" " * (1 << 20)) * 1024
    assert "max-memory" in akin.refused(413, "PUT", "/collections/c/points", gigabyte, headers=GZIP)
    as_csv = GZIP | {"Content-Type": "text/csv"}
    assert "max-body" in akin.refused(413, "POST", route, gigabyte, headers=as_csv)

    def npz_of_zeros(rows):
        stream = io.BytesIO()
        np.savez_compressed(stream, rows=np.broadcast_to(np.float32(0), (rows, 4)))
        return stream.getvalue()

    as_npz = {"Content-Type": "application/x-npz"}
    assert "max-body" in akin.refused(413, "POST", route, npz_of_zeros(9 << 20), headers=as_npz)
    # Larger than the daemon's memory, and within the limit.
    dry = f"{route}?dry_run=true"
    assert akin.post(dry, npz_of_zeros(6 << 20), headers=as_npz)["rows"] == 6 << 20
    with zipfile.ZipFile(io.BytesIO(npz_of_zeros(6 << 20))) as archive:
        body = gzip.compress(archive.read("rows.npy"), 1)
    assert akin.post(dry, body, headers=GZIP | {"Content-Type": NPY})["rows"] == 6 << 20
    with open(f"/proc/{akin.process.pid}/status") as status:
        peak = next(int(line.split()[1]) for line in status if line.startswith("VmHWM"))
    assert peak < 64 << 10
    assert not any((akin.data / "tmp").iterdir())


@pytest.mark.parametrize("queries", [1, 400], ids=["whole", "streamed"])
@pytest.mark.parametrize("accept", ["application/json", NPY])
def test_replies_are_gzipped_for_those_who_ask(akin, queries, accept):
    path = akin.load(f"asked-{queries}-{accept[-3:]}", ROWS, "Dot")
    headers = {"Accept": accept, "Accept-Encoding": "gzip"}
    reply = akin.send("POST", f"{path}/points/scores", ROWS[:queries], headers=headers, stream=True)
    assert (reply.headers["Content-Encoding"], reply.headers["Vary"]) == ("gzip", "Accept-Encoding")
    body = gzip.decompress(reply.raw.read())
    scores = np.load(io.BytesIO(body)) if accept == NPY else json.loads(body)["result"]["scores"]
    np.testing.assert_array_equal(scores, ROWS[:queries] @ ROWS.T)


@pytest.mark.parametrize(
    ("path", "codings"),
    [
        ("/health", "gzip"),
        ("/openapi.json", "gzip;q=0"),
        ("/openapi.json", "identity, gzip;q=0.5"),
        ("/openapi.json", "gzip, deflate, br"),
    ],
)
def test_short_unwanted_and_local_replies_are_not(akin, path, codings):
    reply = akin.send("GET", path, headers={"Accept-Encoding": codings})
    assert reply.status_code == 200 and "Content-Encoding" not in reply.headers


def test_a_file_may_come_in_a_form(akin):
    akin.put("/collections/form", SHAPE)
    route = "/collections/form/points/import"

    def form(*files):
        parts = [("file", ("rows.csv", text, "text/csv")) for text in files]
        made = requests.Request("POST", akin.url, files=parts, data={"note": "x"}).prepare()
        return made.body, {"Content-Type": made.headers["Content-Type"] + "; charset=UTF-8"}

    body, headers = form(TABLE, TABLE)
    assert "several files" in akin.refused(400, "POST", route, body, headers=headers)
    body, headers = form(TABLE)
    assert "cut short" in akin.refused(400, "POST", route, body[:-99], headers=headers)
    akin.post(route, body, headers=headers)
    akin.post(route, gzip.compress(body), headers=headers | GZIP)
    assert stored(akin, "/collections/form") == ROWS.tolist() * 2
