"""One thing goes wrong at a time. test_history.py mixes them."""

import contextlib
import json
import shutil
import signal
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
import requests

from akin import AkinError, Client
from tests.cluster.clients import DecoderClient
from tests.faults.injector import DISK, MEMORY, MOST_STEPS, NEVER, Failure, FaultyDaemon
from tests.support.cluster import Cluster
from tests.support.nats import Nats
from tests.support.wire import eventually

ROWS = np.float32(np.random.default_rng(0).integers(0, 5, (300, 8)))
C = "/collections/c"
EVERYTHING = {"query": [1] * 8, "limit": 10**5, "with_vector": True, "with_payload": True}
PUT = ("PUT", f"{C}/points", {"points": [{"id": 999, "vector": [9] * 8}]})
QUERY = ("POST", f"{C}/points/query", EVERYTHING)


def contents(node, **params):
    return node.call(*QUERY, params=params)["points"]


def states(node):
    return {peer["name"]: peer["state"] for peer in node.get("/cluster")["nodes"]}


def metrics(node):
    lines = node.send("GET", "/metrics").text.splitlines()
    return dict(line.rsplit(" ", 1) for line in lines if line.startswith("akin_cluster"))


def test_without_a_quorum_only_stale_reads_answer(nats_program, tmp_path):
    with Nats(tmp_path) as nats, Cluster(tmp_path, nats, shards=2, copies=1) as cluster:
        cluster.load("c", ROWS, "Dot")
        before = contents(cluster)
        for server in nats.servers[1:]:
            server.kill()
        for node in cluster.nodes:
            eventually(lambda node=node: not node.get("/cluster")["quorum"])
            assert "there is no quorum" in node.refused(503, *QUERY)
            assert "may or may not" not in node.refused(503, *PUT)
            assert contents(node, stale="true") == before
            with Client(node.url) as client, pytest.raises(AkinError, match="no quorum"):
                client.collection("c").count()
            with Client(node.url, stale=True) as client:
                assert client.collection("c").count() == len(ROWS)
            assert "there is no quorum" in node.get("/health")["problems"][0]
            assert metrics(node)["akin_cluster_quorum"] == "0"

        nats.servers[0].kill()
        node.restart()
        assert "cannot reach any NATS server" in node.refused(503, *QUERY)
        assert node.send("GET", "/readyz").status_code == 503
        assert node.post(f"{C}/points/count?stale=true", {})["count"] == len(ROWS)

        for server in nats.servers:
            server.start()
        cluster.wait_until_ready()
        assert contents(cluster) == before
        assert node.get("/health")["status"] == "ok"


def test_a_missing_shard_is_named_and_never_left_out(start_cluster):
    cluster = start_cluster(shards=2, copies=1)
    cluster.load("c", ROWS, "Dot")
    before = contents(cluster)
    node, lost = cluster.nodes
    lost.kill()
    assert "shard 1 of 2 is missing" in node.refused(503, *QUERY)
    assert "shard 1 of 2 is missing" in node.refused(503, *QUERY, params={"stale": "true"})
    assert "shard 1 of 2 is missing" in node.refused(503, *PUT)
    assert node.post(f"{C}/points/count", {})["count"] == len(ROWS)
    assert states(node) == {"n0": "ready", "n1": "down"}
    assert "node n1, of shard 1, is down" in node.get("/health")["problems"]
    assert metrics(node)['akin_cluster_shard_copies{shard="1"}'] == "0"
    eventually(lambda: int(metrics(node)['akin_cluster_node_lag{node="n1",shard="1"}']) > 0)
    cluster.start()
    assert contents(node) == before


