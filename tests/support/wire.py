"""A client that speaks HTTP by hand, for what ordinary clients will not do."""

import http.client
import socket
import time
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

from tests.support.daemon import Daemon

PATIENCE_SECONDS = 60


def head(method: str, path: str, *headers: str) -> bytes:
    return "\r\n".join([f"{method} {path} HTTP/1.1", "Host: localhost", *headers, "", ""]).encode()


def whole(method: str, path: str, body: bytes, *headers: str) -> bytes:
    return head(method, path, f"Content-Length: {len(body)}", *headers) + body


def connect(akin: Daemon, first_bytes: bytes = b"") -> socket.socket:
    url = urlsplit(akin.url)
    connection = socket.create_connection((url.hostname, url.port or 0), PATIENCE_SECONDS)
    connection.sendall(first_bytes)
    return connection


def response(connection: socket.socket) -> http.client.HTTPResponse:
    """Waits for the status line and the headers, and leaves the body unread."""
    reply = http.client.HTTPResponse(connection)
    reply.begin()
    return reply


def is_closed(connection: socket.socket) -> bool:
    """Waits for the next byte, or the end."""
    try:
        return connection.recv(1) == b""
    except ConnectionError:
        return True


def eventually(condition: Callable[[], Any], seconds: float = PATIENCE_SECONDS) -> Any:
    deadline = time.monotonic() + seconds
    while not (found := condition()):
        assert time.monotonic() < deadline, "the condition never came to hold"
        time.sleep(0.01)
    return found
