"""Snapshots of the whole server, and Qdrant's other ways to name a snapshot."""

import pytest

from tests.http.test_aliases import aliases, change, create
from tests.http.test_snapshots import DECODER, ROWS, download, everything, sealed

ASKED = {"queries": [[100, 70]]}


def state(akin):
    described = akin.get("/collections/a")
    return [
        everything(akin, "/collections/live"),
        everything(akin, "/collections/b"),
        described["config"],
        described["payload_schema"],
        akin.post("/decoders/a/intensity", ASKED),
        aliases(akin),
    ]


@pytest.fixture(scope="module")
def whole(akin):
    akin.load("a", ROWS, "Dot")
    akin.load("b", ROWS[:9], "Leaf")
    akin.call("PATCH", "/collections/a", {"metadata": {"owner": "me"}})
    akin.put("/collections/a/index", {"field_name": "k", "field_schema": "uuid"})
    akin.put("/decoders/a", DECODER)
    change(akin, create("live", "a"))
    return download(akin, "")


def test_a_whole_server_moves_to_another(akin, whole, start_akin):
    other = start_akin()
    other.load("b", ROWS[:2], "Cosine")
    other.load("kept", ROWS[:3], "Dot")
    assert other.post("/snapshots/upload", files={"snapshot": whole}) is True
    other.kill()
    other.start()
    assert state(other) == state(akin)
    assert other.post("/collections/kept/points/count") == {"count": 3}


def test_a_server_goes_back_to_a_listed_snapshot(akin, whole):
    before = state(akin)
    entry = akin.post("/snapshots")
    assert akin.get("/snapshots")[-1] == entry
    akin.delete("/collections/a")
    akin.delete("/decoders/a")
    akin.put("/snapshots/recover", {"location": entry["name"], "checksum": entry["checksum"]})
    assert state(akin) == before
    akin.delete(f"/snapshots/{entry['name']}")
    akin.refused(404, "GET", f"/snapshots/{entry['name']}")
    akin.refused(404, "GET", "/snapshots/..%2Faliases")
    assert not any((akin.data / "tmp").iterdir())


def test_a_file_that_does_not_fit_changes_nothing(akin, whole, start_akin):
    other, upload = start_akin(), "/snapshots/upload"
    for contents, words in [
        (whole[:-1], "cut short"),
        (sealed(whole[:-100]), "a member is cut short"),
        (sealed(whole[:-48].replace(b"livea", b"../aa", 1)), "may not contain"),
        (download(akin, "/collections/b"), "not a snapshot of a whole server"),
    ]:
        assert words in other.refused(400, "POST", upload, contents)
    assert "whole server" in other.refused(400, "POST", f"/collections/c{upload}", whole)
    other.load("live", ROWS[:1], "Dot")
    assert "`live` is a collection here" in other.refused(409, "POST", upload, whole)
    assert other.get("/collections")["collections"] == [{"name": "live"}]


def test_a_collection_is_cloned_from_its_snapshots_url(akin, whole):
    name = akin.post("/collections/b/snapshots")["name"]
    recover, path = "/collections/clone/snapshots/recover", f"/collections/b/snapshots/{name}"
    for elsewhere in [f"https://elsewhere.invalid{path}", f"file:///{name}", f"{akin.url}/x"]:
        assert "snapshots/upload" in akin.refused(400, "PUT", recover, {"location": elsewhere})
    akin.put(recover, {"location": akin.url + path})
    assert everything(akin, "/collections/clone") == everything(akin, "/collections/b")
    akin.delete("/collections/clone")


def test_the_only_shard_stands_for_its_collection(akin, whole):
    shard = "/collections/b/shards/0"
    contents = download(akin, shard)
    assert akin.get(f"{shard}/snapshots") == akin.get("/collections/b/snapshots")
    assert akin.post(f"{shard}/snapshots/upload", contents) is True
    akin.refused(404, "POST", "/collections/b/shards/1/snapshots")
    akin.refused(404, "POST", "/collections/absent/shards/0/snapshots/upload", contents)