@pytest.mark.concurrent
def test_a_node_catches_up_from_the_log_and_an_empty_one_from_a_replica(start_cluster):
    cluster = start_cluster(shards=2, copies=2)
    cluster.load("c", ROWS, "Dot")
    node = cluster.nodes[3]
    node.stop()
    cluster.post(f"{C}/points/import", ROWS)
    cluster.post(f"{C}/points/delete", {"points": list(range(0, 600, 7))})
    alias = {"create_alias": {"alias_name": "live", "collection_name": "c"}}
    cluster.post("/collections/aliases", {"actions": [alias]})
    expected = contents(cluster)
    cluster.start()
    assert contents(node) == expected
    assert "copying" not in node.log()

    cluster.wait_until_trimmed()
    node.kill()
    shutil.rmtree(node.data)
    cluster.start()
    assert "from node n1" in node.log()
    cluster.nodes[1].stop()
    assert contents(node) == contents(cluster.nodes[0]) == expected
    assert node.get("/collections/live")["points_count"] == len(expected)


def test_a_full_log_refuses_writes_until_the_lost_node_is_forgotten(start_cluster):
    cluster = start_cluster("--cluster-log-size", "1M")
    cluster.load("c", ROWS, "Dot")
    node, lost = cluster.nodes
    assert "is running" in node.refused(409, "DELETE", "/cluster/nodes/n1")
    lost.stop()
    node.post(f"{C}/points/payload", {"points": [1], "payload": {"x": "x" * (2 << 20)}})
    eventually(lambda: "log is full" in str(node.get("/health")["problems"]))
    assert "cluster-log-size" in node.refused(507, *PUT)
    assert len(contents(node)) == len(ROWS)

    assert node.delete("/cluster/nodes/n1") is True
    assert states(node) == {"n0": "ready"}
    cluster.wait_until_trimmed()
    node.call(*PUT)
    cluster.start()
    assert "trimmed past" in lost.log()
    assert contents(lost) == contents(node)


def test_the_log_does_not_wait_for_a_silent_third_copy(start_cluster):
    cluster = start_cluster("--cluster-absence-seconds", 1, copies=3)
    cluster.load("c", ROWS, "Dot")
    sleeper = cluster.nodes[2]
    sleeper.process.send_signal(signal.SIGSTOP)
    cluster.nodes[0].call(*PUT)
    cluster.wait_until_trimmed()
    sleeper.process.send_signal(signal.SIGCONT)
    cluster.wait_until_ready()
    assert len(eventually(lambda: sleeper.send(*QUERY).json().get("result"))["points"]) == 301


def test_a_damaged_node_mends_itself_from_a_replica(start_cluster):
    cluster = start_cluster()
    cluster.load("c", ROWS, "Dot")
    healthy, node = cluster.nodes
    cluster.wait_until_trimmed()
    node.stop()
    (node.data / "collections/c.akin").write_bytes(b"x" * 8192)
    cluster.start()
    assert "damaged" in node.refused(500, *QUERY)
    healthy.call(*PUT)
    eventually(lambda: "from node n0" in node.log())
    cluster.wait_until_ready()
    assert contents(node) == contents(healthy)


@pytest.mark.concurrent
def test_racing_writers_and_imports_all_count(start_cluster):
    cluster = start_cluster(shards=2, copies=1)
    cluster.load("c", ROWS[:1], "Dot")

    def work(number):
        node = cluster.nodes[number % 2]
        for step in range(5):
            node.post(f"{C}/points/import", ROWS[:10])
            node.post(f"{C}/points/payload", {"points": [0], "payload": {f"{number}/{step}": 1}})

    with ThreadPoolExecutor(4) as pool:
        list(pool.map(work, range(4)))
    assert len(contents(cluster)) == 1 + 4 * 5 * 10
    assert len(cluster.get(f"{C}/points/0")["payload"]) == 4 * 5


