"""Metadata and Qdrant's tuning are checked, kept and shown."""

import pytest

PLAIN = {"size": 2, "distance": "Cosine"}
SCALAR = {"scalar": {"type": "int8", "quantile": 0.9}}


def test_settings_are_merged_and_outlast_a_restart_and_a_snapshot(start_akin):
    akin, path = start_akin(), "/collections/c"
    tuned = PLAIN | {"hnsw_config": {"m": 8}, "quantization_config": SCALAR, "on_disk": True}
    akin.put(
        path,
        {
            "vectors": {"a": tuned, "b": PLAIN},
            "shard_number": 2,
            "hnsw_config": {"m": 32, "not_yet_invented": 1},
            "optimizers_config": {"max_optimization_threads": 2},
            "quantization_config": SCALAR,
            "metadata": {"model": "e5", "gone": 1, "big": 2**63 + 1},
        },
    )
    change = {
        "vectors": {"a": {"hnsw_config": {"ef_construct": 9}, "quantization_config": "Disabled"}},
        "params": {"on_disk_payload": False},
        "hnsw_config": {"ef_construct": 50},
        "optimizers_config": {"indexing_threshold": 0, "max_optimization_threads": "auto"},
        "quantization_config": {"binary": {}},
        "metadata": {"gone": None, "new": {"x": [1]}},
    }
    assert akin.call("PATCH", path, change) is True
    config = akin.get(path)["config"]
    assert config["metadata"] == {"model": "e5", "big": 2**63 + 1, "new": {"x": [1]}}
    assert config["params"] == {
        "vectors": {
            "a": PLAIN | {"hnsw_config": {"m": 8, "ef_construct": 9}, "on_disk": True},
            "b": PLAIN,
        },
        "shard_number": 2,
        "replication_factor": 1,
        "write_consistency_factor": 1,
        "on_disk_payload": False,
    }
    assert (config["hnsw_config"]["m"], config["hnsw_config"]["ef_construct"]) == (32, 50)
    assert config["optimizer_config"]["indexing_threshold"] == 0
    assert config["optimizer_config"]["max_optimization_threads"] is None
    assert config["quantization_config"] == {"binary": {}}
    file = akin.send("GET", f"{path}/snapshots/{akin.post(f'{path}/snapshots')['name']}").content
    akin.post("/collections/copy/snapshots/upload", file)
    akin.restart()
    assert akin.get(path)["config"] == akin.get("/collections/copy")["config"] == config


@pytest.mark.parametrize(
    ("settings", "words"),
    [
        ({"hnsw_config": {"ef_construct": 3}}, "hnsw_config: ef_construct: expected 4 or more"),
        ({"hnsw_config": {"m": -1}}, "hnsw_config: m"),
        ({"hnsw_config": 1}, "hnsw_config"),
        ({"optimizers_config": {"deleted_threshold": 1.5}}, "0 to 1"),
        ({"quantization_config": {}}, "one of (scalar"),
        ({"quantization_config": {"product": {}}}, "compression"),
        ({"strict_mode_config": {"sparse_config": {"a": 1}}}, "sparse_config"),
        ({"replication_factor": 0}, "replication_factor"),
        ({"metadata": [1]}, "metadata"),
        ({"metadata": {"a": float("nan")}}, "metadata"),
    ],
)
def test_a_bad_setting_is_named_and_changes_nothing(akin, settings, words):
    assert words in akin.refused(400, "PUT", "/collections/bad", {"vectors": PLAIN} | settings)
    assert akin.put("/collections/bad", {"vectors": PLAIN})
    before = akin.get("/collections/bad")
    assert words in akin.refused(
        400, "PATCH", "/collections/bad", {"metadata": {"a": 1}} | settings
    )
    assert akin.get("/collections/bad") == before
    akin.delete("/collections/bad")


def test_metadata_is_bounded(akin):
    akin.put("/collections/big", {"vectors": PLAIN, "metadata": {"a": "x" * 600_000}})
    message = akin.refused(413, "PATCH", "/collections/big", {"metadata": {"b": "x" * 600_000}})
    assert "metadata" in message
