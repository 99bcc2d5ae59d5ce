"""The command line, the three sources of settings, and the log."""

import json
import os
import re
import subprocess

import pytest

from tests.support.daemon import BUILD, ROOT
from tests.support.wire import eventually


def run(*words, cwd=None, **variables):
    env = {k: v for k, v in os.environ.items() if not k.startswith("AKIN_")} | variables
    command = [BUILD / "akin", *map(str, words)]
    return subprocess.run(command, capture_output=True, text=True, timeout=60, cwd=cwd, env=env)


def memory_limit(akin):
    return akin.get("/stats")["memory"]["host_limit"]


def test_a_flag_beats_a_variable_which_beats_the_file(start_akin, tmp_path):
    config = tmp_path / "akin.conf"
    config.write_text(f"# {'long ' * 99}\n[akin]\nthreads = 1\n  max_memory = 1G ; why\n")
    assert memory_limit(start_akin("--config", config, env={"AKIN_MAX_MEMORY": ""})) == 1 << 30
    env = {"AKIN_CONFIG": str(config), "AKIN_MAX_MEMORY": "1.5GiB"}
    assert memory_limit(start_akin(env=env)) == 3 << 29
    akin = start_akin("--max-memory=700MB", env=env)
    assert memory_limit(akin) == 700 << 20
    assert "1 threads" in akin.log()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["--thread", "2"], "unknown flag --thread"),
        (["--threads"], "--threads: expected a whole number"),
        (["--threads", "-1"], 'got "-1"'),
        (["--threads", "1.5"], 'got "1.5"'),
        (["--threads", "99999"], "at most 1024"),
        (["--gpu-memory", "12X"], "--gpu-memory: expected a size"),
        (["--backend", "tpu"], "auto|cpu|gpu"),
        (["--api-key", ""], "--api-key: expected KEY"),
        (["--api-key", "--demo"], "--api-key: expected KEY"),
        (["--api-key-file", "absent"], "cannot read absent"),
        (["--api-key-file", "/dev/null"], "must hold a key"),
        (["--api-key", "k", "--read-only-key", "k"], "must differ"),
        (["--tls-cert", "cert.pem"], "go together"),
        (["--tls-cert", ROOT / "CMakeLists.txt", "--tls-key", ROOT / "CMakeLists.txt"], "PEM"),
        (["--listen", "6333"], "expected HOST:PORT"),
        (["--listen", "127.0.0.1:65536"], "expected HOST:PORT"),
        (["--listen", "0.0.0.0:0"], "allow-no-key"),
        (["--backend", "gpu", "--gpu-module", "absent.so"], "absent.so"),
    ],
)
def test_a_bad_setting_stops_the_start_and_is_named(tmp_path, flags, words):
    ended = run("serve", "--listen", "127.0.0.1:0", "--backend", "cpu", *flags, cwd=tmp_path)
    assert ended.returncode in (1, 2)
    assert words in ended.stderr


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("threads = 1\nthreds = 2\n", 'line 2: unknown setting "threds"'),
        ("\n\nthreads = many\n", "line 3: threads: expected a whole number"),
        ("threads\n", "line 1: expected NAME = VALUE"),
        (f"data = {'x' * 9000}\n", "line 1: longer than"),
        ("# one\r\n\rthreds = 2\r", "line 3: unknown"),
        ("\0#\0\n", "save it as UTF-8"),
    ],
    ids=["name", "value", "form", "length", "endings", "utf-16"],
)
def test_a_bad_line_of_the_file_is_named(tmp_path, text, words):
    (tmp_path / "akin.conf").write_text(text)
    ended = run("selftest", "--config", "akin.conf", cwd=tmp_path)
    assert ended.returncode == 2
    assert words in ended.stderr


@pytest.mark.parametrize("start", ["", "\ufeff"])
@pytest.mark.parametrize("ending", ["\r", "\r\n"])
def test_a_key_below_a_comment_holds_with_any_line_ending(start_akin, tmp_path, start, ending):
    (tmp_path / "akin.conf").write_bytes(f"{start}# Settings{ending}api-key = k{ending}".encode())
    akin = start_akin("--backend", "cpu", "--config", tmp_path / "akin.conf")
    akin.refused(401, "GET", "/collections")
    akin.get("/collections", headers={"api-key": "k"})
    assert "part of the key" not in akin.log()


