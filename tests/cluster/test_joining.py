"""What a node accepts when it starts: servers, credentials, its folder, and older data."""

import json
import shutil
import socket
import subprocess
import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.cluster.hosts import ISOLATED, can_isolate
from tests.faults.test_stored_formats import SAMPLES, assert_answers, unpack
from tests.support.cluster import Cluster
from tests.support.daemon import ROOT, Daemon
from tests.support.nats import Nats
from tests.support.wire import eventually

SHAPE = {"vectors": {"size": 2, "distance": "Dot"}}


def refusal(node):
    with pytest.raises(RuntimeError, match="did not start"), node:
        pass
    assert node.process.returncode in (1, 2)
    return node.log()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--shards", 2], "cluster"),
        (["--cluster", "nats://127.0.0.1:x"], "expected nats://HOST:PORT"),
        (["--cluster", "127.0.0.1:1", "--shards", 2, "--shard", 2], "shard"),
        (["--cluster", "127.0.0.1:1", "--cluster-name", "a.>"], "letters, digits"),
        (["--cluster", "127.0.0.1:1", "--node", "a/b"], "node"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, flags, words):
    assert words in refusal(Daemon(tmp_path, ["--node", "a", *flags]))


@pytest.mark.skipif(not can_isolate(), reason="network namespaces are not allowed here")
@pytest.mark.parametrize("url", ["nats://user:secret@10.0.0.1", "tls://10.0.0.1"])
def test_beyond_loopback_it_needs_tls_and_credentials(tmp_path, url):
    flags = ["--cluster", url, "--node", "a", "--listen", "0.0.0.0:0", "--allow-no-key"]
    log = refusal(Daemon(tmp_path, flags, launcher=ISOLATED))
    assert "allow-plain-cluster" in log
    assert "secret" not in log


@pytest.mark.parametrize(
    ("info", "words"),
    [
        ({"version": "2.10.27"}, "version 2.10.27, and servers before 2.15 can lose writes"),
        ({"jetstream": False}, "does not have JetStream"),
        ({"max_payload": 65536}, "max_payload is 65536"),
    ],
)
def test_an_unfit_server_is_refused(tmp_path, info, words):
    """Only its greeting is played, since that is as far as a node goes."""
    fit = {"version": "2.15.0", "jetstream": True, "max_payload": 1 << 20}
    with socket.create_server(("127.0.0.1", 0)) as server:

        def greet():
            with server.accept()[0] as connection:
                connection.sendall(f"INFO {json.dumps(fit | info)}\r\n".encode())

        threading.Thread(target=greet, daemon=True).start()
        url = f"nats://127.0.0.1:{server.getsockname()[1]}"
        assert words in refusal(Daemon(tmp_path, ["--cluster", url, "--node", "a"]))


def test_late_pulses_of_its_last_run_do_not_keep_a_node_out(start_cluster, nats):
    """A partition that heals delivers them."""
    cluster = start_cluster(copies=1)
    node, subject = cluster.nodes[0], f"{cluster.name}.pulse"
    pulse = nats.overhear(subject)
    node.kill()
    with ThreadPoolExecutor() as pool:
        starting = pool.submit(node.start)
        while not starting.done():
            nats.publish(subject, pulse)
        starting.result()
    cluster.wait_until_ready()
    cluster.put("/collections/c", SHAPE)


def test_a_node_is_refused_where_it_does_not_belong(start_cluster, nats, tmp_path):
    cluster, other = start_cluster(shards=2, copies=1), start_cluster(copies=1)
    cluster.put("/collections/c", SHAPE)
    assert "the cluster has 2, but" in refusal(cluster.make_node("new", 0, "--shards", 3))
    twin = cluster.make_node("twin", 0, "--node", "n0")
    assert "another node named n0 is running" in refusal(twin)

    node = cluster.nodes[1]
    node.stop()
    for flags, words in [
        (["--shard", 0], "holds shard 1 of 2, but this node was given shard 0 of 2"),
        (["--shards", 4], "holds shard 1 of 2, but this node was given shard 1 of 4"),
        (["--cluster-name", other.name], "belongs to another cluster"),
        (["--cluster-name", "absent"], "whose log is not on these NATS servers"),
    ]:
        assert words in refusal(cluster.make_node("n1", 1, *flags))
    assert "belongs to a node of a cluster" in refusal(Daemon(node.data.parent))

    nats.request("$JS.API.STREAM.CREATE.theirs", b'{"name": "theirs"}')
    assert "akin did not make" in refusal(cluster.make_node("new", 0, "--cluster-name", "theirs"))
    cluster.start()
    assert node.get("/collections/c/exists")["exists"]


def make_secrets(folder, names):
    subprocess.run([ROOT / "deploy/cluster/make-secrets.sh", folder, names], check=True)
    return folder


def secured(folder, secrets, **tls):
    user = {"user": "akin", "password": (secrets / "password").read_text().strip()}
    tls |= {"cert_file": str(secrets / "cert.pem"), "key_file": str(secrets / "key.pem")}
    accounts = {"akin": {"jetstream": "enabled", "users": [user]}}
    return Nats(folder, ["127.0.0.1"], config={"tls": tls, "accounts": accounts})


def credentials(secrets):
    password = ["--cluster-user", "akin", "--cluster-password-file", secrets / "password"]
    return [*password, "--cluster-ca", secrets / "ca.pem"]


