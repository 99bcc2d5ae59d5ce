"""akin-load: each format, what it says when it fails, its memory, and installing it."""

import datetime
import gzip
import json
import os
import pty
import shutil
import signal
import subprocess
import sys
import uuid
from http.client import HTTPConnection

import h5py
import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from akin import Client
from akin.load import command, native, progress
from tests.http.test_named_features import fit, make_frame
from tests.support.daemon import ROOT
from tests.support.package import PACKAGE

ROWS = np.random.default_rng(0).normal(size=(1200, 6)).astype(np.float32)
IDS = [2**64 - len(ROWS) + n for n in range(len(ROWS))]
LABELS = [f'é "{n}",\n' for n in range(len(ROWS))]


def lists(rows):
    return pa.FixedSizeListArray.from_arrays(rows.ravel(), rows.shape[1])


def write(path, table):
    """In the format that the name asks for."""
    table = pa.table(table)
    if path.suffix == ".parquet":
        pq.write_table(table, path, row_group_size=1 << 20)
    else:
        start = pa.ipc.new_stream if path.suffix == ".arrows" else pa.ipc.new_file
        options = pa.ipc.IpcWriteOptions(compression="lz4" if path.suffix == ".feather" else None)
        with start(path, table.schema, options=options) as writer:
            writer.write_table(table)
    return path


def write_hdf5(path, datasets, **attributes):
    with h5py.File(path, "w") as file:
        file.update(datasets)
        file.attrs.update(attributes)
    return path


class Loader:
    """Runs the command in this process, into the collection "c"."""

    def __init__(self, akin, capsys):
        self.akin, self.capsys = akin, capsys

    def __call__(self, path, *flags, code=0):
        found = command.main([str(path), "c", "--url", self.akin.url, *flags])
        printed = self.capsys.readouterr()
        assert found == code, printed.err
        return printed.err if code else printed.out

    def exists(self):
        return self.akin.get("/collections/c/exists")["exists"]

    def stored(self, key):
        body = {"limit": 10_000, "with_vector": True}
        return [p[key] for p in self.akin.post("/collections/c/points/scroll", body)["points"]]

    def holds(self, rows):
        return np.array_equal(np.float32(self.stored("vector")), rows)


@pytest.fixture
def load(akin, capsys):
    handler = signal.getsignal(signal.SIGTERM)
    yield Loader(akin, capsys)
    signal.signal(signal.SIGTERM, handler)
    akin.delete("/collections/c")


@pytest.mark.parametrize("suffix", ["parquet", "arrow", "arrows", "feather", "h5"])
def test_a_table_comes_back_whole(load, tmp_path, suffix):
    path, ids = tmp_path / f"t.{suffix}", np.array(IDS, np.uint64)
    if suffix == "h5":
        write_hdf5(path, {"g/label": LABELS, "g/x": ROWS, "g/ID": ids[:, None], "note": [1]})
    else:
        write(path, {"label": LABELS, "x": lists(ROWS), "ID": ids})
    printed = load(path, "--distance", "dot")
    assert "id: ID" in printed and "Stored 1,200 rows" in printed
    assert ("ignored: note" in printed) == (suffix == "h5")
    assert load.holds(ROWS)
    assert load.stored("id") == IDS
    assert load.stored("payload") == [{"label": label} for label in LABELS]


@pytest.mark.parametrize(
    ("table", "flags"),
    [
        ({"x": pa.array(list(ROWS), pa.large_list(pa.float64()))}, []),
        ({"x": pa.FixedShapeTensorArray.from_numpy_ndarray(ROWS.reshape(-1, 2, 3))}, []),
        ({"x": ROWS.reshape(-1, 2, 3).tolist()}, []),
        ({"tokens": [[1]] * len(ROWS), "Embedding": lists(ROWS)}, []),
        ({f"v{n + 8}": ROWS[:, n] for n in (2, 3, 4, 5, 0, 1)} | {"price": ROWS[:, 0]}, []),
        (dict(zip("abcdef", ROWS.T, strict=True)), ["--vector-columns", "a,b,c:f"]),
    ],
)
def test_the_vector_is_found(load, tmp_path, table, flags):
    load(write(tmp_path / "t.parquet", table), "--distance", "Euclid", *flags)
    assert load.holds(ROWS)


