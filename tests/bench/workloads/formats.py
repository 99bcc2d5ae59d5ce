"""Reading and printing JSON numbers, and importing each kind of file, all through HTTP."""

import gzip
import io
import json
import statistics
import time
from collections.abc import Callable
from contextlib import closing
from typing import Any

import numpy as np

from tests.bench.harness import Bench, Row, memory_bytes, timed
from tests.bench.thin_client import ThinClient
from tests.support.daemon import NPY, Daemon, to_json, to_npy
from tests.support.wire import connect, whole

SIZE = 384
DISTINCT_ROWS = 1000  # a large file repeats these, which saves printing it in Python


def rate(size: int, seconds: float) -> str:
    return f"{size / 1e6:.0f} MB at {size / 1e6 / seconds:.0f} MB/s"


def shortest(rows: Any) -> list[str]:
    """Each row as float32 prints it, parted by commas."""
    return [",".join(row) for row in rows.astype(str)]


def record_parsing(bench: Bench, akin: Daemon, name: str, rows: Any, lines: list[str]) -> None:
    """Against one point the search is next to nothing, so the request is mostly parsing."""
    path = akin.load(name.replace(" ", "-"), rows[:1], "Leaf" if rows.dtype.kind == "i" else "Dot")
    repeats = bench.size(10, 2)
    body = ('{"queries":[[' + "],[".join(lines * repeats) + "]]}").encode()
    route = f"{path}/points/query/matrix"
    seconds, replies = timed(lambda _: akin.send("POST", route, body), 5)
    expected = akin.post(route, rows)["scores"] * repeats
    assert replies[0].json()["result"]["scores"] == expected
    peer, _ = timed(lambda _: json.loads(body), 1)
    with closing(ThinClient(akin, route, "application/json")) as client:
        parsing = statistics.median(client.seconds_after_upload(body) for _ in range(5))
    row = Row(f"JSON in, {name}", parsing, "Python json", peer, http_seconds=seconds)
    row.note = rate(len(body), parsing)
    bench.record(row)


def record_printing(bench: Bench, akin: Daemon, rows: Any) -> None:
    """With one dimension a score is one multiplication, so the reply is mostly printing."""
    points = rows[:, :8].reshape(-1, 1)
    route = f"{akin.load('printed', points, 'Dot')}/points/scores"
    queries = points[: bench.size(400, 50)]

    reply = akin.send("POST", route, queries).content
    request = whole("POST", route, to_npy(queries), f"Content-Type: {NPY}", "Connection: close")
    room = bytearray(1 << 20)

    def drain(_: int) -> int:
        with connect(akin, request) as connection:
            return sum(iter(lambda: connection.recv_into(room), 0))

    seconds, sizes = timed(drain, 5)
    assert min(sizes) > len(reply)
    scores = json.loads(reply)["result"]["scores"]
    assert np.array_equal(np.array(scores, np.float32), queries * points.T)
    peer, _ = timed(lambda _: json.dumps(scores), 1)
    note = rate(len(reply), seconds)
    bench.record(Row("JSON out, float32", seconds, "Python json", peer, note=note))


def csv_file(lines: list[str], count: int) -> bytes:
    header = ",".join(["id", *(f"v{i}" for i in range(SIZE)), "label"])
    rows = (f"{i},{lines[i % len(lines)]},class {i % 7}" for i in range(count))
    return "\n".join([header, *rows]).encode()


def list_file(lines: list[str], count: int) -> bytes:
    rows = (f'{i},"[{lines[i % len(lines)]}]",class {i % 7}' for i in range(count))
    return "\n".join(["id,embedding,label", *rows]).encode()


def json_lines_file(lines: list[str], count: int) -> bytes:
    return "\n".join(
        f'{{"id":{i},"vector":[{lines[i % len(lines)]}],"payload":{{"label":"class {i % 7}"}}}}'
        for i in range(count)
    ).encode()


def word_file(lines: list[str], count: int) -> bytes:
    spaced = [line.replace(",", " ") for line in lines]
    return "\n".join(f"word{i} {spaced[i % len(spaced)]}" for i in range(count)).encode()


def npz_file(rows: Any) -> bytes:
    stream = io.BytesIO()
    np.savez_compressed(stream, rows=rows)
    return stream.getvalue()


def record_import(bench: Bench, name: str, media_type: str, body: bytes, rows: Any) -> None:
    """From the first byte sent until the points are on disk and can be searched."""
    coding = "gzip" if body.startswith(b"\x1f\x8b") else "identity"
    headers = {"Content-Type": media_type, "Content-Encoding": coding}
    with bench.daemon() as akin:
        path = "/collections/imported"
        akin.put(path, {"vectors": {"size": SIZE, "distance": "Dot"}})
        start = time.perf_counter()
        result = akin.post(f"{path}/points/import", body, headers=headers)
        seconds = time.perf_counter() - start
        ids = list(range(0, len(rows), 997))
        points = akin.post(f"{path}/points", {"ids": ids, "with_vector": True})
        assert result["imported"] == len(rows)
        assert np.array_equal(np.array([p["vector"] for p in points], np.float32), rows[ids])
        note = rate(len(body), seconds)
        bench.record(Row(f"import, {name}", seconds, peak_bytes=memory_bytes(akin), note=note))


def run(bench: Bench) -> None:
    random = np.random.default_rng(0)
    distinct = random.standard_normal((DISTINCT_ROWS, SIZE), dtype=np.float32) / 20
    leaves = random.integers(0, 500, (200, 2048))
    lines = shortest(distinct)
    with bench.daemon() as akin:
        record_parsing(bench, akin, "float32", distinct, lines)
        long_lines = [to_json(row).decode()[1:-1] for row in distinct]
        record_parsing(bench, akin, "17 digits", distinct, long_lines)
        record_parsing(bench, akin, "leaves", leaves, shortest(leaves))
        record_printing(bench, akin, distinct)

    rows = np.tile(distinct, (bench.size(100, 3), 1))
    files: list[tuple[str, str, Callable[[], bytes]]] = [
        (".npy", NPY, lambda: to_npy(rows)),
        (".npy, >f8 Fortran", NPY, lambda: to_npy(np.asfortranarray(rows, ">f8"))),
        (".npz, deflated", "application/x-npz", lambda: npz_file(rows)),
        ("word2vec", "text/x-word2vec", lambda: word_file(lines, len(rows))),
        ("CSV", "text/csv", lambda: csv_file(lines, len(rows))),
        ("CSV, gzip", "text/csv", lambda: gzip.compress(csv_file(lines, len(rows)), 1)),
        ("CSV of lists", "text/csv", lambda: list_file(lines, len(rows))),
        ("JSON Lines", "application/x-ndjson", lambda: json_lines_file(lines, len(rows))),
    ]
    for name, media_type, make in files:
        record_import(bench, name, media_type, make(), rows)
