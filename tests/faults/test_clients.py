"""Clients that are slow, gone or too many; the limits on requests; and SIGTERM."""

import io
import json
import re
import resource
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest

from tests.bench.harness import memory_bytes
from tests.support.daemon import NPY, to_npy
from tests.support.wire import connect, eventually, head, is_closed, response, whole

pytestmark = pytest.mark.concurrent

ROWS = np.random.default_rng(2).integers(-9, 9, (20_000, 4)).astype(np.float32)
SCORES = "/collections/c/points/scores"
UPSERT = "/collections/c/points"


@pytest.fixture
def loaded(start_akin):
    def start(*flags):
        akin = start_akin("--backend", "cpu", "--http-threads", 3, *flags)
        akin.load("c", ROWS, "Dot")
        return akin

    return start


def ask_for_scores(akin, queries):
    """The reply outgrows the sockets' buffers, so its handler runs until the client reads it."""
    ask = whole("POST", SCORES, to_npy(ROWS[:queries]), f"Content-Type: {NPY}", f"Accept: {NPY}")
    connection = connect(akin, ask)
    reply = response(connection)
    assert reply.status == 200
    connection.close()  # The reply keeps the socket open.
    return reply


def stat(akin, name):
    return akin.get("/stats")[name]


def descriptors(akin):
    return len(list(Path(f"/proc/{akin.process.pid}/fd").iterdir()))


def test_a_body_past_the_limit_is_refused_however_it_is_sent(loaded):
    akin = loaded("--max-body", "1K")
    for body in [bytes(1025), bytes(40 << 20), iter([bytes(1 << 20)] * 8)]:
        assert "limit of 1024 (setting max-body)" in akin.refused(413, "PUT", UPSERT, body)
    for extra in [[], ["Expect: 100-continue"]]:
        with connect(akin, head("PUT", UPSERT, "Content-Length: 99999999999", *extra)) as early:
            assert response(early).status == 413
    assert akin.post(f"{UPSERT}/count", b"{}".ljust(1024))["count"] == len(ROWS)


@pytest.mark.parametrize(
    ("setting", "method", "path", "body"),
    [
        ("max-nesting", "POST", f"{UPSERT}/count", b'{"filter":' + b"[" * 101 + b"]" * 101 + b"}"),
        ("max-dimensions", "PUT", "/collections/d", {"vectors": {"size": 101, "distance": "Dot"}}),
        ("max-batch", "POST", f"{UPSERT}/query/matrix", {"queries": ROWS[:101]}),
        ("max-results", "POST", f"{UPSERT}/query/matrix", {"queries": ROWS[:11], "limit": 10}),
        ("max-reply", "POST", f"{UPSERT}/query", {"query": ROWS[0]}),
    ],
    ids=lambda value: value if str(value).startswith("max-") else "",
)
def test_each_limit_names_its_setting(loaded, setting, method, path, body):
    akin = loaded()
    akin.flags += [f"--{setting}", "100"]
    akin.restart()
    assert f"limit of 100 (setting {setting})" in akin.refused(413, method, path, body)


def test_a_full_queue_answers_503_while_monitoring_goes_on(loaded):
    akin = loaded("--max-queue", 2)
    with ask_for_scores(akin, 2000), ask_for_scores(akin, 2000):
        reply = akin.send("GET", "/collections")
        assert (reply.status_code, reply.headers["Retry-After"]) == (503, "1")
        assert "max-queue" in reply.text
        assert stat(akin, "queue_depth") == 2
        for path in ["/healthz", "/health", "/metrics"]:
            assert akin.send("GET", path).status_code == 200
    eventually(lambda: stat(akin, "queue_depth") == 0)
    akin.get("/collections")


@pytest.mark.parametrize("threads", [1, 3])
def test_connections_past_the_limit_are_told_so_and_accepting_resumes(start_akin, threads):
    akin = start_akin("--backend", "cpu", "--max-connections", 3, "--http-threads", threads)
    held = [connect(akin, head("GET", "/collections")) for _ in range(3)]
    assert [response(connection).status for connection in held] == [200] * 3
    assert "max-connections" in akin.refused(503, "GET", "/collections")
    assert akin.send("GET", "/healthz").status_code == 200
    held += [connect(akin) for _ in range(100)]
    for connection in held:
        connection.close()
    eventually(lambda: akin.send("GET", "/collections").status_code == 200)


