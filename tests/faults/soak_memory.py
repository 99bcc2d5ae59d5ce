"""Under a limit of 200 MiB, searches a collection of three times that and overwrites another.

It passes if nothing is refused, every answer is exact, memory keeps to the limit and its margin,
the overwritten collection stays within twice its vectors on disk, and a restart finds every write.
"""

import time

import numpy as np

from tests.faults.soak_phase import measure, run_phase
from tests.support.daemon import Daemon
from tests.support.segments import usage

MIB = 2**20
LIMIT_MIB, MARGIN_MIB = 200, 96
FLAGS = ["--max-memory", f"{LIMIT_MIB}M"]
LARGE, OVERWRITTEN = (400_000, 384), (130_000, 128)
WRITTEN_AT_ONCE, QUERIES = 250, 16


class Searcher:
    def __init__(self, akin: Daemon) -> None:
        random = np.random.default_rng(0)
        rows = random.standard_normal(LARGE, np.float32)
        self.akin, self.path = akin, akin.load("large", rows, "Dot")
        self.queries = random.standard_normal((QUERIES, LARGE[1]), np.float32)
        self.best = np.argsort(-(self.queries @ rows.T))[:, :10]
        self.searches = 0

    def step(self) -> None:
        n = self.searches % QUERIES
        found = self.akin.arrays(f"{self.path}/points/query/matrix", self.queries[n : n + 1])
        assert found["ids"][0].tolist() == self.best[n].tolist()
        self.searches += 1


class Overwriter:
    """Ids are drawn at random, so that every segment decays alike, which costs merges the most."""

    def __init__(self, akin: Daemon) -> None:
        self.random = np.random.default_rng(1)
        self.rows = self.random.integers(0, 100, OVERWRITTEN).astype(np.float32)
        self.akin, self.path = akin, akin.load("overwritten", self.rows, "Euclid")
        self.sent_bytes = 0

    def step(self) -> None:
        ids = self.random.choice(len(self.rows), WRITTEN_AT_ONCE, replace=False)
        vectors = self.random.integers(0, 100, (len(ids), OVERWRITTEN[1]))
        self.akin.put(f"{self.path}/points", {"batch": {"ids": ids, "vectors": vectors}})
        self.rows[ids] = vectors
        self.sent_bytes += self.rows[ids].nbytes

    def check(self) -> None:
        for ids in np.array_split(np.arange(len(self.rows)), 20):
            points = self.akin.post(f"{self.path}/points", {"ids": ids, "with_vector": True})
            assert np.array_equal([p["vector"] for p in points], self.rows[ids]), "a write was lost"


def soak(akin: Daemon, seconds: float, rate: float) -> list[str]:
    """Returns the complaints. A wrong answer or an error raises."""
    searcher = Searcher(akin)
    others_mib = measure(akin)["disk MiB"]
    writer = Overwriter(akin)
    written_before = usage(akin, writer.path)["written_bytes"]
    samples = run_phase(akin, [searcher.step, writer.step], seconds, 2 / rate)
    written = usage(akin, writer.path)["written_bytes"] - written_before
    peak = {name: max(sample[name] for sample in samples) for name in samples[0]}
    disk_share = (peak["disk MiB"] - others_mib) * MIB / writer.rows.nbytes
    print(f"{searcher.searches} exact searches of {LARGE[0]:,} x {LARGE[1]}, {others_mib:.0f} MiB")
    print(f"{OVERWRITTEN[0]:,} x {OVERWRITTEN[1]} overwritten", end=" ")
    print(f"{writer.sent_bytes / writer.rows.nbytes:.1f} times, without a refusal")
    print(f"write amplification {written / writer.sent_bytes:.1f}")
    print(f"peak disk use {disk_share:.2f} times the vectors")
    print(f"peak heap {peak['heap MiB']:.0f} MiB, resident {peak['resident MiB']:.0f} MiB")
    akin.kill()
    start = time.monotonic()
    akin.start()
    searcher.step()
    print(f"from kill -9 to the first answer: {time.monotonic() - start:.2f} s")
    writer.check()
    failures = {
        "the heap passed max-memory": peak["heap MiB"] > LIMIT_MIB,
        "resident memory passed the margin": peak["resident MiB"] > LIMIT_MIB + MARGIN_MIB,
        "disk use passed twice the vectors": disk_share > 2,
    }
    return [complaint for complaint, has_failed in failures.items() if has_failed]
