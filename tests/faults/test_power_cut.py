"""Cuts the power, in simulation, before each sync in the life of a collection.

Each state that the disk could be in must open, and hold every write that was acknowledged by then.
"""

import bisect
import contextlib
import itertools
import json
import shutil

import pytest

from tests.faults.injector import NEVER, Call, Failure, FaultyDaemon
from tests.faults.power_cut import RecordedDaemon, images, write_collection
from tests.support.daemon import ROOT
from tests.support.wire import eventually

C = "/collections/c"
BALLAST = 99
EVERYTHING = {
    "query": [1, 2],
    "filter": {"must_not": {"has_id": [BALLAST]}},
    "limit": 99,
    "with_payload": {"exclude": ["x"]},
    "with_vector": True,
}


def state_of(akin, path):
    reply = akin.send("POST", f"{path}/points/query", EVERYTHING)
    return reply.json()["result"] if reply.status_code == 200 else reply.status_code


def point(n, padding=0):
    return {"id": n, "vector": [n % 3, 1], "payload": {"n": n, "x": "x" * padding}}


class Life:
    """The states that a collection went through, and how many syncs had been made by each."""

    def __init__(self, akin):
        self.akin = akin
        self.states, self.syncs = [404], [0]

    def acknowledge(self):
        self.syncs.append(self.akin.syncs())
        self.states.append(state_of(self.akin, C))

    def write(self, method, route, body=None, **options):
        self.akin.call(method, C + route, body, **options)
        self.acknowledge()

    def upsert(self, *points):
        self.write("PUT", "/points", {"points": list(points)})

    def import_ballast(self, n):
        lines = "\n".join(map(json.dumps, [point(n), point(BALLAST, 4 << 20)])).encode()
        self.write(
            "POST", "/points/import", lines, headers={"Content-Type": "application/x-ndjson"}
        )

    def delete_ballast(self):
        """Seals the tail, and merges the segment that holds the ballast, if one does."""
        rounds = self.akin.log().count("compacted in")
        self.akin.post(f"{C}/points/delete", {"points": [BALLAST]})
        process = self.akin.process
        eventually(lambda: process.poll() or self.akin.log().count("compacted in") > rounds)

    def is_swept(self):
        files = list(self.akin.data.glob("collections/*/*.segment"))
        return len(files) == self.akin.get("/stats")["collections"]["c"]["segments"]

    def die_in_a_merge(self):
        """The next process finds a commit that was never synced."""
        last = NEVER
        for n in itertools.count(20):
            self.import_ballast(n)
            self.akin.restart()
            with self.akin.failing(Call.SYNC, last, Failure.DIE), contextlib.suppress(OSError):
                self.delete_ballast()
            if self.akin.struck():
                break
            last -= self.akin.calls_left()
        self.akin.kill()
        self.akin.start()

    def restore_without_the_last_sync(self, snapshot):
        """A replacement cannot be undone, so it is not refused once its file has been renamed."""
        self.akin.restart()  # so that no attempt has a log to write back, and more syncs for it
        for nth in itertools.count(1):
            with self.akin.failing(Call.SYNC, nth, Failure.FROM_THEN_ON):
                if self.akin.send("POST", f"{C}/snapshots/upload", snapshot).ok:
                    break
        assert self.akin.struck()
        eventually(self.is_swept)
        self.acknowledge()

    def run(self):
        akin = self.akin
        self.write("PUT", "", {"vectors": {"size": 2, "distance": "Dot"}})
        self.upsert(point(1), point(2), point(3))
        self.upsert(point(4), point(BALLAST, 1 << 20))
        self.delete_ballast()
        self.write("POST", "/points/payload", {"points": [1], "payload": {"edited": True}})
        self.import_ballast(2)
        name = akin.post(f"{C}/snapshots")["name"]
        self.snapshot = akin.syncs(), name, akin.send("GET", f"{C}/snapshots/{name}").content
        self.write("PUT", "/vector-index?wait=true", {"type": "ivf_flat", "lists": 2})
        self.delete_ballast()
        self.write("POST", "/points/delete", {"points": [3]})
        self.die_in_a_merge()
        self.upsert(point(5))
        self.write("PUT", "/vectors/other", {"dense": {"size": 1, "distance": "Dot"}})
        self.write("PUT", "/points/vectors", {"points": [{"id": 1, "vector": {"other": [7]}}]})
        self.write("DELETE", "/vectors/other")
        self.write("PUT", "/snapshots/recover", {"location": name})
        self.upsert(point(6))
        self.restore_without_the_last_sync(self.snapshot[2])
        self.upsert(point(9))
        self.write("DELETE", "")
        self.write("PUT", "/snapshots/recover", {"location": name})
        self.upsert(point(10))
        akin.put("/collections/end", {"vectors": {"size": 1, "distance": "Dot"}})

    def allowed_after(self, syncs):
        """The last state that was acknowledged, or that of the write which was under way."""
        last = bisect.bisect_right(self.syncs, syncs) - 1
        return self.states[last : last + 2]