def test_cells_keep_their_meaning_and_labels_can_be_merged(load, tmp_path):
    names = [uuid.UUID(int=n << 100) for n in (1, 2)]
    table = {
        "id": pa.array([name.bytes for name in names], pa.uuid()),
        "x": [[1.0], [2.0]],
        "code": pa.array(["007", None]).dictionary_encode(),
        "score": [float("nan"), float("inf")],
        "at": pa.array([1, None], pa.timestamp("ns", "+02:00")),
        "day": [datetime.date(2020, 1, 2), None],
        "map": pa.array([[("k", 2**60 + 1)], None], pa.map_(pa.string(), pa.int64())),
    }
    load(write(tmp_path / "t.parquet", table))
    labels = {"id": [str(names[1])], "v0": [5], "v1": [6], "tokens": [[7]]}
    load(write(tmp_path / "labels.arrow", labels), "--mode", "merge")
    assert load.stored("id") == [str(name) for name in names]
    at = "1970-01-01T00:00:00.000000001Z"
    assert load.stored("payload") == [
        {"code": "007", "at": at, "day": "2020-01-02", "map": {"k": 2**60 + 1}},
        {"score": "Infinity", "v0": 5, "v1": 6, "tokens": [7]},
    ]


def test_features_become_leaves_in_the_order_that_is_given(load, tmp_path):
    data = ROOT / "tests" / "data" / "leaf"
    features, leaves = (np.load(data / f"xgb_ref_{name}.npy") for name in ("features", "leaves"))
    Client(load.akin.url).create_collection("c", leaves.shape[1], "Leaf").set_model(
        data / "xgb_model.json"
    )
    columns = {f"f{n}": column for n, column in enumerate(features.T)}
    path = write(tmp_path / "t.parquet", columns | {"label": ["a"] * len(features)})
    assert "--vector-columns" in load(path, "--input", "features", code=1)
    load(path, "--input", "features", "--vector-columns", f"f0:f{len(columns) - 1}")
    assert load.holds(leaves)


def test_features_are_matched_by_name(load, tmp_path):
    frame = make_frame()
    file, predict = fit("lightgbm", frame)
    Client(load.akin.url).create_collection("c", 6, "Leaf").set_model(file)
    frame.drop(columns="zip").to_parquet(tmp_path / "t.parquet")
    assert "row 0: the model's feature `zip`" in load(
        tmp_path / "t.parquet", "--input", "features", code=1
    )
    frame[frame.columns[::-1]].assign(label="a").to_parquet(tmp_path / "t.parquet")
    load(tmp_path / "t.parquet", "--input", "features")
    assert load.stored("vector") == predict(frame)
    assert load.stored("payload")[0] == {"label": "a"}


def test_ids_that_pandas_keeps_as_a_range(load, tmp_path):
    index = {"kind": "range", "name": "id", "start": 100, "stop": 2500, "step": 2}
    metadata = {"pandas": json.dumps({"index_columns": [index]})}
    load(write(tmp_path / "t.parquet", pa.table({"x": lists(ROWS)}, metadata=metadata)))
    assert load.stored("id") == list(range(100, 2500, 2))


def test_a_file_of_ann_benchmarks_gives_its_points_and_distance(load, tmp_path):
    datasets = {"train": ROWS.astype(">f8"), "test": ROWS[:5], "neighbors": np.zeros((5, 3), int)}
    path = write_hdf5(tmp_path / "t.hdf5", datasets, distance="euclidean")
    assert "distance Euclid" in load(path)
    assert "counting ids from 1200" in load(path, "--field", "/test")
    assert load.holds(np.vstack([ROWS, ROWS[:5]]))
    assert "its distance is not Dot" in load(path, "--distance", "Dot", code=1)
    assert "size 3, but 'c' takes 6" in load(path, "--field", "neighbors", code=1)


def text_of(rows, line):
    return "".join(line(n, [repr(x) for x in row]) + "\n" for n, row in enumerate(rows.tolist()))


def save(path, rows):
    """In a format that the daemon reads, by the name. Returns the payload of the last row."""
    sized = np.hstack([np.full((len(rows), 1), rows.shape[1], np.int32).view(np.float32), rows])
    words = text_of(rows, lambda n, cells: " ".join([f"w{n}", *cells]))
    texts = {
        "t.csv": "v0,v1,v2,v3,v4,v5,word\n" + text_of(rows, lambda n, c: ",".join([*c, f"w{n}"])),
        "t.jsonl": text_of(rows, lambda n, c: f'{{"vector": [{",".join(c)}], "word": "w{n}"}}'),
        "t.vec": f"{len(rows)} 6\n{words}",
        "glove.txt": words,
    }
    writers = {
        "savetxt.txt": lambda file: np.savetxt(file, rows),
        "t.npy": lambda file: np.save(file, rows),
        "fortran.npy": lambda file: np.save(file, np.asfortranarray(rows)),
        "t.npz": lambda file: np.savez(file, rows),
        "t.fvecs": lambda file: file.write(sized.tobytes()),
    }
    name = path.name.removesuffix(".gz")
    with (open if name == path.name else gzip.open)(path, "wb") as file:
        writers[name](file) if name in writers else file.write(texts[name].encode())
    return {} if name in writers else {"word": f"w{len(rows) - 1}"}


