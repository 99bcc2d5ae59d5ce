"""An hour of 32 tetrodes: the fit, both likelihoods beside JAX, and closed-loop requests."""

import io
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from typing import Any

import numpy as np

from tests.bench.harness import Bench, Row, engine_seconds, memory_bytes, timed
from tests.bench.thin_client import ThinClient
from tests.support.daemon import NPY, Daemon, to_json
from tests.support.kde import PlaceCells, grid, interpolate, roam

PATH = "/decoders/hour"
SIDES = [1000.0]
SAMPLES_A_SECOND = 500


class Recording:
    """The same path is run twice: once to encode, and once to decode."""

    def __init__(self, seconds: int, tetrodes: int, spikes: int) -> None:
        rng = np.random.default_rng(0)
        self.times = np.arange(seconds * SAMPLES_A_SECOND) / SAMPLES_A_SECOND
        self.position = roam(self.times, SIDES).round(2)
        self.bins = grid(SIDES, 2)
        self.encoding, self.decoding = [], []
        for _ in range(tetrodes):
            fired = PlaceCells(rng, SIDES).fire(2 * spikes, self.times, self.position)
            when, marks = fired["spike_times"].round(6), fired["marks"].round(2)
            self.encoding.append({"spike_times": when[::2], "marks": marks[::2], "mark_std": 24})
            self.decoding.append({"spike_times": when[1::2], "marks": marks[1::2]})
        self.track = {"position_time": self.times, "position": self.position[:, 0]}
        self.request = {"time_bin_edges": self.times, "electrodes": self.decoding}

    def at(self, times: Any) -> Any:
        return interpolate(times, self.times, self.position)

    def between(self, start: float, end: float) -> list[dict[str, Any]]:
        spans = [slice(*np.searchsorted(e["spike_times"], [start, end])) for e in self.decoding]
        return [
            {k: v[span] for k, v in e.items()} for e, span in zip(self.decoding, spans, strict=True)
        ]


class Peer:
    """Decodes the first rows only. Its fit and its compiling are not timed."""

    def __init__(self, data: Recording) -> None:
        from tests.bench import jax_kde as kde

        self.kde, self.data = kde, data
        self.samples = kde.on_device(data.position.T)
        self.marks = [kde.on_device(e["marks"].T) for e in data.encoding]
        self.places = [kde.on_device(data.at(e["spike_times"]).T) for e in data.encoding]
        bins = kde.on_device(data.bins)
        occupancy = kde.sums_in_blocks(bins, self.samples)
        self.kernels = [kde.position_kernel(at.T, bins.T, occupancy) for at in self.places]
        self.ground = np.asarray(sum(kernel.sum(0) for kernel in self.kernels))
        self.every_place = kde.on_device(np.concatenate(self.places, axis=1))

    def spikes_in(self, rows: int) -> Any:
        """For each tetrode: its spikes' rows, and their marks and places padded to one length."""
        spikes = self.data.between(0, self.data.times[rows])
        most = max(len(e["marks"]) for e in spikes)
        for e in spikes:
            padding = (0, most - len(e["marks"])), (0, 0)
            padded = (np.pad(a, padding) for a in (e["marks"], self.data.at(e["spike_times"])))
            yield np.searchsorted(self.data.times, e["spike_times"], "right") - 1, *padded

    def everywhere(self, rows: int, spikes: Any) -> Any:
        total = np.tile(-self.ground, (rows, 1))
        for (row, marks, _), columns, kernel in zip(spikes, self.marks, self.kernels, strict=True):
            terms = self.kde.INTENSITIES["differences"](marks.astype(np.float32), columns, kernel)
            np.add.at(total, row, np.asarray(terms)[: len(row)])
        return total, total.argmax(1)

    def local(self, rows: int, spikes: Any) -> Any:
        kde = self.kde
        at = kde.on_device(self.data.position[:rows])
        total = -np.array(
            kde.sums_in_blocks(at, self.every_place) / kde.sums_in_blocks(at, self.samples)
        )
        for (row, marks, where), columns, places in zip(
            spikes, self.marks, self.places, strict=True
        ):
            occupancy = kde.sums_in_blocks(kde.on_device(where), self.samples)
            terms = kde.local_terms(marks, where, columns, places, occupancy)
            np.add.at(total, row, np.asarray(terms)[: len(row)])
        return total

    def measure(self, decode: Any, rows: int) -> tuple[float, Any, str]:
        """Scaled up by rows or by padded spikes, whichever favours the peer."""
        spikes = list(self.spikes_in(rows))
        seconds, (answer,) = timed(lambda _: decode(rows, spikes), 1)
        real, padded = (sum(len(each[i]) for each in spikes) for i in (0, 1))
        everything = sum(len(e["marks"]) for e in self.data.decoding)
        scale = min(len(self.data.times) / rows, everything / padded)
        return (
            seconds * scale,
            answer,
            f"peer: {rows:,} rows and {real:,} spikes, times {scale:,.0f}",
        )