@pytest.fixture(scope="module")
def life(tmp_path_factory):
    folder = tmp_path_factory.mktemp("life")
    with RecordedDaemon(folder) as akin:
        life = Life(akin)
        life.run()
    life.recorded = list(akin.recorded())
    yield life
    shutil.rmtree(folder)


def wrong_states(life, folder, is_lost, most_syncs=NEVER):
    """One daemon opens all the images, each under a name of its own."""
    akin = FaultyDaemon(folder)
    names, cuts = {}, []
    for syncs, image in images(life.recorded[:most_syncs], is_lost):
        files = {path: at for path, at in image.items() if path.startswith(f"{C}.")}
        key = frozenset(files.items())
        if key not in names:
            names[key] = f"n{len(names)}"
            write_collection(files, names[key], akin.data)
        cuts.append((syncs, names[key]))
    with akin:
        states = {name: state_of(akin, f"/collections/{name}") for name in names.values()}
    shutil.rmtree(akin.data)
    return [
        (n, name, states[name]) for n, name in cuts if states[name] not in life.allowed_after(n)
    ]


def test_a_power_cut_at_any_moment_loses_no_write(life, tmp_path):
    assert wrong_states(life, tmp_path, lambda _: False) == []
    assert "is left as it is" not in (tmp_path / "akin.log").read_text()


def test_a_snapshot_survives(life):
    taken_by, name, contents = life.snapshot
    image = next(image for n, image in images(life.recorded, lambda _: False) if n == taken_by)
    assert image[f"/snapshots{C}/{name}"].read_bytes() == contents


def starts_with(sync, mark):
    with sync.contents.open("rb") as file:
        return file.read(len(mark)) == mark


def is_draft(sync):
    return sync.path.startswith("/tmp/draft")


SYNCS = {
    "the log": lambda sync: sync.path.endswith("-wal"),
    "a new collection": lambda sync: is_draft(sync) and starts_with(sync, b"SQLite"),
    "a segment": lambda sync: is_draft(sync) and not starts_with(sync, b"SQLite"),
    "the segments' directory": lambda sync: sync.path.endswith(".segments/"),
    "the collections' directory": lambda sync: sync.path == "/collections/",
}


@pytest.mark.parametrize("lost", SYNCS)
def test_the_simulation_notices_a_missing_sync(life, tmp_path, lost):
    assert wrong_states(life, tmp_path, SYNCS[lost], most_syncs=life.syncs[4] + 1)


def test_a_power_cut_in_a_migration_loses_nothing(tmp_path):
    sample = tmp_path / "sample"
    shutil.unpack_archive(ROOT / "tests" / "data" / "format-1-killed.tar.xz", sample)
    akin = RecordedDaemon(tmp_path / "akin")
    (akin.data / "collections").mkdir(parents=True)
    for file in sample.glob("data/collections/large.*"):
        shutil.copy(file, akin.data / "collections" / f"c{file.suffix}")
    akin.record_as_synced()
    first = akin.syncs()
    asked = EVERYTHING | {"query": [1, 0, 1, 2], "using": "Dot"}
    with akin:
        expected = akin.post(f"{C}/points/query", asked)
        akin.put("/collections/end", {"vectors": {"size": 1, "distance": "Dot"}})
    survivor = FaultyDaemon(tmp_path / "survivor")
    states = {
        frozenset((path, at) for path, at in image.items() if path.startswith(f"{C}."))
        for syncs, image in images(list(akin.recorded()), lambda _: False)
        if syncs >= first
    }
    for n, files in enumerate(states):
        write_collection(dict(files), f"n{n}", survivor.data)
    with survivor:
        assert 0 < survivor.log().count("migrated in") < len(states)
        for n in range(len(states)):
            assert survivor.post(f"/collections/n{n}/points/query", asked) == expected
    shutil.rmtree(tmp_path)
