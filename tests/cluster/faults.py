"""Kills, pauses and cuts off nodes and NATS servers at random, while clients work.

    ./dev cluster-faults --faults 500 --seed 1

It runs two shards of two nodes, and three servers, each on a host of its own.
"""

import argparse
import collections
import contextlib
import os
import random
import shutil
import signal
import sys
import tempfile
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from tests.cluster.clients import C, InDoubt, Refused, attempt, make_clients
from tests.cluster.hosts import ISOLATED, Network
from tests.support.cluster import Cluster
from tests.support.nats import Nats
from tests.support.wire import eventually

RESUME_SECONDS = 15


@contextlib.contextmanager
def killed(member):
    member.kill()
    yield
    member.start()


@contextlib.contextmanager
def paused(member):
    member.process.send_signal(signal.SIGSTOP)
    try:
        yield
    finally:
        member.process.send_signal(signal.SIGCONT)


@contextlib.contextmanager
def replaced(node):
    with killed(node):
        shutil.rmtree(node.data)
        yield


@contextlib.contextmanager
def cut_off(member, others):
    hosts = [other.host for other in others if other is not member]
    Network.join(member.host, hosts, is_cut=True)
    yield
    Network.join(member.host, hosts)


class Trial:
    def __init__(self, cluster, seed):
        self.cluster = cluster
        self.nodes, self.servers = cluster.nodes, cluster.nats.servers
        self.random = random.Random(seed)
        self.victims = []
        self.tally = collections.Counter()
        self.pauses = collections.defaultdict(list)
        self.node_faults = {
            "node killed": killed,
            "node replaced": replaced,
            "node paused": paused,
            "node cut off": lambda node: cut_off(node, self.servers),
        }
        self.server_faults = {
            "server killed": killed,
            "server paused": paused,
            "server cut off": lambda server: cut_off(server, self.servers + self.nodes),
            "server cut off from servers": lambda server: cut_off(server, self.servers),
        }

    def pick(self, chance):
        """Mostly a node that works, so that one that is paused does not hold up every client."""
        spared = [node for node in self.nodes if node not in self.victims]
        return chance.choice(spared if spared and chance.random() < 0.98 else self.nodes)

    def seconds_until_served(self):
        """Until each node that was spared has made a write, and a search of every shard."""
        start = time.monotonic()

        def serves(node):
            with contextlib.suppress(InDoubt, Refused):
                attempt(node, "PUT", f"{C}/points", {"points": [{"id": 10**6, "vector": {}}]})
                return attempt(node, "POST", f"{C}/points/query", {"query": [1, 1, 1, 1]})
            return False

        with ThreadPoolExecutor() as pool:
            spared = [node for node in self.nodes if node not in self.victims]
            list(pool.map(lambda node: eventually(lambda: serves(node)), spared))
        return time.monotonic() - start

    def lose_one(self, node_fault, server_fault):
        """The leader is the server whose loss costs the most, so it is chosen half of the time."""
        leader = self.cluster.find_leader()
        weights = [1 + (server is leader) for server in self.servers]
        server = self.random.choices(self.servers, weights)[0]
        self.victims = self.random.sample(self.nodes, bool(node_fault))
        with contextlib.ExitStack() as faults:
            if node_fault:
                faults.enter_context(self.node_faults[node_fault](self.victims[0]))
            if server_fault:
                faults.enter_context(self.server_faults[server_fault](server))
            time.sleep(wait := self.random.uniform(0, 0.1))
            seconds = wait + self.seconds_until_served()
            self.pauses[server_fault or node_fault].append(seconds)
            time.sleep(self.random.uniform(0, 0.5))
        return seconds

    def kill_all(self, members):
        self.victims = []
        with contextlib.ExitStack() as faults:
            for member in members:
                faults.enter_context(killed(member))

    def plans(self):
        """Every kind comes once before any comes again."""
        while True:
            nodes = self.random.sample(list(self.node_faults), len(self.node_faults))
            servers = self.random.sample(list(self.server_faults), len(self.server_faults))
            yield from zip(nodes, servers, strict=True)
            yield ("everything killed",)
            yield from ((name, None) for name in nodes * 2)
            yield None, self.random.choice(servers)
            yield (self.random.choice(["every node killed", "every server killed"]),)

    def inject(self, plan):
        names = [name for name in plan if name]
        seconds = 0
        if len(plan) == 2:
            seconds = self.lose_one(*plan)
        else:
            nodes = [] if "server" in plan[0] else self.nodes
            self.kill_all(nodes + ([] if "node" in plan[0] else self.servers))
        self.tally.update(names)
        print(f"{self.tally.total()}: {' and '.join(names)}, {seconds:.1f} s", flush=True)
        self.cluster.wait_until_log_is_whole()
        self.cluster.wait_until_ready()
        self.victims = []

    def run(self, count, seed):
        clients = make_clients(self.nodes[0], self.pick, seed)
        done = threading.Event()

        def work(client):
            try:
                while not done.wait(0.02):
                    client.step()
            finally:
                done.set()

        with ThreadPoolExecutor(len(clients)) as pool:
            working = [pool.submit(work, client) for client in clients]
            try:
                for plan in self.plans():
                    if done.is_set() or self.tally.total() >= count:
                        break
                    self.inject(plan)
            except BaseException:
                for client in clients:
                    client.pick = None
                raise
            finally:
                done.set()
            for future in working:
                future.result()
        self.seconds_until_served()
        for client in clients:
            client.check(self.nodes)
            assert client.acknowledged > 0
        return clients