def test_tls_and_a_password(nats_program, tmp_path):
    own = make_secrets(tmp_path / "own", "IP:127.0.0.1")
    other = make_secrets(tmp_path / "other", "IP:127.0.0.1")
    with secured(tmp_path, own) as nats, Cluster(tmp_path, nats, 2, 1, credentials(own)) as cluster:
        cluster.put("/collections/c", SHAPE)
        cluster.put("/collections/c/points", {"batch": {"ids": [1, 2], "vectors": [[1, 0]] * 2}})
        assert len(cluster.post("/collections/c/points/query", {"query": [1, 1]})["points"]) == 2
        assert "cannot survive the loss of a server" in cluster.log()

        stranger = cluster.make_node("new", 0, "--cluster-password-file", other / "password")
        assert "authorization" in refusal(stranger).lower()
        assert "SSL" in refusal(cluster.make_node("new", 0, "--cluster-ca", other / "ca.pem"))
        shown = cluster.log() + json.dumps(cluster.get("/cluster"))
        assert (own / "password").read_text().strip() not in shown


@pytest.mark.parametrize("host", ["127.0.0.1", "localhost"])
def test_a_certificate_for_another_host_is_refused(nats_program, tmp_path, host):
    secrets = make_secrets(tmp_path / "secrets", "DNS:nats-1,IP:127.0.0.2")
    with secured(tmp_path, secrets) as nats:
        flags = ["--cluster", nats.urls.replace("127.0.0.1", host), "--node", "a"]
        assert "SSL" in refusal(Daemon(tmp_path, [*flags, *credentials(secrets)]))


def test_without_its_own_authority_a_node_trusts_the_systems(nats_program, tmp_path):
    secrets = make_secrets(tmp_path / "secrets", "IP:127.0.0.1")
    with secured(tmp_path, secrets) as nats:
        flags = ["--cluster", nats.urls, "--node", "a", *credentials(secrets)[:-2]]
        assert "SSL" in refusal(Daemon(tmp_path, flags))
        with Daemon(tmp_path, flags, {"SSL_CERT_FILE": str(secrets / "ca.pem")}) as node:
            eventually(lambda: node.send("GET", "/readyz").ok)


def test_a_server_can_ask_for_a_certificate(nats_program, tmp_path):
    secrets = make_secrets(tmp_path / "secrets", "IP:127.0.0.1")
    shown = ["--cluster-cert", secrets / "cert.pem", "--cluster-key", secrets / "key.pem"]
    with (
        secured(tmp_path, secrets, verify=True, ca_file=str(secrets / "ca.pem")) as nats,
        Cluster(tmp_path, nats, 1, 1, [*credentials(secrets), *shown]) as cluster,
    ):
        assert cluster.put("/collections/c", SHAPE)


@pytest.mark.parametrize("sample", SAMPLES, ids=lambda sample: sample.name)
def test_a_stored_folder_and_its_snapshots_come_into_a_cluster(sample, nats, tmp_path):
    folder = unpack(sample, tmp_path / "sample")
    cluster = Cluster(tmp_path, nats, shards=2, copies=1)
    shutil.copytree(folder / "data", cluster.nodes[0].data)
    snapshots = {f"/collections/{file.stem}": file for file in folder.glob("*.snapshot")}
    for file in folder.glob("data/snapshots/*/*/*.snapshot"):
        snapshots[f"/{file.parts[-3]}/{file.parts[-2]}"] = file
    with cluster:
        assert "it can be deleted" in cluster.log()
        assert_answers(cluster, folder)
        for path, file in snapshots.items():
            assert cluster.delete(path) is True
            cluster.post(f"{path}/snapshots/upload", file.read_bytes())
        cluster.restart()
        assert "is now in the cluster" not in cluster.log()
        assert_answers(cluster, folder)


def test_a_folder_never_overwrites_what_the_cluster_has(start_cluster):
    cluster = start_cluster(copies=1)
    cluster.put("/collections/taken", SHAPE)
    node = cluster.make_node("late", 0)
    with Daemon(node.data.parent) as single:
        for name in ["taken", "own"]:
            single.put(f"/collections/{name}", SHAPE)
            single.put(f"/collections/{name}/points", {"points": [{"id": 1, "vector": [1, 2]}]})
    with node:
        assert "collections/taken was not brought into the cluster" in node.log()
        counts = [cluster.get(f"/collections/{name}")["points_count"] for name in ["taken", "own"]]
        assert counts == [0, 1]
        assert (node.data / "standalone/collections/taken.akin").exists()


def test_a_snapshot_holds_every_shard_and_any_node_serves_it(start_cluster, start_akin):
    cluster, single = start_cluster(shards=2, copies=1), start_akin()
    taker, other = cluster.nodes
    path = cluster.load("c", np.float32(np.arange(400).reshape(200, 2) % 7), "Dot")
    name = taker.post(f"{path}/snapshots")["name"]
    assert [listed["name"] for listed in other.get(f"{path}/snapshots")] == [name]
    single.post(f"{path}/snapshots/upload", other.send("GET", f"{path}/snapshots/{name}").content)
    query = {"query": [1, 1], "limit": 200, "with_vector": True}
    assert single.post(f"{path}/points/query", query) == cluster.post(f"{path}/points/query", query)
    other.delete(f"{path}/snapshots/{name}")
    assert taker.get(f"{path}/snapshots") == []
