import pytest

PLAIN = {"size": 2, "distance": "Cosine"}


def test_the_root_names_both_versions(akin):
    root = akin.get("/")
    assert root["version"].startswith("1.21.") and root["akin_version"] and root["title"]


def test_the_life_of_a_collection(akin):
    path = "/collections/life"
    assert akin.get(f"{path}/exists") == {"exists": False}
    assert "life" in akin.refused(404, "GET", path)
    assert akin.put(path, {"vectors": PLAIN}) is True
    assert "already exists" in akin.refused(409, "PUT", path, {"vectors": PLAIN})
    assert akin.get(f"{path}/exists") == {"exists": True}
    assert {"name": "life"} in akin.get("/collections")["collections"]
    akin.put(f"{path}/points", {"points": [{"id": 1, "vector": [1, 0]}]})
    info = akin.get(path)
    assert (info["points_count"], info["config"]["params"]["vectors"]) == (1, PLAIN)
    assert akin.delete(path) is True
    assert akin.delete(path) is False
    akin.put(path, {"vectors": {"": PLAIN}})
    assert akin.get(path)["points_count"] == 0


def test_manhattan_is_kept_and_always_searched_exactly(start_akin):
    akin, path = start_akin(), "/collections/blocks"
    vectors = {"size": 2, "distance": "Manhattan"}
    akin.put(path, {"vectors": vectors})
    akin.put(f"{path}/points", {"batch": {"ids": [1, 2, 3], "vectors": [[3, 3], [0, -5], [9, 0]]}})
    akin.restart()
    assert akin.get(path)["config"]["params"]["vectors"] == vectors
    hits = akin.post(f"{path}/points/query", {"query": [0, 0], "score_threshold": 7})["points"]
    assert [(hit["id"], hit["score"]) for hit in hits] == [(2, 5), (1, 6)]
    assert "got Manhattan" in akin.refused(400, "PUT", f"{path}/vector-index", {})


def test_named_vectors_may_be_called_anything(akin):
    vectors = {"size": PLAIN, "distance": {"size": 3, "distance": "Leaf"}, "": PLAIN}
    akin.put("/collections/named", {"vectors": vectors})
    assert akin.get("/collections/named")["config"]["params"]["vectors"] == vectors


def test_settings_that_mean_nothing_here_are_accepted(akin):
    tuning = {"hnsw_config": {"m": 0}, "quantization_config": {"scalar": {"type": "int8"}}}
    vectors = {**PLAIN, **tuning, "on_disk": True, "datatype": "float32"}
    body = {"vectors": vectors, **tuning, "sparse_vectors": {}, "shard_number": 2, "metadata": None}
    assert akin.put("/collections/tuned", body, params={"timeout": 5})
    assert akin.call(
        "PATCH", "/collections/tuned", {"optimizers_config": {"indexing_threshold": 0}}
    )
    assert "size" in akin.refused(400, "PATCH", "/collections/tuned", {"vectors": {"": PLAIN}})


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({"vectors": {"size": 2}}, "distance"),
        ({"vectors": {**PLAIN, "size": 0}}, "size"),
        ({"vectors": {"a": {**PLAIN, "size": 1.5}}}, "vector `a`"),
        ({"vectors": {**PLAIN, "distance": "cosine"}}, "Cosine"),
        ({"vectors": PLAIN, "sharding_method": "custom"}, "not supported"),
        ({"vectors": PLAIN, "init_from": {"collection": "life"}}, "init_from"),
        (
            b'{"vectors":{"xy":{"size":1,"distance":"Dot"},"xy":{"size":2,"distance":"Dot"}}}',
            "xy",
        ),
    ],
)
def test_a_bad_description_creates_nothing(akin, body, words):
    assert words in akin.refused(400, "PUT", "/collections/bad", body)
    assert akin.get("/collections/bad/exists") == {"exists": False}


def test_a_name_cannot_leave_the_data_folder(akin):
    akin.refused(400, "PUT", "/collections/..%2Fx", {"vectors": PLAIN})
    assert not list(akin.data.parent.glob("x*"))


def test_payload_indexes_are_listed_and_survive_a_restart(start_akin):
    akin, path = start_akin(), "/collections/indexed"
    akin.put(path, {"vectors": PLAIN})
    payloads = [{"a": {"b": "x"}, "t": "Some text"}, {"a": {"b": ["y", "z"]}}, {"a": {"b": None}}]
    batch = {"ids": [1, 2, 3], "vectors": [[1, 0]] * 3, "payloads": payloads}
    akin.put(f"{path}/points", {"batch": batch})
    text = {"type": "text", "tokenizer": "word"}
    for key, schema in {"a.b": "keyword", "t": text, "gone": "geo"}.items():
        reply = akin.put(f"{path}/index", {"field_name": key, "field_schema": schema})
        assert reply["status"] == "completed"
    akin.delete(f"{path}/index/gone")
    for key, schema in [("k", "colour"), ("k", {**text, "tokenizer": "comma"}), ("k.", "bool")]:
        akin.refused(400, "PUT", f"{path}/index", {"field_name": key, "field_schema": schema})
    akin.restart()
    assert akin.get(path)["payload_schema"] == {
        "a.b": {"data_type": "keyword", "points": 2},
        "t": {"data_type": "text", "params": text, "points": 1},
    }
