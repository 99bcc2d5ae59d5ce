"""The log itself: as earlier versions wrote it, and with what does not belong in it."""

import base64
import ctypes
import json
import os
import random
import shutil

import pytest

from tests.cluster.test_outages import PUT, QUERY, ROWS, C, change_everything, contents, states
from tests.faults.injector import MOST_STEPS
from tests.faults.test_each_step import hybrid_point
from tests.faults.test_stored_formats import DATA, assert_answers, unpack
from tests.support.cluster import Cluster
from tests.support.daemon import Daemon
from tests.support.nats import Nats
from tests.support.wire import eventually


@pytest.mark.parametrize("sample", sorted(DATA.glob("cluster-*")), ids=lambda sample: sample.name)
def test_a_stored_cluster_opens_from_its_folders_and_from_its_log(nats_program, sample, tmp_path):
    folder = unpack(sample, tmp_path / "sample")
    with Nats(folder, ["127.0.0.1"]) as nats:
        for first in (2, 0):
            cluster = Cluster(folder, nats, 2, 2, name="sample")
            cluster.nodes = cluster.nodes[first : first + 2]
            assert cluster.nodes[0].data.exists() == (first == 0)
            with cluster:
                assert_answers(cluster, folder)
                assert "copying" not in cluster.log()


def read_log(cluster, first=1):
    cluster.get("/aliases")
    last = max(node.get("/cluster")["log"]["last"] for node in cluster.running())
    get = f"$JS.API.STREAM.MSG.GET.{cluster.name}"
    asked = (json.dumps({"seq": n}).encode() for n in range(first, last + 1))
    return [base64.b64decode(cluster.nats.request(get, ask)["message"]["data"]) for ask in asked]


def test_stray_and_repeated_messages_change_nothing(start_cluster, nats):
    cluster = start_cluster(shards=2, copies=2)
    cluster.nodes[3].stop()
    cluster.load("c", ROWS, "Dot")
    cluster.call(*PUT)
    logged = read_log(cluster)
    cluster.post(f"{C}/points/delete", {"points": [999]})
    expected = contents(cluster)

    flipped = [message[:-9] + bytes([message[-9] ^ 1]) + message[-8:] for message in logged]
    for message in [b"", b"x", bytes(range(256)), *logged, *flipped]:
        nats.request(f"{cluster.name}.log", message)
        nats.publish(f"{cluster.name}.pulse", message)
        nats.publish(f"{cluster.name}.stored", message)
    cluster.start()
    for node in cluster.nodes:
        assert contents(node) == expected
        assert "of the log is passed over" in node.log()


def test_when_the_log_is_lost_the_nodes_stall_and_give_a_snapshot(nats_program, tmp_path):
    with Nats(tmp_path, ["127.0.0.1"]) as nats, Cluster(tmp_path, nats, 2, 1) as cluster:
        cluster.load("c", ROWS, "Dot")
        expected = contents(cluster)
        nats.servers[0].kill()
        shutil.rmtree(nats.servers[0].folder / "jetstream")
        node = cluster.nodes[1]
        node.restart()
        nats.servers[0].start()
        eventually(lambda: states(node) == {"n0": "stalled", "n1": "stalled"})
        assert "whose log is not on these NATS servers" in node.refused(503, *QUERY)
        name = node.post(f"{C}/snapshots?stale=true")["name"]
        snapshot = node.send("GET", f"{C}/snapshots/{name}?stale=true").content
    with Daemon(tmp_path / "single") as single:
        single.post(f"{C}/snapshots/upload", snapshot)
        assert contents(single) == expected


def mutated(message, chance):
    """It keeps the envelope and a good checksum, so that the entry inside is read."""
    changed = bytearray(message)
    at = chance.randrange(64, len(changed) - 8)
    word = chance.choice([0, 1, 2, 255, 2**31, 2**32 - 1, 2**64 - 1]).to_bytes(8, "little")
    if chance.random() < 0.5:
        changed[at] ^= 1 << chance.randrange(8)
    else:
        changed[at - at % 8 : at - at % 8 + 8] = word
    checksum = ctypes.CDLL("libxxhash.so.0").XXH3_64bits
    checksum.restype, checksum.argtypes = ctypes.c_uint64, [ctypes.c_char_p, ctypes.c_size_t]
    return checksum(bytes(changed[8:]), len(changed) - 8).to_bytes(8, "little") + changed[8:]


def test_no_entry_with_a_good_checksum_crashes_a_node(nats_program, tmp_path):
    """Each round plays the same log with one entry changed. A node may refuse it, or stall."""
    chance = random.Random(os.environ.get("AKIN_MODEL_SEED", 1))
    plain = {"size": 4, "distance": "Euclid"}
    vectors = {"": plain, "many": plain | {"multivector_config": {"comparator": "max_sim"}}}
    with Nats(tmp_path, ["127.0.0.1"]) as nats:
        with Cluster(tmp_path, nats, 2, 2) as cluster:
            for node in cluster.nodes[2:]:
                node.stop()
            cluster.put("/collections/h", {"vectors": vectors, "sparse_vectors": {"words": {}}})
            cluster.put("/collections/h/points", {"points": [*map(hybrid_point, range(4))]})
            cluster.put("/collections/h/vector-index?wait=true", {"type": "ivf_flat"})
            change_everything(cluster, 1)
            logged = read_log(cluster)
        config = nats.request(f"$JS.API.STREAM.INFO.{cluster.name}")["config"]
        changes = [i for i, message in enumerate(logged) if message[64] > 3]
        cluster.nodes = cluster.nodes[:2]
        for _ in range(MOST_STEPS // 10 + 1):
            nats.request(f"$JS.API.STREAM.DELETE.{cluster.name}")
            nats.request(f"$JS.API.STREAM.CREATE.{cluster.name}", json.dumps(config).encode())
            chosen = chance.choice(changes)
            for i, message in enumerate(logged):
                nats.request(
                    f"{cluster.name}.log", mutated(message, chance) if i == chosen else message
                )
            try:
                for node in cluster.nodes:
                    shutil.rmtree(node.data)
                    node.start()
                eventually(lambda: "catching_up" not in states(cluster.nodes[0]).values())
                for name, size in [("h", 4), ("c", 8)]:
                    query = {"query": [1] * size, "with_vector": True, "with_payload": True}
                    node.send("POST", f"/collections/{name}/points/query?stale=true", query).json()
                assert "fails its checksum" not in cluster.log()
            finally:
                cluster.stop()