@pytest.mark.parametrize("preview_bytes", [native.PREVIEW_BYTES, 5001])
@pytest.mark.parametrize(
    "name",
    ["t.csv", "t.csv.gz", "t.jsonl", "t.vec", "glove.txt", "glove.txt.gz", "savetxt.txt"]
    + ["t.npy", "fortran.npy", "t.npy.gz", "t.npz", "t.fvecs"],
)
def test_the_daemons_own_formats_get_a_collection(load, tmp_path, monkeypatch, name, preview_bytes):
    monkeypatch.setattr(native, "PREVIEW_BYTES", preview_bytes)
    payload = save(tmp_path / name, ROWS)
    assert "size 6" in load(tmp_path / name, "--distance", "Dot")
    assert load.holds(ROWS)
    assert load.stored("payload")[-1] == payload


def test_a_dry_run_reads_everything_and_stores_nothing(load, tmp_path):
    csv, parquet = tmp_path / "t.csv", write(tmp_path / "t.parquet", {"x": lists(ROWS)})
    save(csv, ROWS)
    for path in csv, parquet:
        assert "1,200 rows of size 6" in load(path, "--dry-run", "--first-id", "5")
    assert not load.exists()
    load.akin.load("c", ROWS[:3], "Dot")
    assert "vector: v0:v5\n  payload: word" in load(csv, "--dry-run")
    with csv.open("a") as file:
        file.write("1,2,3,4,5,six,w\n")
    for flags in ["--dry-run"], []:
        message = load(csv, *flags, code=1)
        assert "line 1202" in message and "Nothing was stored" in message
    assert load.holds(ROWS[:3])


def spoiled(value):
    return [*ROWS.tolist()[:1100], value, *ROWS.tolist()[1101:]]


@pytest.mark.parametrize(
    ("table", "words"),
    [
        ({"x": spoiled([1.0])}, "row 1100: x: expected 6 values, as in row 0, got 1"),
        ({"x": spoiled(None)}, "row 1100: x: expected 6 values, as in row 0, got none"),
        ({"x": spoiled([1.0] * 5 + [None])}, "row 1100"),
        ({"x": spoiled([1.0] * 5 + [np.nan]), "label": LABELS}, "row 1100"),
        ({"x": lists(ROWS), "id": [*range(1199), None]}, "row 1199"),
        ({"x": lists(ROWS), "id": LABELS}, "--id-column"),
        ({"a": lists(ROWS), "b": lists(ROWS)}, "--vector-columns"),
        ({"x": lists(ROWS), "__index_level_0__": range(1200, 0, -1)}, "pandas index"),
        ({"x": lists(ROWS[:0])}, "no rows"),
    ],
)
def test_a_bad_table_leaves_nothing_behind(load, tmp_path, table, words):
    path = write(tmp_path / "t.parquet", table)
    message = load(path, code=1)
    assert words in message and "Nothing was stored" in message
    assert not load.exists()
    load.akin.load("c", ROWS[:3], "Dot")
    assert load(path, code=1).endswith("Nothing was stored.\n")
    assert load.holds(ROWS[:3])


@pytest.mark.parametrize("suffix", ["parquet", "arrow", "arrows", "h5"])
def test_a_file_that_was_cut_short_is_refused(load, tmp_path, suffix):
    path = tmp_path / f"t.{suffix}"
    write_hdf5(path, {"x": ROWS}) if suffix == "h5" else write(path, {"x": lists(ROWS)})
    os.truncate(path, path.stat().st_size - 2000)
    assert "cannot read it" in load(path, code=1)
    assert not load.exists()


def test_what_is_missing_is_named(load, tmp_path, monkeypatch):
    assert "no such file" in load(tmp_path / "absent.csv", code=1)
    (tmp_path / "t.bin").touch()
    assert "it is empty" in load(tmp_path / "t.bin", code=1)
    (tmp_path / "t.bin").write_text("1")
    assert "--format" in load(tmp_path / "t.bin", code=1)
    misnamed = write(tmp_path / "t.parquet", {"x": lists(ROWS)}).rename(tmp_path / "t.csv")
    assert "a Parquet file: give --format" in load(misnamed, code=1)
    path = write_hdf5(tmp_path / "t.h5", {"a": ROWS, "b": ROWS})
    assert "a (1200, 6), b (1200, 6)" in load(path, code=1)
    monkeypatch.delitem(sys.modules, "akin.load.hdf5")
    monkeypatch.setitem(sys.modules, "h5py", None)
    assert "pip install h5py" in load(path, code=1)


