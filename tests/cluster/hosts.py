"""Hosts on a private network: a namespace each, joined by a bridge in the caller's namespace."""

import itertools
import os
import subprocess
from collections.abc import Iterable

from tests.support.wire import eventually

# A command after these has a network of its own, and needs no privilege outside it.
ISOLATED = ["unshare", "--net", "--map-root-user"]
NOBODY = "02:00:00:00:00:ff"


def ip(*commands, launcher=()):
    subprocess.run([*launcher, "ip", "-batch", "-"], input="\n".join(commands).encode(), check=True)


def can_isolate():
    probe = [*ISOLATED, "ip", "link", "add", "switch", "type", "bridge"]
    try:
        return subprocess.run(probe, capture_output=True, check=False).returncode == 0
    except FileNotFoundError:
        return False


class Host:
    def __init__(self, number):
        self.address = f"10.0.0.{number}"
        self.mac = f"02:00:00:00:01:{number:02x}"
        self.holder = subprocess.Popen(["unshare", "--net", "cat"], stdin=subprocess.PIPE)
        namespace = f"/proc/{self.holder.pid}/ns/net"
        eventually(lambda: os.readlink(namespace) != os.readlink("/proc/self/ns/net"))
        self.launcher = ["nsenter", f"--net={namespace}"]
        ip(
            f"link add port{number} type veth peer eth0 address {self.mac} netns {self.holder.pid}",
            f"link set port{number} master switch up",
        )
        self.ip(f"address add {self.address}/24 dev eth0", "link set eth0 up", "link set lo up")

    def ip(self, *commands):
        ip(*commands, launcher=self.launcher)


class Network:
    """Only inside ISOLATED. The caller stays in reach of every host."""

    def __init__(self):
        links = subprocess.check_output(["ip", "-oneline", "link"], text=True)
        assert "UP" not in links.replace("DOWN", ""), "this is not a new network namespace"
        ip("link set lo up", "link add switch address 02:00:00:00:02:01 type bridge")
        ip("address add 10.0.0.254/24 dev switch", "link set switch up")
        self.numbers = itertools.count(1)

    def add_host(self):
        return Host(next(self.numbers))

    @staticmethod
    def join(host, others: Iterable[Host], is_cut=False):
        """Across a cut, packets go to an address that nobody has, so they vanish silently."""
        for other in others:
            for sender, receiver in [(host, other), (other, host)]:
                mac = NOBODY if is_cut else receiver.mac
                sender.ip(f"neighbour replace {receiver.address} lladdr {mac} dev eth0")
