"""What an append costs, and a causal step of 32 tetrodes while appends go on."""

import io
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from typing import Any

import numpy as np

from tests.bench.harness import Bench, Row
from tests.bench.thin_client import ThinClient
from tests.support.daemon import Daemon, to_json
from tests.support.kde import PlaceCells, grid, roam, to_npz

PATH = "/decoders/loop"
JSON = "application/json"
STEP_SECONDS = 0.006
APPENDS_A_SECOND = 200


class Session:
    """Rings that are full after an hour at 30 samples a second, and ten more minutes to append."""

    def __init__(self, akin: Daemon, sides: list[float], tetrodes: int, spikes: int) -> None:
        rng = np.random.default_rng(0)
        self.akin, self.spikes, self.bins = akin, spikes, grid(sides, 2)
        self.cells = [PlaceCells(rng, sides) for _ in range(tetrodes)]
        times = np.arange(126_000) / 30
        self.past, self.future = np.split(times, [108_000])
        self.sides, position = sides, roam(self.past, sides)
        body = {"position_bin_centers": self.bins, "position_std": 6, "max_spikes": spikes}
        body |= {"position_time": self.past, "position": position}
        body["electrodes"] = [
            each.fire(spikes, self.past, position) | {"mark_std": 24} for each in self.cells
        ]
        akin.put(PATH, to_npz(body))

    def marks(self, count: int) -> Any:
        """By tetrode, spike and feature."""
        position = roam(self.future, self.sides)
        return np.array([each.fire(count, self.future, position)["marks"] for each in self.cells])

    def appends(self, count: int) -> list[bytes]:
        """One spike each, with a position sample in every fifth."""
        marks, position = self.marks(count), roam(self.future, self.sides)
        bodies = []
        for index in range(count):
            sample, tetrode = slice(index // 5, index // 5 + 1), index % len(self.cells)
            body: dict[str, Any] = {"electrodes": [{}] * len(self.cells)}
            own = {"spike_times": self.future[sample], "marks": marks[tetrode, index, None]}
            body["electrodes"][tetrode] = own
            if index % 5 == 0:
                body |= {"position_time": self.future[sample], "position": position[sample]}
            bodies.append(to_json(body))
        return bodies

    def steps(self, count: int) -> list[bytes]:
        """Ten spikes each. The prior and the closing brace are still to come."""
        marks, rng = self.marks(count).round(2), np.random.default_rng(1)
        request = {"time_bin_edges": [0, STEP_SECONDS], "half_open": True, "smooth": False}
        request |= {
            "rate_scale": 30 * STEP_SECONDS,
            "state_transition": [[0.98, 0.02], [0.02, 0.98]],
        }
        bodies = []
        for index in range(count):
            electrodes: list[Any] = [{}] * len(self.cells)
            for tetrode in rng.choice(len(self.cells), 10, replace=False):
                electrodes[tetrode] = {"spike_times": [0], "marks": marks[tetrode, index, None]}
            bodies.append(to_json(request | {"electrodes": electrodes})[:-1])
        return bodies

    def check(self, appends: int) -> None:
        described = self.akin.get(PATH)
        assert described["n_position_samples"] == len(self.past) + (appends + 4) // 5
        assert described["n_encoding_spikes"] == [self.spikes] * len(self.cells)


def processor_seconds(akin: Daemon) -> float:
    threads = Path(f"/proc/{akin.process.pid}/task").glob("*/schedstat")
    return sum(int(thread.read_text().split()[0]) for thread in threads) / 1e9


def append_alone(bench: Bench, sides: list[float]) -> None:
    """Enough appends that every size of part is rebuilt in its due share."""
    spikes, count = bench.size((50_000, 70_000), (5000, 300))
    with bench.daemon() as akin:
        session = Session(akin, sides, 8, spikes)
        bodies, waits = session.appends(count), []
        start = processor_seconds(akin)
        with closing(ThinClient(akin, f"{PATH}/append", JSON)) as client:
            for body in bodies:
                sent = time.perf_counter()
                client.post(body)
                waits.append(time.perf_counter() - sent)
        seconds = (processor_seconds(akin) - start) / count
        session.check(count)
    name = f"append one spike to rings of 8 x {spikes:,}, {len(session.bins):,} bins, processor"
    p50, p99, most = np.quantile(waits, [0.5, 0.99, 1]) * 1000
    note = f"waits: p50 {p50:.2g} ms, p99 {p99:.2g} ms, longest {most:.3g} ms"
    bench.record(Row(name, seconds, note=note))


def paced(items: Any, interval: float) -> Any:
    start = time.perf_counter()
    for index, item in enumerate(items):
        time.sleep(max(start + index * interval - time.perf_counter(), 0))
        yield item


def send_appends(client: ThinClient, bodies: list[bytes]) -> None:
    for body in paced(bodies, 1 / APPENDS_A_SECOND):
        client.post(body)


def step_beside_appends(bench: Bench) -> None:
    spikes, count = bench.size((20_000, 3000), (2000, 100))
    with bench.daemon() as akin:
        session = Session(akin, [1000.0], 32, spikes)
        appends = session.appends(int(count * STEP_SECONDS * APPENDS_A_SECOND))
        steps, waits, prior = session.steps(count), [], b"null"
        with (
            closing(ThinClient(akin, f"{PATH}/append", JSON)) as writer,
            closing(ThinClient(akin, f"{PATH}/posterior?field=next_prior", JSON)) as reader,
            ThreadPoolExecutor(1) as thread,
        ):
            appending = thread.submit(send_appends, writer, appends)
            for body in paced(steps, STEP_SECONDS):
                body += b',"prior":' + prior + b"}"
                sent = time.perf_counter()
                reply = reader.post(body)
                waits.append(time.perf_counter() - sent)
                prior = to_json(np.load(io.BytesIO(reply)))
            appending.result()
        session.check(len(appends))
    name = f"causal step, 32 x {spikes:,}, 500 bins, 10 spikes, p99 beside appends"
    note = f"p50 {np.median(waits) * 1000:.3g} ms; {APPENDS_A_SECOND} appends a second"
    bench.record(Row(name, float(np.quantile(waits, 0.99)), note=note))


def run(bench: Bench) -> None:
    step_beside_appends(bench)
    for sides in [1000.0], [100.0, 100.0]:
        append_alone(bench, sides)
