"""Runs a cluster of real daemons. As a Daemon, it sends each request to the next node."""

import contextlib
import itertools
import uuid
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import requests

from tests.support.daemon import Daemon
from tests.support.nats import Nats, NatsServer
from tests.support.wire import eventually

# NATS drops what a deposed leader never committed one message at a time, seconds apart.
REPAIR_SECONDS = 600


class Cluster(Daemon):
    def __init__(
        self,
        folder: Path,
        nats: Nats,
        shards: int = 1,
        copies: int = 2,
        flags: Sequence[Any] = (),
        name: str = "",
    ) -> None:
        super().__init__(folder, flags)
        self.folder = folder
        self.nats = nats
        self.shards = shards
        self.name = name or f"akin-{uuid.uuid4().hex[:8]}"
        self.nodes = [self.make_node(f"n{i}", i % shards) for i in range(shards * copies)]
        self._turns = itertools.count()

    def make_node(self, name: str, shard: int, *flags: Any) -> Daemon:
        """Not started, and not yet among the nodes."""
        own = ["--cluster", self.nats.urls, "--cluster-name", self.name, "--node", name]
        own += ["--shards", str(self.shards), "--shard", str(shard)]
        return Daemon(self.folder / name, [*own, "--backend", "cpu", *self.flags, *flags])

    def running(self) -> list[Daemon]:
        return [node for node in self.nodes if node.url]

    def start(self) -> "Cluster":
        with ThreadPoolExecutor(len(self.nodes)) as pool:
            list(pool.map(Daemon.start, [node for node in self.nodes if not node.url]))
        self.url = self.nodes[0].url
        self.wait_until_ready()
        return self

    def wait_until_ready(self) -> None:
        """Until each running node sees that all of them are."""

        def ready_count(node: Daemon) -> int:
            seen = node.get("/cluster")
            return sum(peer["state"] == "ready" for peer in seen["nodes"]) * int(seen["quorum"])

        nodes = self.running()
        eventually(lambda: all(ready_count(node) == len(nodes) for node in nodes))

    def wait_until_log_is_whole(self) -> None:
        """Until every server has stored a message that came after this call."""

        def stored() -> list[int]:
            return [server.last_stored(self.name) for server in self.nats.servers]

        latest = max(stored())
        eventually(lambda: min(stored()) > latest, REPAIR_SECONDS)

    def find_leader(self) -> NatsServer:
        def ask() -> NatsServer | None:
            with contextlib.suppress(OSError, KeyError):
                log = self.nats.request(f"$JS.API.STREAM.INFO.{self.name}", seconds=1)
                return {s.folder.name: s for s in self.nats.servers}[log["cluster"]["leader"]]
            return None

        leader: NatsServer = eventually(ask)
        return leader

    def wait_until_trimmed(self) -> None:
        """Past all that the log holds now. It reads, as an idle log is trimmed twice a minute."""

        def log() -> Any:
            self.nodes[0].get("/aliases")
            return self.nodes[0].get("/cluster")["log"]

        last = log()["last"]
        eventually(lambda: log()["first"] > last)

    def stop(self) -> None:
        try:
            for node in self.running():
                node.stop()
        finally:
            self.kill()

    def kill(self) -> None:
        for node in self.running():
            node.kill()
        self.url = ""

    def __enter__(self) -> "Cluster":
        try:
            return self.start()
        except BaseException:
            self.kill()
            raise

    def log(self) -> str:
        return "".join(node.log() for node in self.nodes)

    def send(self, method: str, path: str, body: Any = None, **options: Any) -> requests.Response:
        nodes = self.running()
        return nodes[next(self._turns) % len(nodes)].send(method, path, body, **options)
