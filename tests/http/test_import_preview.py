"""What an import says about its file: the reply, the dry run, the preview with no collection."""

import gzip
import io
import json

import numpy as np
import pytest

from tests.support.daemon import NPY, to_npy

CSV = {"Content-Type": "text/csv"}
SHEET = "Teas\r\n\r\nid;v0;v1;name;\r\n7;0,5;3;Sencha;\r\n9;1;-2;Mate;\r\n".encode("utf-16")
READ_AS = {
    "format": "csv",
    "compression": None,
    "encoding": "utf-16le",
    "delimiter": "semicolon",
    "decimal": "comma",
    "header": True,
    "skipped_lines": 2,
    "columns": [
        {"name": "id", "number": 1, "count": 1, "role": "id"},
        {"name": "v0:v1", "number": 2, "count": 2, "role": "vector"},
        {"name": "name", "number": 4, "count": 1, "role": "payload"},
    ],
}
ROWS = np.random.default_rng(1).integers(1, 99, (4000, 4)).astype(np.float32)


def test_a_dry_run_tells_what_the_import_then_does(akin):
    akin.put("/collections/teas", {"vectors": {"size": 2, "distance": "Cosine"}})
    route = "/collections/teas/points/import"
    dry = akin.post(f"{route}?dry_run=true", SHEET, headers=CSV)
    assert dry == akin.post("/import/preview", SHEET, headers=CSV)
    assert dry == {
        "imported": 0,
        "first_id": None,
        "read_as": READ_AS,
        "dry_run": True,
        "rows": 2,
        "vector_size": 2,
        "preview": [
            {"id": 7, "vector": [0.5, 3], "payload": {"name": "Sencha"}},
            {"id": 9, "vector": [1, -2], "payload": {"name": "Mate"}},
        ],
    }
    assert akin.post("/collections/teas/points/count")["count"] == 0
    done = akin.post(route, SHEET, headers=CSV)
    assert done == {"imported": 2, "first_id": None, "read_as": READ_AS}


def test_a_dry_run_refuses_what_the_import_would(akin):
    route = akin.load("checked", ROWS[:3], "Dot") + "/points/import"
    dry = f"{route}?dry_run=true"
    late = b"1,2,3,4\n" * 40_000 + b"1,2,x,4\n"
    assert "line 40001" in akin.refused(400, "POST", dry, late, headers=CSV)
    labels = b"label\na\nb\nc\nd\n"
    assert "id 3" in akin.refused(404, "POST", f"{dry}&mode=merge", labels, headers=CSV)
    assert "dry_run" in akin.refused(400, "POST", f"{route}?partial=true", ROWS)
    assert akin.post(dry, ROWS)["first_id"] == akin.post(route, ROWS)["first_id"] == 3


def lines(form):
    return "".join(form(i, row) + "\n" for i, row in enumerate(ROWS.tolist())).encode()


def joined(row, mark=","):
    return mark.join(map(str, row))


FILES = {
    "bare": ("text/csv", lines(lambda _, row: joined(row))),
    "ids": ("text/csv", lines(lambda i, row: f"{i},{joined(row)}")),
    "columns": ("text/csv", b"year,e1,e2,e3,e4\n" + lines(lambda _, row: f"2020,{joined(row)}")),
    "lists": ("text/csv", b"n,e,note\n" + lines(lambda i, row: f'{i},"{row}","a\nb"')),
    "utf-16": ("text/csv", lines(lambda _, row: joined(row)).decode().encode("utf-16")),
    "json": ("application/x-ndjson", lines(lambda _, row: json.dumps({"embedding": row}))),
    "words": ("text/x-word2vec", b"4000 4\n" + lines(lambda i, row: f"{i} {joined(row, ' ')}")),
    "glove": ("text/x-word2vec", lines(lambda i, row: f"{i} {joined(row, ' ')}")),
    "npy": (NPY, to_npy(ROWS)),
    "fvecs": ("application/x-fvecs", b"".join(b"\4\0\0\0" + row.tobytes() for row in ROWS)),
}


@pytest.mark.parametrize("name", FILES)
def test_the_start_of_a_file_gives_its_vector_size(akin, name):
    media_type, body = FILES[name]
    plain = {"Content-Type": media_type}
    packed = plain | {"Content-Encoding": "gzip"}
    assert akin.post("/import/preview", body, headers=plain)["rows"] == len(ROWS)
    starts = [(body[:cut], plain) for cut in range(5000, 5040, 3)]
    for start, headers in [*starts, (gzip.compress(body)[:3001], packed)]:
        found = akin.post("/import/preview?partial=true", start, headers=headers)
        assert found["vector_size"] == 4 and 5 < found["rows"] < len(ROWS)
        assert [point["vector"] for point in found["preview"]] == ROWS[:5].tolist()


def test_previews_of_arrays_and_of_labels(akin):
    stream = io.BytesIO()
    np.savez(stream, rows=ROWS.astype(">f2"))
    found = akin.post(
        "/import/preview", stream.getvalue(), headers={"Content-Type": "application/x-npz"}
    )
    assert found["read_as"] == {"format": "npz", "compression": None} | {
        "field": "rows",
        "dtype": ">f2",
        "shape": [4000, 4],
    }
    found = akin.post("/import/preview", b"city\nNew York\nSan Diego\n", headers=CSV)
    assert (found["vector_size"], found["read_as"]["delimiter"]) == (None, None)
    assert found["preview"][1] == {"id": 1, "vector": None, "payload": {"city": "San Diego"}}