@pytest.mark.parametrize("is_writer_lost", [False, True])
def test_an_import_is_whole_or_absent_when_a_node_dies_in_it(start_cluster, is_writer_lost):
    cluster = start_cluster()
    cluster.load("c", ROWS, "Dot")
    writer, other = cluster.nodes
    point = {"vector": [1] * 8, "payload": {"x": "x" * 100_000}}
    lines = b"".join(json.dumps({"id": 1000 + n, **point}).encode() + b"\n" for n in range(600))
    with ThreadPoolExecutor() as pool:
        ndjson = {"Content-Type": "application/x-ndjson"}
        importing = pool.submit(writer.post, f"{C}/points/import", lines, headers=ndjson)
        eventually(lambda: other.get("/cluster")["log"]["bytes"] > 5 << 20 or importing.done())
        (writer if is_writer_lost else other).kill()
        is_acknowledged = importing.exception() is None
    assert is_acknowledged or is_writer_lost
    cluster.start()
    counts = {node.get(C)["points_count"] for node in cluster.nodes}
    assert counts == {900} or (counts == {300} and not is_acknowledged)
    cluster.wait_until_trimmed()


def add_faulty_node(cluster, folder):
    node = FaultyDaemon(folder / "faulty", cluster.make_node("faulty", 0).flags)
    cluster.nodes.append(node)
    cluster.start()
    return node


def test_a_write_in_doubt_is_no_refusal(start_cluster, tmp_path):
    """The log takes the write, but the node that sent it cannot apply it."""
    cluster = start_cluster(copies=1)
    node = add_faulty_node(cluster, tmp_path)
    cluster.load("c", ROWS, "Dot")
    contents(node)
    with (
        node.failing(DISK, 1, Failure.FROM_THEN_ON),
        Client(node.url) as client,
        pytest.raises(requests.HTTPError, match="stalled.*may or may not take effect$") as raised,
    ):
        client.request(*PUT)
    assert raised.value.response.status_code == 503
    cluster.wait_until_ready()
    assert len(contents(node)) == len(contents(cluster.nodes[0])) == len(ROWS) + 1


def change_everything(node, n):
    """Each kind of entry, with results that depend on n."""
    node.put(f"/collections/c{n}", {"vectors": {"size": 8, "distance": "Dot"}})
    node.post(f"/collections/c{n}/points/import", ROWS[n % 100 :][:20])
    node.put(f"/collections/c{n}/vectors/more", {"dense": {"size": 1, "distance": "Dot"}})
    node.post(f"/collections/c{n}/points/payload", {"points": [1], "payload": {"n": n}})
    alias = {"create_alias": {"alias_name": "c", "collection_name": f"c{n}"}}
    node.post("/collections/aliases", {"actions": [alias]})
    node.delete(f"/collections/c{n - 1}")
    node.delete(DecoderClient.PATH)
    DecoderClient.create(node)
    node.post(f"{DecoderClient.PATH}/append", DecoderClient.recording())


def describe(node):
    samples = node.get(DecoderClient.PATH)["n_position_samples"]
    return node.get("/collections"), node.get(C)["config"], contents(node), samples


@pytest.mark.parametrize(
    ("kinds", "failure"),
    [
        (DISK, Failure.DIE),
        (DISK, Failure.ONCE),
        (DISK, Failure.FROM_THEN_ON),
        (MEMORY, Failure.ONCE),
    ],
    ids=["killed", "disk error", "disk full", "out of memory"],
)
def test_a_node_that_fails_at_any_step_skips_nothing(start_cluster, tmp_path, kinds, failure):
    cluster = start_cluster(copies=1)
    healthy = cluster.nodes[0]
    node = add_faulty_node(cluster, tmp_path)
    change_everything(healthy, 0)
    describe(node)

    def run(n, nth):
        with node.failing(kinds, nth, failure):
            change_everything(healthy, n)
            with contextlib.suppress(requests.ConnectionError):
                node.send("GET", "/collections")
        if failure == Failure.DIE and node.struck():
            node.kill()
            node.start()

    run(1, NEVER)
    count = NEVER - node.calls_left()
    rounds = max(2, MOST_STEPS // (30 if failure == Failure.FROM_THEN_ON else 10))
    for n, nth in enumerate(range(1, count, count // rounds + 1), 2):
        run(n, nth)
        eventually(lambda: node.send("GET", "/collections").ok)
        assert describe(node) == describe(healthy), nth
    cluster.wait_until_trimmed()
