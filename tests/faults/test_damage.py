"""Flipped bits and cuts in segments and index files: an answer is right, or it is an error."""

import os
import shutil
import struct
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.support.daemon import Daemon
from tests.support.wire import eventually

POINTS, BLOCK = 50_000, 1 << 16  # enough that most sections span three blocks
BALLAST = 10**6
RANDOM = np.random.default_rng(0)
DENSE, LEAVES = RANDOM.integers(-99, 99, (POINTS, 8)), RANDOM.integers(0, 16, (POINTS, 8))
MIDDLE = POINTS // 2
EXACT = {"query": DENSE[MIDDLE], "using": "dense", "params": {"exact": True}}
INDEXED = EXACT | {"params": {"probes": 1, "rescore": 10}}
FILTER = {"must": {"key": "k", "match": {"value": 3}}}
QUESTIONS = [
    ("/points/query", EXACT | {"with_payload": True, "with_vector": True}),
    ("/points/query", INDEXED),
    ("/points/query", {"query": MIDDLE, "using": "leaves", "filter": FILTER}),
    (
        "/points/query/matrix",
        {"queries": DENSE[::1000], "using": "dense", "params": EXACT["params"]},
    ),
    ("/points/count", {"filter": FILTER}),
    ("/points/scroll", {"offset": MIDDLE, "with_vector": True}),
    ("/points", {"ids": list(range(MIDDLE, MIDDLE + 20)), "with_vector": True}),
    ("/points/classes", {"queries": LEAVES[:2], "using": "leaves", "key": "k"}),
    ("/density", {"queries": DENSE[:2], "using": "dense", "bandwidth": 50}),
]


class Original:
    """The files of a stopped collection, and its answers. With its ballast, it is over 32 MiB."""

    def __init__(self, folder):
        path = "/collections/c"
        with Daemon(folder, ["--backend", "cpu"]) as akin:
            self.fill(akin, path)
            akin.restart()
            self.answers = [akin.post(path + route, body) for route, body in QUESTIONS]
            self.exact = akin.post(f"{path}/points/query", EXACT)
            akin.stop()
            self.small = shutil.copyfile(akin.data / "collections" / "c.akin", folder / "small")
            self.directory = akin.data / "collections" / "c.segments"
            (self.segment,) = self.directory.glob("*.segment")
            self.index = max(self.directory.glob("*.index"), key=os.path.getsize)
            akin.start()
            line = b'{"id": %d, "vector": {}, "payload": {"x": "%s"}}' % (
                BALLAST,
                b"x" * (32 << 20),
            )
            akin.post(
                f"{path}/points/import", line, headers={"Content-Type": "application/x-ndjson"}
            )
        self.large = akin.data / "collections" / "c.akin"
        assert self.exact != self.answers[1]

    def fill(self, akin, path):
        distances = {"dense": "Euclid", "leaves": "Leaf"}
        akin.put(path, {"vectors": {n: {"size": 8, "distance": d} for n, d in distances.items()}})
        batch = {
            "ids": list(range(POINTS)),
            "vectors": {"dense": DENSE, "leaves": LEAVES},
            "payloads": [{"k": n % 7} for n in range(POINTS)],
        }
        akin.put(f"{path}/points", {"batch": batch})
        eventually(lambda: akin.get("/stats")["collections"]["c"]["segments"] == 1)
        index = {"using": "dense", "type": "ivf_pq", "lists": 64}
        akin.put(f"{path}/vector-index?wait=true", index)

    def copy(self, akin, name, file, changed=None):
        """Its files are links to the original's, except for those in `changed`."""
        directory = akin.data / "collections" / f"{name}.segments"
        directory.mkdir(parents=True)
        shutil.copyfile(file, directory.with_suffix(".akin"))
        for source in self.directory.iterdir():
            contents = (changed or {}).get(source, source)
            if isinstance(contents, bytes):
                (directory / source.name).write_bytes(contents)
            elif contents:
                os.link(contents, directory / source.name)
        return directory