def test_a_reply_that_is_not_read_takes_bounded_memory_and_is_cut(loaded):
    akin = loaded("--client-seconds", 1)
    with ask_for_scores(akin, len(ROWS)):
        in_use = []

        def is_cut():
            with connect(akin, head("GET", "/stats")) as connection:
                stats = json.load(response(connection))
            in_use.append(stats["memory"]["host_bytes"])
            return stats["queue_depth"] == 0

        eventually(is_cut)
    assert max(in_use) < len(ROWS) ** 2 * 4 / 10


def test_dripped_headers_and_bodies_are_cut(start_akin):
    akin = start_akin("--backend", "cpu", "--client-seconds", 1, "--max-request-seconds", 1)
    starts = [b"GET /", b"GET /health HTTP/1.1\r\nX: ", head("PUT", UPSERT, "Content-Length: 9999")]
    dripping = [connect(akin, start) for start in starts]

    def drip():
        for connection in list(dripping):
            try:
                connection.sendall(b"x")
            except ConnectionError:
                dripping.remove(connection)
                connection.close()
        return not dripping

    eventually(drip)


def test_vanishing_clients_leave_nothing_behind(loaded):
    akin = loaded()
    search = whole("POST", f"{UPSERT}/query/matrix", to_npy(ROWS[:200]), f"Content-Type: {NPY}")
    upload = whole("POST", f"{UPSERT}/import", to_npy(ROWS), f"Content-Type: {NPY}")

    def vanish(rounds):
        for _ in range(rounds):
            for sent in [b"", search[:20], search[:-9], search, upload[:-9]]:
                connect(akin, sent).close()
            ask_for_scores(akin, 2000).close()
        eventually(lambda: (stat(akin, "connections"), stat(akin, "queue_depth")) == (1, 0))
        return descriptors(akin), stat(akin, "memory")["host_bytes"]

    files, memory = vanish(1)
    files_after, memory_after = vanish(15)
    assert files_after <= files
    assert memory_after < memory + (100 << 10)
    assert stat(akin, "abandoned_requests") >= 45
    assert akin.post(f"{UPSERT}/count")["count"] == len(ROWS)


def endless_search(start_akin, *flags):
    """A search of two hundred billion pairs, each of which ties, so that none can be skipped."""
    akin = start_akin("--backend", "cpu", "--threads", 1, *flags)
    akin.load("c", np.ones((200_000, 4), np.float32), "Dot")
    return akin, to_npy(np.ones((1_000_000, 4), np.float32))


def test_work_is_dropped_when_its_client_goes_or_its_time_is_up(start_akin):
    akin, queries = endless_search(start_akin)
    path = f"{UPSERT}/query/matrix?limit=1"
    with connect(akin, whole("POST", path, queries, f"Content-Type: {NPY}")):
        eventually(lambda: stat(akin, "queue_depth") == 1)
    eventually(lambda: stat(akin, "queue_depth") == 0)
    message = akin.refused(503, "POST", f"{path}&timeout=1", queries, headers={"Content-Type": NPY})
    assert "ran out of time" in message


def threads(akin):
    return list(Path(f"/proc/{akin.process.pid}/task").iterdir())


