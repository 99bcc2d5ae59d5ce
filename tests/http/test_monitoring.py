"""/health, /stats and /metrics, and Prometheus reading them."""

import json
import re
import shutil
import socket
import subprocess

import numpy as np
import pytest
import requests

from tests.support.wire import eventually

ROWS = np.random.default_rng(3).normal(size=(500, 16)).astype(np.float32)
needs_prometheus = pytest.mark.skipif(not shutil.which("promtool"), reason="no Prometheus")


@pytest.fixture(scope="module")
def used(akin):
    akin.load("watched", ROWS, "Cosine")
    akin.post("/collections/watched/points/query/matrix", ROWS[:7])
    electrode = {"mark_std": 24, "marks": [[80, 95]], "positions": [[2]]}
    track = {"position_bin_centers": [[1], [3]], "position_std": 6, "position": [[1], [2]]}
    akin.put("/decoders/rat", {**track, "electrodes": [electrode]})
    akin.refused(404, "GET", "/collections/absent")
    return akin


def samples(akin):
    lines = akin.send("GET", "/metrics").text.splitlines()
    pairs = [line.rsplit(" ", 1) for line in lines if not line.startswith("#")]
    return {name: float(value) for name, value in pairs}


def test_health_says_why_the_gpu_is_not_in_use(akin):
    health = akin.get("/health")
    assert (health["status"], health["backend"], health["device"]) == ("ok", "cpu", None)
    assert health["reason"]


def test_a_computed_reply_names_its_back_end_and_is_counted(used):
    before = used.get("/stats")
    reply = used.send("POST", "/collections/watched/points/query", {"query": ROWS[0]})
    assert reply.headers["Akin-Backend"] == "cpu"
    assert re.fullmatch(r"engine;dur=[\d.]+", reply.headers["Server-Timing"])
    after = used.get("/stats")
    assert after["cpu_searches"] == before["cpu_searches"] + 1 >= 8
    assert after["gpu_searches"] == after["cpu_fallbacks"] == after["avg_gpu_ms"] == 0
    assert after["avg_cpu_ms"] > 0
    busy = [sides["cpu"] for sides in after["operations"].values() if sides["cpu"]["count"]]
    assert busy
    assert all(0 < op["p50_ms"] <= op["p99_ms"] and op["batch_size"] >= 1 for op in busy)
    assert after["collections"]["watched"]["points"] == len(ROWS)
    assert after["collections"]["watched"]["host_bytes"] >= ROWS.nbytes
    assert "Akin-Backend" not in used.send("GET", "/collections").headers


def test_metrics_agree_with_stats(used):
    stats, metrics = used.get("/stats"), samples(used)
    queries = [v for k, v in metrics.items() if k.startswith("akin_operation_batch_size_sum")]
    assert sum(queries) == stats["cpu_searches"]
    assert metrics['akin_collection_points{collection="watched"}'] == len(ROWS)
    held = stats["decoders"]["rat"]["host_bytes"]
    assert metrics['akin_decoder_host_bytes{decoder="rat"}'] == held > 0
    assert metrics['akin_replies_total{code="404"}'] == stats["replies"]["404"] == 1


@pytest.mark.heavy
@needs_prometheus
def test_promtool_accepts_the_metrics_whatever_the_names(used):
    for name in ["a%22b", "a%5Cb", "a%0Ab", "%C3%A9t%C3%A9 {x}"]:
        used.send("PUT", f"/collections/{name}", {"vectors": {"size": 2, "distance": "Dot"}})
    text = used.send("GET", "/metrics").content
    checked = subprocess.run(["promtool", "check", "metrics"], input=text, capture_output=True)
    assert checked.returncode == 0, checked.stderr


@pytest.mark.heavy
@needs_prometheus
def test_prometheus_scrapes_with_the_read_only_key(start_akin, tmp_path):
    akin = start_akin("--backend", "cpu", "--read-only-key", "watcher")
    job = {
        "job_name": "akin",
        "scrape_interval": "200ms",
        "authorization": {"credentials": "watcher"},
        "static_configs": [{"targets": [akin.url.removeprefix("http://")]}],
    }
    (tmp_path / "prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    with socket.create_server(("127.0.0.1", 0)) as spare:
        address = f"127.0.0.1:{spare.getsockname()[1]}"
    command = ["prometheus", "--config.file=prometheus.yml", "--storage.tsdb.path=series"]
    median = 'histogram_quantile(0.5, akin_request_seconds_bucket{route="/metrics"}) > 0'

    def has_median():
        try:
            reply = requests.get(f"http://{address}/api/v1/query", {"query": median}, timeout=60)
        except requests.ConnectionError:
            return False
        return reply.ok and reply.json()["data"]["result"]

    with subprocess.Popen([*command, f"--web.listen-address={address}"], cwd=tmp_path) as scraper:
        try:
            eventually(has_median)
        finally:
            scraper.kill()


def test_copies_that_one_machine_cannot_keep_are_warned_of(akin):
    akin.put(
        "/collections/lone", {"vectors": {"size": 2, "distance": "Dot"}, "replication_factor": 3}
    )
    assert "lone: replication_factor is 3, but this machine keeps the only copy" in akin.log()
