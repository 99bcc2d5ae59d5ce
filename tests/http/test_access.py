"""Keys, TLS, origins and host names."""

import shutil
import signal
import ssl
import subprocess
from urllib.parse import urlsplit

import pytest
import requests

from tests.support.daemon import BUILD, Daemon
from tests.support.wire import eventually

KEY, READ_KEY = "full-7Hq2", "reader-9Xc4"
SHAPE = {"vectors": {"size": 2, "distance": "Dot"}}
SITE = "https://app.example"


@pytest.fixture(scope="module")
def locked(tmp_path_factory):
    folder = tmp_path_factory.mktemp("locked")
    (folder / "key").write_text(f"{KEY}\n")
    flags = ["--api-key-file", folder / "key", "--cors-origins", f"https://b.example, {SITE}/"]
    env = {"AKIN_READ_ONLY_KEY": READ_KEY, "AKIN_API_KEY": "outranked", "AKIN_LOG_LEVEL": "debug"}
    with Daemon(folder, ["--backend", "cpu", *flags], env) as daemon:
        yield daemon
    assert KEY not in daemon.log()
    assert READ_KEY not in daemon.log()


def listed_routes(access):
    lines = subprocess.check_output([BUILD / "akin", "routes"], text=True).splitlines()
    rows = [line.split("\t") for line in lines]
    return [(row[0], row[1].replace("{", "").replace("}", "")) for row in rows if row[2] == access]


@pytest.mark.parametrize("wrong", ["", KEY[:-1], KEY + "x", KEY.upper(), KEY * 2, "outranked"])
def test_a_wrong_key_is_refused(locked, wrong):
    locked.refused(401, "GET", "/stats", headers={"api-key": wrong})
    locked.refused(401, "GET", "/stats", headers={"Authorization": f"Bearer {wrong}"})


def test_either_header_carries_the_key(locked):
    assert locked.put("/collections/c", SHAPE, headers={"api-key": KEY})
    assert locked.get("/collections/c", headers={"Authorization": f"bearer {READ_KEY}"})


def test_only_probes_and_static_pages_need_no_key(locked):
    for method, path in listed_routes("read") + listed_routes("write") + [("GET", "/absent")]:
        assert "key is required" in locked.refused(401, method, path)
    public = [path for _, path in listed_routes("public")]
    assert {"/healthz", "/livez", "/readyz"} <= set(public)
    for path in public:
        assert path.startswith(("/healthz", "/livez", "/readyz", "/dashboard", "/openapi.json"))
    assert locked.send("GET", "/readyz").status_code == 200


def test_the_read_only_key_cannot_write(locked):
    for method, path in listed_routes("write"):
        assert "read-only" in locked.refused(403, method, path, headers={"api-key": READ_KEY})
    writing = ("/delete", "/import", "/append", "/upload", "/payload", "/clear", "/points/batch")
    for method, path in listed_routes("read"):
        assert method == "GET" or (method == "POST" and not path.endswith(writing)), path


def test_a_long_upload_without_a_key_sees_its_refusal(locked):
    locked.refused(401, "POST", "/collections/c/points/import", bytes(30 << 20))


@pytest.mark.parametrize("origin", ["https://evil.example", "null", "http://127.0.0.1:1"])
def test_another_site_cannot_drive_the_daemon(akin, origin):
    message = akin.refused(403, "PUT", "/collections/forged", SHAPE, headers={"Origin": origin})
    assert "cors-origins" in message
    assert not akin.get("/collections/forged/exists")["exists"]
    asking = {"Origin": origin, "Access-Control-Request-Method": "PUT"}
    reply = akin.send("OPTIONS", "/collections/forged", headers=asking)
    assert reply.status_code == 403
    assert "Access-Control-Allow-Origin" not in reply.headers


