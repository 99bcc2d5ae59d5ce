"""Routing, framing and the envelope."""

import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.support.wire import connect, head, is_closed, response, whole

SHAPE = b'{"vectors": {"size": 2, "distance": "Dot"}}'


def test_unknown_routes_methods_and_parameters_are_named(akin):
    assert "GET /nowhere" in akin.refused(404, "GET", "/nowhere")
    reply = akin.send("DELETE", "/health")
    assert (reply.status_code, reply.headers["Allow"]) == (405, "GET")
    assert '"verbose"' in akin.refused(400, "GET", "/health?verbose=1")
    assert '"tpu"' in akin.refused(400, "GET", "/health?backend=tpu")
    assert '"soon"' in akin.refused(400, "GET", "/health?timeout=soon")
    akin.get("/health/?wait=true&ordering=weak&timeout=500&consistency=all&")


def test_head_has_no_body(akin):
    reply = akin.send("HEAD", "/healthz")
    assert (reply.status_code, reply.content) == (200, b"")


@pytest.mark.parametrize("name", ["..%2Fx", "a%00b", "a%0Ab"])
def test_escapes_stay_inside_their_part_of_the_path(akin, name):
    before = akin.get("/collections")
    with connect(akin, whole("PUT", f"/collections/{name}", SHAPE)) as connection:
        assert response(connection).status == 400
    assert akin.get("/collections") == before


@pytest.mark.parametrize(
    "headers",
    [
        ["Content-Length: 0", "Content-Length: 5"],
        ["Content-Length: 5", "Transfer-Encoding: chunked"],
        ["Transfer-Encoding: gzip"],
        ["Content-Length: -5"],
    ],
)
def test_doubtful_framing_ends_the_connection(akin, headers):
    with connect(akin, head("GET", "/healthz", *headers)) as connection:
        reply = response(connection)
        # Newer releases of libmicrohttpd answer an unknown coding themselves, with 501.
        assert reply.status in ((400, 501) if "Transfer-Encoding: gzip" in headers else (400,))
        reply.read()
        assert is_closed(connection)


def test_a_chunked_body_is_joined(akin):
    assert akin.put("/collections/chunked", iter([SHAPE[:9], SHAPE[9:]])) is True


def test_a_refusal_keeps_the_connection(akin):
    with connect(akin) as connection:
        for path, code in [("/nowhere", 404), ("/collections/after", 200)]:
            connection.sendall(whole("PUT", path, SHAPE))
            reply = response(connection)
            assert reply.status == code
            assert json.load(reply)["time"] >= 0


def test_pipelined_requests_are_all_answered(akin):
    asks = head("GET", "/health") * 9 + head("GET", "/health", "Connection: close")
    with connect(akin, asks) as connection:
        assert connection.makefile("rb").read().count(b"200 OK") == 10


@pytest.mark.concurrent
@pytest.mark.parametrize("count", [128, 256])
def test_a_burst_of_connections_is_all_answered(akin, count):
    connections = [connect(akin) for _ in range(count)]
    for connection in connections:
        connection.sendall(head("GET", "/collections"))
    for connection in connections:
        with connection:
            assert response(connection).status == 200


@pytest.mark.concurrent
def test_streamed_replies_do_not_mix(akin):
    rows = np.random.default_rng(1).integers(-9, 9, (5000, 4)).astype(np.float32)
    path = akin.load("streamed", rows, "Dot")

    def check(first):
        queries = rows[first : first + 300]
        scores = akin.arrays(f"{path}/points/scores", queries)["scores"]
        np.testing.assert_array_equal(scores, queries @ rows.T)

    with ThreadPoolExecutor(4) as threads:
        list(threads.map(check, range(8)))
