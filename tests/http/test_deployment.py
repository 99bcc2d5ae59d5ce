"""The installed program, its package, and the files in deploy/."""

import json
import os
import re
import shlex
import shutil
import subprocess

import pytest

from tests.support import daemon
from tests.support.daemon import BUILD, ROOT, Daemon
from tests.support.nats import find_server, free_ports
from tests.support.wire import eventually

pytestmark = pytest.mark.heavy

DEPLOY = ROOT / "deploy"
ALERTS = DEPLOY / "prometheus" / "alerts.yml"
CLUSTER_ALERTS = ALERTS.with_name("cluster-alerts.yml")


def needs(program):
    return pytest.mark.skipif(not shutil.which(program), reason=f"no {program}")


def run(*command, **options):
    ended = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


@pytest.fixture
def start_installed(start_akin, monkeypatch, tmp_path):
    def start(prefix, build, *flags):
        monkeypatch.chdir(tmp_path)
        monkeypatch.setattr(daemon, "BUILD", prefix / "bin")
        akin = start_akin("--config", prefix / "share/akin/akin.conf", *flags)
        is_missing = "no GPU module" in (akin.get("/health")["reason"] or "")
        assert is_missing == (not (build / "akin-gpu.so").exists())
        return akin

    return start


def check_demo(akin):
    lines = re.findall(r"^\s*(curl .*)", akin.log(), re.MULTILINE)
    assert len(lines) >= 3
    for line in lines:
        assert run(*shlex.split(line), "--fail")


def test_the_installed_program_finds_its_module_and_has_a_manual(start_installed, tmp_path):
    run("cmake", "--install", BUILD, "--prefix", tmp_path / "opt")
    start_installed(tmp_path / "opt", BUILD)
    assert ".B \\-\\-max\\-body SIZE" in (tmp_path / "opt/share/man/man1/akin.1").read_text()


def test_the_installed_docs_have_no_broken_links(tmp_path):
    run("cmake", "--install", BUILD, "--prefix", tmp_path)
    links = [
        page.parent / target
        for page in (tmp_path / "share/doc/akin").rglob("*.md")
        for target in re.findall(r"\]\(([^():#]+)[#)]", page.read_text())
    ]
    assert any(link.name == "akin.conf" for link in links)
    assert [link for link in links if not link.exists()] == []


@needs("dpkg-shlibdeps")
def test_the_package_runs_the_demo(start_installed, tmp_path):
    run("cpack", "--config", BUILD / "CPackConfig.cmake", "-B", tmp_path)
    (package,) = tmp_path.glob("akin_*.deb")
    depends = run("dpkg-deb", "--field", package, "Depends")
    for library in ["libgnutls", "libmicrohttpd", "libopenblas0-pthread", "libutf8proc", "zlib1g"]:
        assert library in depends
    run("dpkg-deb", "--extract", package, tmp_path / "root")
    assert (tmp_path / "root/etc/akin/akin.conf").exists()
    check_demo(start_installed(tmp_path / "root/usr", BUILD, "--demo"))


@pytest.mark.skipif("AKIN_TEST_CLONE" not in os.environ, reason="builds anew: set AKIN_TEST_CLONE")
def test_an_install_from_a_clone_outlives_the_clone(start_installed, tmp_path):
    clone, build = tmp_path / "clone", tmp_path / "build"
    run("git", "clone", ROOT.as_uri(), clone)
    run("cmake", "-S", clone, "-B", build, "-DAKIN_TESTS=OFF")
    run("cmake", "--build", build, "--parallel", os.cpu_count())
    run("cmake", "--install", build, "--prefix", tmp_path / "opt")
    shutil.rmtree(clone)
    check_demo(start_installed(tmp_path / "opt", build.rename(tmp_path / "moved"), "--demo"))


def check_metrics_exist(akin, rules):
    declared = re.findall(r"^# TYPE (\w+)", akin.send("GET", "/metrics").text, re.MULTILINE)
    assert set(re.findall(r"akin_\w+", rules.read_text())) <= set(declared)


def test_the_alerts_read_metrics_that_exist(akin):
    check_metrics_exist(akin, ALERTS)


def test_the_local_cluster_serves_the_demo_from_every_node(nats_program, tmp_path):
    port = free_ports(1)[0]
    path = os.pathsep.join([str(BUILD), os.path.dirname(find_server()), os.environ["PATH"]])
    first, last = Daemon(tmp_path), Daemon(tmp_path)
    first.url, last.url = (f"http://127.0.0.1:{port + n}" for n in (0, 3))
    with first.log_path.open("wb") as log:
        command = [DEPLOY / "cluster/local.sh", tmp_path, str(port)]
        script = subprocess.Popen(command, stdout=log, stderr=log, env=os.environ | {"PATH": path})
    try:
        eventually(lambda: "listening on" in first.log())
        assert "could not be made" not in first.log()
        check_demo(first)
        check_metrics_exist(first, CLUSTER_ALERTS)
        eventually(lambda: first.get("/health")["status"] == "ok")
        assert last.get("/collections") == first.get("/collections")
    finally:
        script.terminate()
    assert script.wait() == 0
    started = re.findall(r"is process (\d+)", first.log())
    assert len(started) == 7
    assert not any(os.path.exists(f"/proc/{process}") for process in started)