def ask(akin: Daemon, route: str, body: bytes) -> tuple[float, float, Any]:
    start = time.perf_counter()
    reply = akin.send("POST", f"{PATH}/{route}", body, headers={"Accept": NPY})
    seconds = time.perf_counter() - start
    assert reply.ok, reply.text
    return engine_seconds(reply), seconds, np.load(io.BytesIO(reply.content))


def closed_loop(bench: Bench, akin: Daemon, data: Recording, offline: bytes) -> None:
    moments = np.sort(np.concatenate([e["spike_times"] for e in data.decoding]))[:5001:10]
    options = {"half_open": True, "rate_scale": 10}
    bodies = [
        to_json({"time_bin_edges": edges, "electrodes": data.between(*edges)} | options)
        for edges in zip(moments, moments[1:], strict=False)
    ]

    def measure(circumstance: str, goes_on: Any) -> list[bytes]:
        times: list[float] = []
        answers = [b""] * len(bodies)
        with closing(ThinClient(akin, f"{PATH}/likelihood", "application/json")) as client:
            while len(times) < len(bodies) or goes_on():
                turn, start = len(times) % len(bodies), time.perf_counter()
                answers[turn] = client.post(bodies[turn])
                times.append(time.perf_counter() - start)
        name = f"closed loop, {len(data.decoding)} tetrodes, 10 spikes, p99{circumstance}"
        note = f"p50 {np.median(times) * 1000:.3g} ms"
        bench.record(Row(name, float(np.quantile(times, 0.99)), note=note))
        return answers

    alone = measure("", lambda: False)
    with ThreadPoolExecutor(1) as thread:
        job = thread.submit(ask, akin, "likelihood", offline)
        assert measure(", beside an offline job", lambda: not job.done()) == alone
        job.result()


def run(bench: Bench) -> None:
    seconds, tetrodes, spikes = bench.size((3600, 32, 20_000), (60, 4, 2000))
    data = Recording(seconds, tetrodes, spikes)
    peer = Peer(data)
    label = f"recording {seconds:,} s x {tetrodes} tetrodes"
    track, request = to_json(data.track)[:-1] + b",", to_json(data.request)[1:]
    fit = {"position_bin_centers": data.bins, "position_std": 6, "electrodes": data.encoding}
    with bench.daemon() as akin:
        body, start = track + to_json(fit)[1:], time.perf_counter()
        akin.put(PATH, body)
        took, note = time.perf_counter() - start, f"{len(body) / 1e6:.0f} MB of JSON"
        bench.record(Row(f"{label}, fit", took, peak_bytes=memory_bytes(akin), note=note))

        offline = b'{"output": "best",' + request
        engine, http, best = ask(akin, "likelihood", offline)
        peer_seconds, (total, _), note = peer.measure(peer.everywhere, bench.size(30_000, 3000))
        chosen = total[np.arange(len(total)), best[: len(total)]]
        np.testing.assert_allclose(chosen, total.max(1), atol=2e-4, rtol=1e-6)
        row = Row(
            f"{label}, non-local",
            engine,
            "JAX FP32",
            peer_seconds,
            bench.size(3, None),
            http,
            note=note,
        )
        row.peak_bytes = memory_bytes(akin)
        bench.record(row)

        engine, http, values = ask(akin, "likelihood/local", track + request)
        peer_seconds, total, note = peer.measure(peer.local, 400)
        np.testing.assert_allclose(values[: len(total)], total, atol=2e-4, rtol=1e-6)
        row = Row(
            f"{label}, local",
            engine,
            "JAX FP32",
            peer_seconds,
            bench.size(50, None),
            http,
            note=note,
        )
        row.peak_bytes = memory_bytes(akin)
        bench.record(row)

        closed_loop(bench, akin, data, offline)
