import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

CHANGE = "/collections/aliases"


def create(alias, collection):
    return {"create_alias": {"alias_name": alias, "collection_name": collection}}


def delete(alias):
    return {"delete_alias": {"alias_name": alias}}


def rename(old, new):
    return {"rename_alias": {"old_alias_name": old, "new_alias_name": new}}


def change(akin, *actions):
    assert akin.post(CHANGE, {"actions": actions}) is True


def aliases(akin, path="/aliases"):
    return {each["alias_name"]: each["collection_name"] for each in akin.get(path)["aliases"]}


def fill(akin, name, count):
    return akin.load(name, np.ones((count, 2), np.float32), "Dot")


@pytest.fixture
def two(start_akin):
    akin = start_akin()
    fill(akin, "one", 1)
    fill(akin, "two", 2)
    change(akin, create("live", "one"))
    return akin


def test_every_kind_of_route_honours_an_alias(two):
    live = "/collections/live"
    assert two.get(f"{live}/exists") == {"exists": True}
    two.put(f"{live}/points", {"points": [{"id": 5, "vector": [2, 2]}]})
    two.post(f"{live}/points/import", np.zeros((2, 2), np.float32))
    two.put(f"{live}/index", {"field_name": "a", "field_schema": "keyword"})
    two.call("PATCH", live, {"metadata": {"a": 1}})
    assert two.get(live) == two.get("/collections/one") and two.get(live)["points_count"] == 4
    assert two.post(f"{live}/points/query/matrix", {"queries": [[1, 1]], "limit": 1})["ids"] == [
        [5]
    ]
    taken = two.post(f"{live}/snapshots")
    assert two.get("/collections/one/snapshots") == [taken]
    two.post(f"{live}/points/delete", {"filter": {}})
    two.put(f"{live}/snapshots/recover", {"location": taken["name"]})
    assert two.post("/collections/one/points/count") == {"count": 4}
    assert [each["name"] for each in two.get("/collections")["collections"]] == ["one", "two"]
    assert "alias" in two.refused(400, "PUT", live, {"vectors": {"size": 1, "distance": "Dot"}})
    assert two.delete(live) is False and aliases(two) == {"live": "one"}


def test_changes_apply_in_order_and_outlast_a_crash(two):
    change(
        two, create("größe 1", "two"), rename("live", "old"), create("live", "two"), delete("no")
    )
    two.kill()
    two.start()
    assert aliases(two) == {"größe 1": "two", "live": "two", "old": "one"}
    assert aliases(two, "/collections/one/aliases") == {"old": "one"}


def test_a_bad_action_undoes_those_before_it(two):
    for code, action, words in [
        (404, create("a", "absent"), "absent"),
        (404, create("a", "live"), "live"),
        (404, rename("absent", "a"), "absent"),
        (409, create("two", "one"), "two"),
        (409, rename("live", "two"), "two"),
        (400, create("a/b", "one"), "a/b"),
        (400, {"create_alias": {"alias_name": "a"}}, "actions[1]: collection_name"),
        (400, {"drop_alias": {}}, "create_alias"),
    ]:
        assert words in two.refused(code, "POST", CHANGE, {"actions": [create("b", "one"), action]})
    assert aliases(two) == {"live": "one"}


@pytest.mark.parametrize("crashes_midway", [False, True])
def test_a_new_collection_does_not_inherit_a_dropped_ones_aliases(two, crashes_midway):
    before = (two.data / "aliases").read_bytes()
    two.delete("/collections/one")
    if crashes_midway:
        two.kill()
        (two.data / "aliases").write_bytes(before)
        two.start()
    fill(two, "one", 3)
    assert aliases(two) == {}
    two.restart()
    assert aliases(two) == {}


def test_a_damaged_file_is_reported_and_left_alone(two):
    two.stop()
    damaged = (two.data / "aliases").read_bytes().replace(b"\tone", b"\ttwo")
    (two.data / "aliases").write_bytes(damaged)
    two.start()
    assert "checksum" in two.refused(500, "GET", "/aliases")
    two.refused(500, "POST", CHANGE, {"actions": [create("a", "one")]})
    two.refused(404, "GET", "/collections/live")
    assert two.delete("/collections/two") and (two.data / "aliases").read_bytes() == damaged


@pytest.mark.concurrent
def test_readers_never_miss_an_alias_that_is_switched_from_a_dropped_collection(two):
    done = threading.Event()

    def read():
        counts = [0]
        while not done.is_set():
            counts.append(two.post("/collections/live/points/count")["count"])
        return counts

    with ThreadPoolExecutor(2) as pool:
        readers = [pool.submit(read) for _ in range(2)]
        try:
            for count in range(2, 12):
                fill(two, f"v{count}", count)
                change(two, delete("live"), create("live", f"v{count}"))
                two.delete(f"/collections/v{count - 1}")
        finally:
            done.set()
        assert all(reader.result() == sorted(reader.result()) for reader in readers)
