"""Runs real NATS servers."""

import contextlib
import functools
import http.client
import json
import os
import re
import shutil
import socket
import subprocess
import time
import uuid
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any, BinaryIO

from tests.support.daemon import PATIENCE_SECONDS, ROOT


@functools.cache
def find_server() -> str | None:
    """`./dev test` unpacks one where the machine has none that is new enough."""
    unpacked = ROOT / "build/tools/usr/sbin"
    program = shutil.which("nats-server", path=f"{unpacked}{os.pathsep}{os.environ['PATH']}")
    version = subprocess.check_output([program, "--version"], text=True) if program else ""
    return program if [*map(int, re.findall(r"\d+", version))] >= [2, 15] else None


def free_ports(count: int) -> list[int]:
    """Below the range that the kernel hands out, so that none is taken while its server is down."""
    ports: list[int] = []
    while len(ports) < count:
        port = 20000 + int.from_bytes(os.urandom(2)) % 12000
        with socket.socket() as probe:
            if port not in ports and probe.connect_ex(("127.0.0.1", port)) != 0:
                ports.append(port)
    return ports


class NatsServer:
    def __init__(
        self, folder: Path, host: str, port: int, config: Mapping[str, Any], launcher: Sequence[str]
    ) -> None:
        folder.mkdir(parents=True, exist_ok=True)
        self.folder = folder
        self.address = (host, port)
        self.launcher = launcher
        self.config = {
            "server_name": folder.name,
            "listen": f"{host}:{port}",
            "jetstream": {"store_dir": str(folder), "sync_interval": "always"},
            **config,
        }
        self.url = f"{'tls' if 'tls' in config else 'nats'}://{host}:{port}"

    def start(self) -> None:
        (self.folder / "nats.conf").write_text(json.dumps(self.config, indent=1))
        command = [*self.launcher, str(find_server()), "-c", str(self.folder / "nats.conf")]
        with (self.folder / "nats.log").open("ab") as log:
            self.process = subprocess.Popen(command, stdout=log, stderr=log)

    def wait(self) -> None:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self.process.poll() is None and time.monotonic() < deadline:
            with socket.socket() as probe:
                if probe.connect_ex(self.address) == 0:
                    return
            time.sleep(0.01)
        raise RuntimeError(f"NATS did not start:\n{(self.folder / 'nats.log').read_text()}")

    def kill(self) -> None:
        self.process.kill()
        self.process.wait()

    def last_stored(self, stream: str) -> int:
        """Of this server's own copy. A deposed leader still reports the others as current."""
        monitor = http.client.HTTPConnection(str(self.config["http"]), timeout=PATIENCE_SECONDS)
        with contextlib.closing(monitor), contextlib.suppress(OSError):
            monitor.request("GET", "/jsz?streams=true")
            for account in json.load(monitor.getresponse()).get("account_details", []):
                for held in account.get("stream_detail", []):
                    if held["name"] == stream:
                        return int(held["state"]["last_seq"])
        return 0


class Nats:
    """One server for each host; more than one make a NATS cluster."""

    def __init__(
        self,
        folder: Path,
        hosts: Sequence[str] = ("127.0.0.1",) * 3,
        launchers: Sequence[Sequence[str]] = (),
        config: Mapping[str, Any] | None = None,
    ) -> None:
        ports = free_ports(3 * len(hosts))
        peers = [f"{host}:{port}" for host, port in zip(hosts, ports[1::3], strict=True)]
        self.servers = []
        for i, host in enumerate(hosts):
            own = {"http": f"{host}:{ports[3 * i + 2]}", **(config or {})}
            if len(hosts) > 1:
                routes = [f"nats://{peer}" for peer in peers if peer != peers[i]]
                own["cluster"] = {"name": "akin", "listen": peers[i], "routes": routes}
            launcher = launchers[i] if launchers else ()
            self.servers.append(NatsServer(folder / f"nats-{i}", host, ports[3 * i], own, launcher))
        self.urls = ",".join(server.url for server in self.servers)

    def __enter__(self) -> "Nats":
        for server in self.servers:
            server.start()
        for server in self.servers:
            server.wait()
        return self

    def __exit__(self, *_: object) -> None:
        for server in self.servers:
            server.kill()

    @contextlib.contextmanager
    def _talk(self, orders: str, body: bytes, seconds: float) -> Iterator[BinaryIO]:
        """To the first server, as a client without credentials."""
        with socket.create_connection(self.servers[0].address, seconds) as connection:
            head = f'CONNECT {{"verbose":false}}\r\n{orders} {len(body)}\r\n'
            connection.sendall(head.encode() + body + b"\r\nPING\r\n")
            yield connection.makefile("rb")

    def publish(self, subject: str, body: bytes) -> None:
        with self._talk(f"PUB {subject}", body, PATIENCE_SECONDS) as lines:
            assert b"PONG\r\n" in lines

    def overhear(self, subject: str) -> bytes:
        """The next message on it."""
        with self._talk(f"SUB {subject} 1\r\nPUB nobody", b"", PATIENCE_SECONDS) as lines:
            head = next(line for line in lines if line.startswith(b"MSG "))
            return lines.read(int(head.split()[-1]))

    def request(self, subject: str, body: bytes = b"", seconds: float = PATIENCE_SECONDS) -> Any:
        inbox = uuid.uuid4().hex
        with self._talk(f"SUB {inbox} 1\r\nPUB {subject} {inbox}", body, seconds) as lines:
            for line in lines:
                if line.startswith(b"MSG "):
                    return json.loads(lines.read(int(line.split()[-1])))
        raise RuntimeError(f"NATS did not answer {subject}")