def test_own_pages_and_links_work_but_embedding_does_not(akin):
    akin.get("/stats", headers={"Origin": akin.url})
    akin.get("/stats", headers={"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "document"})
    embedded = {"Sec-Fetch-Site": "cross-site", "Sec-Fetch-Dest": "image"}
    akin.refused(403, "GET", "/stats", headers=embedded)


def test_a_listed_origin_gets_cors_headers_and_still_needs_the_key(locked):
    asking = {"Access-Control-Request-Method": "PUT", "Access-Control-Request-Headers": "api-key"}
    reply = locked.send("OPTIONS", "/collections/c", headers={"Origin": SITE, **asking})
    assert reply.status_code == 200
    assert reply.headers["Access-Control-Allow-Headers"] == "api-key"
    assert "PUT" in reply.headers["Access-Control-Allow-Methods"]
    for key, code in [(KEY, 200), ("wrong", 401)]:
        reply = locked.send("GET", "/stats", headers={"Origin": SITE, "api-key": key})
        assert reply.status_code == code
        assert reply.headers["Access-Control-Allow-Origin"] == SITE
    locked.refused(403, "GET", "/stats", headers={"Origin": f"{SITE}.evil", "api-key": KEY})


def test_host_names_are_checked_only_without_a_key(start_akin, locked):
    akin = start_akin("--backend", "cpu", "--allowed-hosts", "akin,search.example")
    for host in ["localhost:6333", "[::1]:6333", "192.0.2.7", "AKIN:6333", "search.example"]:
        akin.get("/health", headers={"Host": host})
    for host in ["rebound.example", "localhost.evil.example", "127.0.0.1.evil.example", "aki"]:
        headers = {"Host": host, "Origin": f"http://{host}"}
        assert "allowed-hosts" in akin.refused(403, "GET", "/health", headers=headers)
    locked.get("/health", headers={"Host": "rebound.example", "api-key": KEY})


def make_certificate(cert, key):
    making = (
        "openssl req -x509 -newkey ec -pkeyopt ec_paramgen_curve:P-256 -nodes -days 2"
        " -subj /CN=akin -addext subjectAltName=IP:127.0.0.1"
    )
    subprocess.run([*making.split(), "-out", cert, "-keyout", key], check=True, capture_output=True)


def hang_up(akin):
    """Sends SIGHUP, and returns what the daemon logs about it."""
    before = len(akin.log())
    akin.process.send_signal(signal.SIGHUP)
    eventually(lambda: "reload" in akin.log()[before:])
    return akin.log()[before:]


@pytest.mark.concurrent
def test_sighup_reloads_keys_and_keeps_them_when_it_cannot(start_akin, tmp_path):
    config, key = tmp_path / "akin.conf", tmp_path / "key"
    config.write_text(f"api-key-file = {key}\n")
    key.write_text("first\n")
    akin = start_akin("--backend", "cpu", "--config", config, "--http-threads", 2)

    def codes():
        keys = ["first", "second", "reader"]
        return [akin.send("GET", "/stats", headers={"api-key": k}).status_code for k in keys]

    assert codes() == [200, 401, 401]
    key.write_text("second\n")
    config.write_text(f"api-key-file = {key}\nread-only-key = reader\n")
    assert "reloaded" in hang_up(akin)
    assert codes() == [401, 200, 200]
    key.write_text("")
    assert "must hold a key" in hang_up(akin)
    config.write_text("")
    assert "takes a restart" in hang_up(akin)
    assert codes() == [401, 200, 200]


def test_sighup_renews_the_certificate_for_new_connections(start_akin, tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    make_certificate(cert, key)
    old = shutil.copy(cert, tmp_path / "old.pem")
    akin = start_akin("--backend", "cpu", "--tls-cert", cert, "--tls-key", key)
    akin.get("/health", verify=str(old))

    def offered():
        return ssl.get_server_certificate(("127.0.0.1", urlsplit(akin.url).port))

    make_certificate(cert, key)
    renewed = cert.read_text()
    assert offered() != renewed
    assert "reloaded" in hang_up(akin)
    assert offered() == renewed
    akin.get("/health", verify=str(old))
    make_certificate(cert, tmp_path / "another-key.pem")
    assert "matching pair" in hang_up(akin)
    assert offered() == renewed


def test_tls_carries_large_bodies_and_refuses_plain_http(start_akin, tmp_path):
    cert, key = tmp_path / "cert.pem", tmp_path / "key.pem"
    make_certificate(cert, key)
    akin = start_akin("--backend", "cpu", "--tls-cert", cert, "--tls-key", key, "--max-body", "4M")
    assert akin.url.startswith("https://")
    trust = {"verify": str(cert)}
    point = {"id": 1, "vector": [1, 2], "payload": {"text": "x" * 3_000_000}}
    akin.put("/collections/c", SHAPE, **trust)
    akin.put("/collections/c/points", {"points": [point]}, **trust)
    found = akin.post("/collections/c/points", {"ids": [1], "with_payload": True}, **trust)
    assert found[0]["payload"] == point["payload"]
    akin.refused(413, "PUT", "/collections/c/points", bytes(20 << 20), **trust)
    with pytest.raises(requests.ConnectionError):
        requests.get(akin.url.replace("https", "http") + "/healthz", timeout=60)
