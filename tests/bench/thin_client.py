"""A client for replies that come in microseconds, where `requests` would be most of the time."""

import socket
import time

from tests.bench.harness import engine_seconds_in
from tests.support.daemon import NPY, Daemon
from tests.support.wire import connect


class ThinClient:
    """Posts to one path on one connection, with fallback off if the daemon names a back end.

    Replies must be short enough to have a length.
    """

    def __init__(self, akin: Daemon, path: str, content_type: str, accept: str = NPY) -> None:
        if akin.backend:
            path += f"{'&' if '?' in path else '?'}backend={akin.backend}"
        self.connection = connect(akin)
        self.connection.settimeout(None)
        self.connection.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self.head = (
            f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nAccept: {accept}\r\n"
            f"Content-Type: {content_type}\r\nContent-Length: %d\r\n\r\n"
        ).encode()
        self.reply_head = b""

    def engine_seconds(self) -> float:
        """Of the last reply."""
        return engine_seconds_in(self.reply_head.decode())

    def receive(self) -> bytes:
        received = self.connection.recv(1 << 16)
        assert received, "the daemon closed the connection"
        return received

    def post(self, body: bytes) -> bytes:
        self.connection.sendall(self.head % len(body) + body)
        return self.read_reply()

    def seconds_after_upload(self, body: bytes) -> float:
        """The last byte is held back until the daemon has taken in the rest."""
        self.connection.sendall(self.head % len(body) + body[:-1])
        time.sleep(0.05)
        start = time.perf_counter()
        self.connection.sendall(body[-1:])
        self.read_reply()
        return time.perf_counter() - start

    def read_reply(self) -> bytes:
        reply = self.receive()
        while b"\r\n\r\n" not in reply:
            reply += self.receive()
        self.reply_head, _, content = reply.partition(b"\r\n\r\n")
        assert reply.startswith(b"HTTP/1.1 200"), reply
        length = int(self.reply_head.partition(b"Content-Length: ")[2].partition(b"\r")[0])
        while len(content) < length:
            content += self.receive()
        return content

    def close(self) -> None:
        self.connection.close()