@pytest.fixture(scope="module")
def original(tmp_path_factory):
    folder = tmp_path_factory.mktemp("original")
    yield Original(folder)
    shutil.rmtree(folder)


@pytest.fixture
def stopped(tmp_path):
    akin = Daemon(tmp_path, ["--backend", "cpu"])
    yield akin
    shutil.rmtree(tmp_path)


def flipped(contents, at):
    return contents[:at] + bytes([contents[at] ^ 1]) + contents[at + 1 :]


def harms(contents):
    size = len(contents)
    flips = [flipped(contents, at) for at in (0, size // 2, size - 40, size - 1)]
    return flips + [contents[:kept] for kept in (0, size // 2, size - 1)]


def overwrite(file, contents):
    """In place, so that a mapping of it changes too."""
    with file.open("r+b") as opened:
        opened.write(contents)
        opened.truncate()


def assert_damaged(akin, name):
    for route, body in QUESTIONS[:2]:
        assert "damaged" in akin.refused(500, "POST", f"/collections/{name}{route}", body)
    akin.refused(500, "POST", f"/collections/{name}/points/delete", {"points": [1]})
    akin.refused(500, "POST", f"/collections/{name}/snapshots")
    health = akin.get("/health")
    assert health["status"] == "degraded"
    assert any(f"collection '{name}' is damaged" in text for text in health["problems"])


def assert_sound(akin, name, original):
    assert [akin.post(f"/collections/{name}{r}", body) for r, body in QUESTIONS] == original.answers


def test_a_segment_damaged_before_the_start(original, stopped):
    ballast = max(original.directory.iterdir(), key=os.path.getsize)
    harmed = [*harms(original.segment.read_bytes()), None, ballast]
    for n, contents in enumerate(harmed):
        original.copy(stopped, f"n{n}", original.small, {original.segment: contents})
    original.copy(stopped, "good", original.small)
    with stopped as akin:
        assert_sound(akin, "good", original)
        for n in range(len(harmed)):
            assert_damaged(akin, f"n{n}")
        found = akin.data / "collections" / "n0.segments" / original.segment.name
        assert found.read_bytes() == harmed[0]
        name = akin.post("/collections/good/snapshots")["name"]
        snapshot = akin.send("GET", f"/collections/good/snapshots/{name}").content
        akin.post("/collections/n0/snapshots/upload", snapshot)
        assert akin.post("/collections/n0/points/query", EXACT) == original.exact
        assert not found.exists()


def test_a_segment_damaged_after_it_was_read(original, stopped):
    whole = original.segment.read_bytes()
    harmed = harms(whole)
    changed = {original.segment: whole}
    copies = [original.copy(stopped, f"n{n}", original.small, changed) for n in range(len(harmed))]
    original.copy(stopped, "good", original.small)
    with stopped as akin:
        for n, contents in enumerate(harmed):
            assert akin.post(f"/collections/n{n}/points/query", EXACT) == original.exact
            overwrite(copies[n] / original.segment.name, contents)
            assert_damaged(akin, f"n{n}")
            assert akin.delete(f"/collections/n{n}") is True
        assert_sound(akin, "good", original)
        assert akin.get("/health")["status"] == "ok"


def inner_blocks(contents):
    """Of each section, the blocks that it has to itself."""
    content_bytes, count = struct.unpack_from("<QQ", contents, len(contents) - 32)
    for offset, size in struct.iter_unpack("<QQ", contents[content_bytes:][: 16 * count]):
        first, end = offset // BLOCK + 1, (offset + size - 1) // BLOCK
        if first < end:
            yield slice(first * BLOCK, end * BLOCK)


def test_a_large_collection_is_verified_as_it_is_read(original, stopped, tmp_path):
    """Each question meets each damaged section first, in a collection of its own."""
    whole = original.segment.read_bytes()
    sections = list(inner_blocks(whole))
    assert len(sections) >= 12
    for s, blocks in enumerate(sections):
        # A bit of every byte, so that no answer from these blocks could be right by chance.
        contents = np.frombuffer(whole, np.uint8).copy()
        contents[blocks] ^= 1
        contents.tofile(tmp_path / f"{s}")
        for q in range(len(QUESTIONS)):
            original.copy(
                stopped, f"s{s}q{q}", original.large, {original.segment: tmp_path / f"{s}"}
            )
    with stopped as akin:
        assert "did not load" not in akin.log()
        for q, (route, body) in enumerate(QUESTIONS):
            codes = set()
            for s in range(len(sections)):
                reply = akin.send("POST", f"/collections/s{s}q{q}{route}", body)
                codes.add(reply.status_code)
                if reply.ok:
                    assert reply.json()["result"] == original.answers[q], (s, route)
                else:
                    assert "damaged" in reply.text
            assert 500 in codes <= {200, 500}
        for s in range(len(sections)):
            akin.refused(500, "POST", f"/collections/s{s}q0/snapshots")


def test_one_flipped_bit_is_not_merged_into_a_new_segment(original, stopped):
    whole = original.segment.read_bytes()
    harmed = flipped(whole, whole.index(DENSE[-9000].astype(np.float32).tobytes()))
    directory = original.copy(stopped, "c", original.large, {original.segment: harmed})
    with stopped as akin:
        akin.post("/collections/c/points/delete", {"points": list(range(MIDDLE + 9000))})
        akin.send("POST", "/collections/c/points/delete", {"points": [BALLAST]})
        eventually(lambda: "compaction has stopped" in akin.log())
        assert_damaged(akin, "c")
    assert (directory / original.segment.name).read_bytes() == harmed


@pytest.mark.concurrent
@pytest.mark.parametrize("suffix", ["segment", "index"])
def test_a_file_cut_under_running_queries(original, stopped, suffix):
    source = getattr(original, suffix)
    whole = source.read_bytes()
    questions = range(len(QUESTIONS)) if suffix == "segment" else [1] * 3
    copies = [original.copy(stopped, f"n{n}", original.small, {source: whole}) for n in range(3)]

    def ask(name, question, running, cut):
        route, body = QUESTIONS[question]
        right = [original.answers[question], original.exact]
        while not cut.is_set():
            reply = akin.send("POST", f"/collections/{name}{route}", body)
            running.release()
            assert reply.json()["result"] in right if reply.ok else "damaged" in reply.text

    with stopped as akin, ThreadPoolExecutor(len(questions)) as pool:
        for n, directory in enumerate(copies):
            running, cut = threading.Semaphore(0), threading.Event()
            asking = [pool.submit(ask, f"n{n}", question, running, cut) for question in questions]
            for _ in range(2 * len(questions)):
                running.acquire(timeout=60)
            os.truncate(directory / source.name, len(whole) * n // 3)
            cut.set()
            for one in asking:
                one.result()


@pytest.mark.parametrize("is_running", [False, True], ids=["before the start", "while running"])
def test_a_damaged_index_file_is_made_again(original, stopped, is_running):
    whole = original.index.read_bytes()
    harmed = harms(whole)
    copies = [
        original.copy(
            stopped, f"n{n}", original.small, {original.index: whole if is_running else harm}
        )
        for n, harm in enumerate(harmed)
    ]

    def is_index_used(n):
        answer = akin.post(f"/collections/n{n}/points/query", INDEXED)
        assert answer in (original.answers[1], original.exact)
        return answer != original.exact

    with stopped as akin:
        for n, contents in enumerate(harmed):
            if is_running:
                eventually(lambda n=n: is_index_used(n))
                overwrite(copies[n] / original.index.name, contents)
            eventually(lambda n=n: is_index_used(n))
        assert akin.get("/health")["status"] == "ok"
    for directory, contents in zip(copies, harmed, strict=True):
        assert (directory / original.index.name).read_bytes() != contents