@pytest.mark.heavy
def test_a_burst_of_slow_requests_is_watched_and_leaves_no_threads(start_akin):
    burst = min(1000, resource.getrlimit(resource.RLIMIT_NOFILE)[0] // 4)
    akin, _ = endless_search(start_akin)
    before = len(threads(akin))
    queries = to_npy(np.ones((2000, 4), np.float32))
    ask = whole("POST", f"{UPSERT}/query/matrix?limit=1", queries, f"Content-Type: {NPY}")
    held = [connect(akin, ask) for _ in range(burst)]
    # /stats passes the requests that still wait for a thread.
    eventually(lambda: stat(akin, "queue_depth") > burst * 0.9)
    eventually(lambda: len(threads(akin)) > before + 30)
    for connection in held:
        connection.close()
    eventually(lambda: stat(akin, "queue_depth") == 0 and len(threads(akin)) <= before + 2)
    assert akin.post(f"{UPSERT}/count")["count"] == 200_000


def test_an_idle_server_sleeps_until_a_connection_is_due_to_be_cut(start_akin):
    akin = start_akin("--backend", "cpu", "--http-threads", 1, "--client-seconds", 4)
    loop = Path(f"/proc/{akin.process.pid}/task/{akin.process.pid}/status")

    def is_asleep():
        before = re.findall(r"ctxt_switches.*", loop.read_text())
        time.sleep(0.5)
        return before == re.findall(r"ctxt_switches.*", loop.read_text())

    with connect(akin, head("GET", "/collections")) as kept:
        assert response(kept).read()
        eventually(is_asleep)
        assert is_closed(kept)
    assert akin.get("/collections") == {"collections": []}


@pytest.mark.heavy
def test_many_large_requests_stay_under_the_memory_limit(loaded):
    akin = loaded("--max-memory", "100M")
    asks = [
        ("POST", f"{UPSERT}/count", b"{}".ljust(60 << 20)),
        ("POST", f"{UPSERT}/count", b'{"filter": {"must": [' + b"{}," * 3_000_000 + b"1]}}"),
        ("POST", f"{UPSERT}/query/matrix?limit=20000", ROWS[:4000]),
        ("POST", f"{UPSERT}/query", {"query": ROWS[0], "limit": 20_000, "with_vector": True}),
    ]
    with ThreadPoolExecutor(12) as pool:
        replies = list(pool.map(lambda ask: akin.send(*ask), asks * 6))
    refusals = [reply for reply in replies if reply.status_code not in (200, 400)]
    assert refusals
    for reply in refusals:
        assert reply.status_code in (413, 503)
        assert "max-memory" in reply.text
    assert memory_bytes(akin) < (100 + 96) << 20
    assert akin.post(f"{UPSERT}/count")["count"] == len(ROWS)


@pytest.mark.heavy
def test_freed_memory_goes_back_to_the_kernel(loaded):
    akin = loaded("--max-memory", "100M")
    before = memory_bytes(akin, "VmRSS")
    padded = whole("POST", f"{UPSERT}/count", b"{}".ljust(200_000))
    uploads = [connect(akin, padded[:-1]) for _ in range(400)]
    eventually(lambda: memory_bytes(akin, "VmRSS") > before + (80 << 20))
    # Those that stay open lie among the others, and keep the heap from shrinking by itself.
    for number, upload in enumerate(uploads, 1):
        if number % 20:
            upload.close()
    eventually(lambda: memory_bytes(akin, "VmRSS") < before + (35 << 20))
    for upload in uploads:
        upload.close()


def test_with_memory_full_it_can_be_watched_and_relieved(loaded):
    akin = loaded("--max-memory", "40M")
    uploads = []

    def free_bytes():
        return (40 << 20) - stat(akin, "memory")["host_bytes"]

    # Bodies that never end take the memory, until not even a small request fits.
    while (reply := akin.send("GET", "/collections")).status_code == 200:
        size = max(free_bytes() // 2, 1)
        uploads.append(connect(akin, whole("PUT", UPSERT, bytes(size + 1))[:-1]))
        assert len(uploads) < 100
    assert reply.status_code == 503 and "max-memory" in reply.text
    for path in ["/healthz", "/health", "/stats", "/metrics"]:
        assert akin.send("GET", path).status_code == 200
    assert akin.delete("/collections/c") is True
    for upload in uploads:
        upload.close()
    eventually(lambda: akin.send("GET", "/collections").status_code == 200)


def test_sigterm_finishes_running_requests_and_exits_zero(loaded):
    akin = loaded()
    point = json.dumps({"points": [{"id": 10**9, "vector": [1, 2, 3, 4]}]}).encode()
    promise = head("PUT", UPSERT, f"Content-Length: {len(point)}", "Expect: 100-continue")
    idle = connect(akin)
    with idle, ask_for_scores(akin, 600) as scores, connect(akin, promise) as write:
        assert b"100 Continue" in write.recv(100)
        akin.process.send_signal(signal.SIGTERM)
        eventually(lambda: "stopping" in akin.log())
        with pytest.raises(ConnectionRefusedError):
            connect(akin)
        write.sendall(point)
        assert response(write).status == 200
        np.testing.assert_array_equal(np.load(io.BytesIO(scores.read())), ROWS[:600] @ ROWS.T)
        assert akin.process.wait(60) == 0
        assert is_closed(idle)
    assert akin.start().post(f"{UPSERT}/count")["count"] == len(ROWS) + 1


@pytest.mark.parametrize(("seconds", "signals"), [(0.1, 1), (3600, 2)])
def test_a_stalled_client_cannot_hold_up_the_exit(loaded, seconds, signals):
    akin = loaded("--shutdown-seconds", seconds)
    with ask_for_scores(akin, 2000):
        for _ in range(signals):
            akin.process.send_signal(signal.SIGTERM)
            eventually(lambda: "stopping" in akin.log())
        assert akin.process.wait(60) == 0
