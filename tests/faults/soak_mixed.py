"""Mixed reads and overwrites, and then an overload.

It passes if every answer is right, the only error is a 503 under overload, /healthz answers
throughout, memory, descriptors and disk use stay flat, and a restart finds every last write.
"""

import statistics
import time
from collections import Counter
from typing import Any

import numpy as np

from tests.faults.soak_phase import measure, run_phase
from tests.support.daemon import Daemon
from tests.support.datasets import clustered
from tests.support.kde import PlaceCells, grid, roam

POINTS, SIZE, TREES, GROUPS = 8000, 64, 100, 20
CLIENTS, CROWD, QUEUE = 4, 48, 8
WRITTEN_AT_ONCE = 40
OVERLOAD_SHARE = 0.05
# Compaction makes a sawtooth, so flat means that the median has grown by no more than this.
MOST_GROWTH = 1.2
FLAGS = ["--max-queue", str(QUEUE), "--log-level", "debug"]
DENSE, LEAVES, DECODER = "/collections/dense", "/collections/leaves", "/decoders/rat"


class World:
    """The data, and which revision of each point was last acknowledged."""

    def __init__(self, akin: Daemon) -> None:
        random = np.random.default_rng(0)
        self.akin = akin
        self.rows = clustered(POINTS, SIZE)
        self.leaves = random.integers(0, 200, (POINTS, TREES))
        self.revisions = np.zeros(POINTS, int)
        akin.put(DENSE, {"vectors": {"size": SIZE, "distance": "Euclid"}})
        akin.put(f"{DENSE}/points", self.batch(np.arange(POINTS), 0))
        akin.put(f"{DENSE}/vector-index?wait=true", {"type": "ivf_flat"})
        akin.load("leaves", self.leaves, "Leaf")
        times = np.arange(1000) / 50
        position = roam(times, [100])
        electrode = PlaceCells(random, [100]).fire(300, times, position)
        track = {"position": position, "position_time": times, "position_std": 6}
        electrodes = [electrode | {"mark_std": 24}]
        akin.put(
            DECODER, track | {"position_bin_centers": grid([100], 2), "electrodes": electrodes}
        )
        self.marks = {"queries": electrode["marks"][:5]}
        self.intensity = akin.post(f"{DECODER}/intensity", self.marks)

    def batch(self, ids: Any, revision: int) -> dict[str, Any]:
        payloads = [{"group": n % GROUPS, "tag": f"r{revision}"} for n in ids.tolist()]
        return {"batch": {"ids": ids, "vectors": self.rows[ids], "payloads": payloads}}

    def check_revisions(self, ids: Any) -> None:
        tags = [p["payload"]["tag"] for p in self.akin.post(f"{DENSE}/points", {"ids": ids})]
        assert tags == [f"r{revision}" for revision in self.revisions[ids]], "a write was lost"


class Client:
    """It alone writes the points whose id leaves its number when divided by CLIENTS."""

    def __init__(self, world: World, number: int) -> None:
        self.world, self.akin = world, world.akin
        self.random = np.random.default_rng(number)
        self.own = np.arange(number, POINTS, CLIENTS)
        self.steps = 0

    def step(self) -> None:
        actions = [self.overwrite, self.search, self.search, self.read_back, self.search_leaves]
        actions += [self.import_leaves, self.decode]
        self.steps += 1
        actions[self.random.integers(len(actions))](int(self.random.choice(self.own)))

    def overwrite(self, _: int) -> None:
        ids = self.random.choice(self.own, WRITTEN_AT_ONCE, replace=False)
        self.akin.put(f"{DENSE}/points", self.world.batch(ids, self.steps))
        self.world.revisions[ids] = self.steps

    def import_leaves(self, n: int) -> None:
        self.akin.post(f"{LEAVES}/points/import?first_id={n}", self.world.leaves[n : n + 200])

    def read_back(self, n: int) -> None:
        self.world.check_revisions([n])

    def search(self, n: int) -> None:
        tag = {"key": "tag", "match": {"value": f"r{self.world.revisions[n]}"}}
        group = {"key": "group", "range": {"gte": n % GROUPS}}
        wanted = [None, {"must": [tag]}, {"must": [group]}][self.steps % 3]
        query = {"query": self.world.rows[n], "filter": wanted}
        assert self.akin.post(f"{DENSE}/points/query", query)["points"][0]["id"] == n

    def search_leaves(self, n: int) -> None:
        best = self.akin.post(f"{LEAVES}/points/query", {"query": self.world.leaves[n]})["points"][
            0
        ]
        assert (best["id"], best["score"]) == (n, TREES)

    def decode(self, _: int) -> None:
        assert self.akin.post(f"{DECODER}/intensity", self.world.marks) == self.world.intensity


def overload(world: World, seconds: float) -> tuple[Counter[int], list[dict[str, float]]]:
    codes = []

    def search() -> None:
        reply = world.akin.send("POST", f"{DENSE}/points/query/matrix?limit=1", world.rows[:2000])
        codes.append(reply.status_code)
        if reply.status_code == 503:
            assert "Retry-After" in reply.headers
        else:
            assert reply.json()["result"]["ids"] == [[n] for n in range(2000)]

    samples = run_phase(world.akin, [search] * CROWD, seconds, interval=0.1)
    return Counter(codes), samples


def report_growth(samples: list[dict[str, float]], last: dict[str, float]) -> list[str]:
    """Prints a table, and returns what grew from the second quarter to the fourth."""
    quarter = len(samples) // 4
    parts = [samples[quarter * n : quarter * (n + 1)] for n in range(4)]
    print(f"{'median by quarter':<18}{1:>9}{2:>9}{3:>9}{4:>9}  after overload")
    grown = []
    for name in ["heap MiB", "resident MiB", "disk MiB", "descriptors"]:
        medians = [statistics.median(sample[name] for sample in part) for part in parts]
        print(f"{name:<18}" + "".join(f"{value:9.1f}" for value in [*medians, last[name]]))
        peak = max(sample[name] for sample in samples)
        # The allocator may keep the pages that the overload took.
        has_recovered = name == "resident MiB" or last[name] <= MOST_GROWTH * peak
        if medians[3] > MOST_GROWTH * medians[1] or not has_recovered:
            grown.append(name)
    return grown


def soak(akin: Daemon, seconds: float, rate: float) -> list[str]:
    """Returns the complaints. A wrong answer or an error raises."""
    world = World(akin)
    clients = [Client(world, number) for number in range(CLIENTS)]
    steady_seconds = seconds * (1 - OVERLOAD_SHARE)
    samples = run_phase(akin, [client.step for client in clients], steady_seconds, CLIENTS / rate)
    codes, strained = overload(world, seconds * OVERLOAD_SHARE)
    # The crowd's threads have ended, and their connections with them.
    time.sleep(1)
    grown = report_growth(samples, measure(akin))
    print(f"{sum(client.steps for client in clients)} steady requests, without an error")
    print(f"{akin.log().count('compacted in')} compactions")
    print(f"under overload: {codes[200]} answered, {codes[503]} refused with 503")
    for phase, taken in [("steady", samples), ("under overload", strained)]:
        slowest = max(sample["/healthz ms"] for sample in taken)
        print(f"/healthz, {phase}: {len(taken)} probes, the slowest {slowest:.0f} ms")
    akin.kill()
    akin.start()
    world.check_revisions(np.arange(POINTS))
    complaints = [f"{name} grew" for name in grown]
    if not (codes[200] and codes[503]):
        complaints.append("the overload should have been both answered and refused")
    return complaints