def report(trial, clients):
    for name, count in sorted(trial.tally.items()):
        pauses = sorted(trial.pauses[name])
        times = (
            f"; resumed in {pauses[len(pauses) // 2]:.1f} s, at most {pauses[-1]:.1f}"
            if pauses
            else ""
        )
        print(f"{name}: {count}{times}")
    reads = sum(len(getattr(client, "reads", ())) for client in clients)
    writes = sum(client.acknowledged for client in clients)
    doubts = sum(client.doubted for client in clients)
    print(f"checked {reads} reads, {writes} acknowledged writes and {doubts} in doubt")


def run(folder, count, seed):
    network = Network()
    hosts = [network.add_host() for _ in range(3)]
    with Nats(folder, [host.address for host in hosts], [host.launcher for host in hosts]) as nats:
        flags = ["--backend", "cpu", "--allow-plain-cluster", "--allow-no-key"]
        cluster = Cluster(folder, nats, shards=2, copies=2, flags=flags)
        for server, host in zip(nats.servers, hosts, strict=True):
            server.host = host
        for node in cluster.nodes:
            node.host = network.add_host()
            node.launcher = node.host.launcher
            node.flags += ["--listen", f"{node.host.address}:6333"]
        with cluster:
            trial = Trial(cluster, seed)
            cluster.wait_until_log_is_whole()
            report(trial, trial.run(count, seed))
            cluster.wait_until_trimmed()
            return max(max(pauses, default=0) for pauses in trial.pauses.values())


def main():
    parser = argparse.ArgumentParser(
        prog="./dev cluster-faults", description=__doc__.split("\n")[0]
    )
    parser.add_argument("--faults", type=int, default=50)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--untimed", action="store_true", help="allow any time to resume")
    parser.add_argument("--isolated", action="store_true", help=argparse.SUPPRESS)
    arguments = parser.parse_args()
    if not arguments.isolated:
        os.execvp(ISOLATED[0], [*ISOLATED, *sys.orig_argv, "--isolated"])
    folder = Path(tempfile.mkdtemp(prefix="akin-faults-"))
    print(f"logs and data are in {folder}, until this passes", flush=True)
    slowest = run(folder, arguments.faults, arguments.seed)
    assert arguments.untimed or slowest <= RESUME_SECONDS, f"service took {slowest:.1f} s to resume"
    shutil.rmtree(folder)


if __name__ == "__main__":
    main()