def test_the_settings_for_nats_are_valid(nats_program, tmp_path):
    run(DEPLOY / "cluster/make-secrets.sh", tmp_path / "secrets")
    settings = (DEPLOY / "cluster/nats.conf").read_text().replace("/etc/nats", str(tmp_path))
    (tmp_path / "nats.conf").write_text(settings)
    run(find_server(), "-t", "-c", tmp_path / "nats.conf", env={"NAME": "nats-1"})


@needs("promtool")
def test_the_alerts_fire_on_trouble_only(tmp_path):
    run("promtool", "check", "config", ALERTS.with_name("prometheus.yml"))
    calm = {
        "akin_queue_limit": "100+0x20",
        "akin_queue_depth": "10+0x20",
        'akin_cpu_fallbacks_total{reason="device_fault"}': "3+0x20",
        'akin_replies_total{code="200"}': "0+100x20",
        'akin_replies_total{code="503"}': "0+1x20",
        'akin_replies_total{code="507"}': "0+0x20",
        "akin_cluster_quorum": "1+0x20",
        'akin_cluster_shard_copies{shard="0"}': "1+0x20",
        'akin_cluster_node_ready{node="a"}': "1+0x20",
        'akin_cluster_node_lag{node="a"}': "9+0x20",
        "akin_cluster_log_bytes": "10+0x20",
        "akin_cluster_log_limit_bytes": "100+0x20",
    }
    troubles = {
        "AkinQueueIsDeep": {"akin_queue_depth": "90+0x20"},
        "AkinFallsBack": {'akin_cpu_fallbacks_total{reason="device_fault"}': "0+1x20"},
        "AkinRefusesWork": {'akin_replies_total{code="503"}': "0+50x20"},
        "AkinErrors": {'akin_replies_total{code="507"}': "0+1x20"},
        "AkinHasNoQuorum": {"akin_cluster_quorum": "0+0x20"},
        "AkinShardIsMissing": {'akin_cluster_shard_copies{shard="0"}': "0+0x20"},
        "AkinNodeIsNotReady": {'akin_cluster_node_ready{node="a"}': "0+0x20"},
        "AkinNodeLags": {'akin_cluster_node_lag{node="a"}': "0+999x20"},
        "AkinLogIsFilling": {"akin_cluster_log_bytes": "60+0x20"},
    }

    def case(series, alerts):
        firing = [{"labels": f'{{alertname="{name}"}}', "value": 1} for name in alerts]
        check = {"expr": "count by (alertname) (ALERTS)", "eval_time": "9m", "exp_samples": firing}
        inputs = [{"series": name, "values": values} for name, values in series.items()]
        return {"interval": "1m", "input_series": inputs, "promql_expr_test": [check]}

    cases = [case(calm, []), *(case(calm | change, [name]) for name, change in troubles.items())]
    rules = [str(ALERTS), str(CLUSTER_ALERTS)]
    (tmp_path / "cases.yml").write_text(json.dumps({"rule_files": rules, "tests": cases}))
    run("promtool", "test", "rules", tmp_path / "cases.yml")


@needs("docker-compose")
@pytest.mark.parametrize(
    ("files", "names"),
    [
        (["compose.yaml"], "akin bench"),
        (["deploy/compose.yaml", "deploy/compose.gpu.yaml"], "akin bench"),
        (["deploy/cluster/compose.yaml"], "a1 a2 b1 b2 nats-1 nats-2 nats-3"),
    ],
)
def test_the_compose_files_publish_on_loopback_and_name_real_targets(files, names, monkeypatch):
    monkeypatch.setenv("AKIN_API_KEY", "a key")
    choices = [word for file in files for word in ("-f", ROOT / file)]
    model = run("docker-compose", *choices, "--profile", "*", "config", "--format", "json")
    services = json.loads(model)["services"]
    assert services.keys() == {"prometheus", *names.split()}
    for service in services.values():
        assert all(port["host_ip"] == "127.0.0.1" for port in service.get("ports", []))
        if "build" in service:
            assert service["build"]["context"] == str(ROOT)
            assert f" AS {service['build']['target']}\n" in (ROOT / "Dockerfile").read_text()