def test_an_interruption_midway_stores_nothing(load, tmp_path, monkeypatch):
    monkeypatch.setattr(
        progress.Progress, "advance", lambda *_: signal.raise_signal(signal.SIGTERM)
    )
    path = write(tmp_path / "t.parquet", {"x": lists(ROWS), "label": LABELS})
    assert "Nothing was stored, and the new collection was removed" in load(path, code=130)
    load.akin.load("c", ROWS[:3], "Dot")
    assert load(path, code=130).endswith("Nothing was stored.\n")
    assert load.holds(ROWS[:3])


def test_a_lost_answer_is_not_taken_for_a_refusal(start_akin, capsys, tmp_path, monkeypatch):
    akin = start_akin("--backend", "cpu")
    akin.load("c", ROWS[:3], "Dot")
    get_response = HTTPConnection.getresponse

    def die_first(connection):
        if "waiting for akin" in capsys.readouterr().err:
            akin.kill()
            raise ConnectionResetError("the daemon died")
        return get_response(connection)

    monkeypatch.setattr(HTTPConnection, "getresponse", die_first)
    monkeypatch.setattr(signal, "signal", lambda *_: None)
    message = Loader(akin, capsys)(write(tmp_path / "t.arrow", {"x": lists(ROWS)}), code=1)
    assert "either all of it or none of it. It held 3 points before" in message


@pytest.mark.heavy
@pytest.mark.parametrize("suffix", ["parquet", "arrow", "h5"])
def test_memory_does_not_grow_with_the_file(akin, tmp_path, suffix):
    # VmHWM, since a child's ru_maxrss starts from its parent's.
    script = """import sys; from akin.load.command import main
assert main(sys.argv[1:]) == 0
print(open("/proc/self/status").read().split("VmHWM:")[1].split()[0])"""
    peaks = []
    for count in 8_000, 48_000:  # 16 and 98 MB, in one row group or batch
        rows, path = np.random.default_rng(0).random((count, 512), "f4"), tmp_path / f"t.{suffix}"
        write_hdf5(path, {"x": rows}) if suffix == "h5" else write(path, {"x": lists(rows)})
        line = [sys.executable, "-c", script, path, "big", "--url", akin.url]
        peaks.append(int(subprocess.check_output(line).split()[-1]) / 1024)
        assert Client(akin.url).collection("big").count() == count
        akin.delete("/collections/big")
    assert peaks[1] - peaks[0] < 25


@pytest.mark.heavy
@pytest.mark.parametrize("origin", ["wheel", "git"])
def test_it_installs_and_draws_a_bar(load, tmp_path, origin):
    source, target = tmp_path / "checkout" / "clients" / "python", tmp_path / "site"
    shutil.copytree(PACKAGE, source, ignore=shutil.ignore_patterns("build", "*.egg-info"))
    offline = ["--quiet", "--no-index", "--no-deps", "--no-build-isolation", "--no-cache-dir"]
    pip, env = [sys.executable, "-m", "pip"], os.environ | {"PYTHONPATH": str(target)}
    if origin == "wheel":
        subprocess.run([*pip, "wheel", *offline, source], cwd=tmp_path, env=env, check=True)
        (wanted,) = tmp_path.glob("*.whl")
    else:
        git = ["git", "-C", tmp_path / "checkout", "-c", "user.name=t", "-c", "user.email=t@t"]
        for step in ["init", "-q"], ["add", "."], ["commit", "-qm", "A copy"]:
            subprocess.run([*git, *step], check=True)
        url = f"git+file://localhost{tmp_path}/checkout#subdirectory=clients/python"
        wanted = f"akin-client[parquet,hdf5] @ {url}"
    subprocess.run([*pip, "install", *offline, "--target", target, wanted], env=env, check=True)
    assert (target / "akin" / "py.typed").exists()

    screen, terminal = pty.openpty()
    path = write_hdf5(tmp_path / "t.h5", {"x": ROWS})
    line = [target / "bin" / "akin-load", path, "c", "--distance", "Dot", "--url", load.akin.url]
    subprocess.run(line, env=env, stderr=terminal, check=True)
    assert b"\r[########################] 100% of 1,200 rows" in os.read(screen, 4096)
    os.close(screen)
    os.close(terminal)
    assert load.holds(ROWS)