@pytest.mark.parametrize("key", ['"sample"', "'sample'", "sample # mine"])
def test_a_key_that_holds_more_than_was_meant_is_warned_of(start_akin, tmp_path, key):
    (tmp_path / "akin.conf").write_text(f"api-key = {key}\n")
    akin = start_akin("--backend", "cpu", "--config", tmp_path / "akin.conf")
    assert re.search("warning +api-key.*part of the key", akin.log())
    assert "sample" not in akin.log()
    akin.get("/collections", headers={"api-key": key})


def test_a_bad_variable_is_named():
    assert "AKIN_THREADS: expected" in run("selftest", AKIN_THREADS="x").stderr


def test_a_port_in_use_is_reported(start_akin, tmp_path):
    address = start_akin("--http-threads", 2).url.removeprefix("http://")
    ended = run("serve", "--listen", address, "--http-threads", 2, cwd=tmp_path)
    assert ended.returncode == 1
    assert "already in use" in ended.stderr


def test_the_sample_file_and_the_manual_show_every_setting_and_its_default():
    described = dict(re.findall(r"^  --([\w-]+).*\n(.*)", run("--help").stdout, re.MULTILINE))
    del described["config"]
    sample = (ROOT / "config/akin.conf").read_text()
    shown = dict(re.findall(r"^# ([\w-]+) = (.*)", sample, re.MULTILINE))
    manual = (ROOT / "docs/operations.md").read_text()
    assert shown.keys() == described.keys()
    for name, purpose in described.items():
        assert f"`{name}`" in manual
        assert "(default" not in purpose or f"(default {shown[name]})" in purpose


def test_version_routes_and_usage():
    assert re.fullmatch(r"akin \d+\.\d+\.\d+\n", run("--version").stdout)
    assert "GET\t/healthz\tpublic\t\n" in run("routes").stdout
    assert run().returncode == run("sevre").returncode == 2


def test_start_up_says_what_it_runs_on_and_what_it_holds(start_akin):
    akin = start_akin("--backend", "cpu", "--instruction-set", "portable")
    akin.put("/collections/kept", {"vectors": {"size": 2, "distance": "Dot"}})
    akin.put("/collections/kept/points", {"points": [{"id": 1, "vector": [1, 2]}]})
    akin.restart()
    for words in ["back end: cpu", "instruction set: portable", "BLAS core", "kept: 1 points"]:
        assert words in akin.log()


def test_json_logs_name_slow_requests_and_keep_text_as_text(start_akin):
    akin = start_akin("--log-format", "json", "--log-level", "debug", "--slow-seconds", 1e-9)
    akin.refused(400, "GET", "/health", params={'a"\n{"level":"error"}': 1})
    eventually(lambda: "slow request: GET /health gave 400" in akin.log())
    lines = [json.loads(line) for line in akin.log().splitlines()]
    assert any('a"\n{"level":"error"}' in line["message"] for line in lines)
    assert "error" not in {line["level"] for line in lines}


def test_memory_high_bounds_the_default_limit(start_akin):
    # A private mount hides the machine's control groups behind one of our own.
    private = ["unshare", "--map-root-user", "--mount", "sh", "-ec"]
    mount = "mount -t tmpfs groups /sys/fs/cgroup"
    if subprocess.run([*private, mount], capture_output=True).returncode != 0:
        pytest.skip("mount namespaces are not allowed here")
    limit = (
        "while IFS=: read -r _ kinds _; do mkdir -p /sys/fs/cgroup/$kinds;"
        " echo 536870912 > /sys/fs/cgroup/$kinds/memory.high; done < /proc/self/cgroup"
    )
    akin = start_akin("--backend", "cpu", launcher=[*private, f'{mount}; {limit}; exec "$@"', "-"])
    assert 256 << 20 < memory_limit(akin) < 512 << 20
