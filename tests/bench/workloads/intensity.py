"""The log joint mark intensity of one spike and of many, beside jitted JAX."""

import io
from contextlib import closing
from typing import Any

import numpy as np

from tests.bench.harness import Bench, Row, engine_seconds, memory_bytes, timed
from tests.bench.thin_client import ThinClient
from tests.support.daemon import NPY, to_npy
from tests.support.kde import PlaceCells, assert_logs_close, grid, interpolate, roam

ROUTE = "/decoders/bench/intensity"


class Peer:
    def __init__(self, body: dict[str, Any]) -> None:
        from tests.bench import jax_kde

        self.kde = jax_kde
        (spikes,) = body["electrodes"]
        places = interpolate(spikes["spike_times"], body["position_time"], body["position"])
        bins = jax_kde.on_device(body["position_bin_centers"])
        occupancy = jax_kde.sums_in_blocks(bins, jax_kde.on_device(body["position"].T))
        self.kernel = jax_kde.position_kernel(jax_kde.on_device(places), bins.T, occupancy)
        self.marks = jax_kde.on_device(spikes["marks"].T)

    def fastest(self, batches: Any, replies: list[bytes]) -> tuple[str, float]:
        """Times each form on the batches that gave `replies`. The exact form checks them."""

        def measure(form: str) -> float:
            intensity = self.kde.INTENSITIES[form]
            seconds, found = timed(
                lambda i: np.asarray(intensity(batches[i], self.marks, self.kernel)), len(replies)
            )
            for reply, expected in zip(replies, found, strict=True):
                if form == "differences":
                    assert_logs_close(np.load(io.BytesIO(reply)), expected)
            return seconds

        seconds, form = min((measure(form), form) for form in self.kde.INTENSITIES)
        return f"JAX FP32, {form}", seconds


def run(bench: Bench) -> None:
    on_gpu = bench.backend == "gpu"
    sides, spikes, batch = ([100.0, 100.0], 100_000, 10_000) if on_gpu else ([1000.0], 20_000, 1000)
    spikes, batch = bench.size((spikes, batch), (spikes // 5, batch // 5), (400, 24))
    rng = np.random.default_rng(0)
    times = np.arange(bench.size(30_000, 30_000, 3000)) / 50
    position = roam(times, sides)
    cells = PlaceCells(rng, sides)
    body: dict[str, Any] = {
        "position_bin_centers": grid(sides, 2),
        "position_std": 6,
        "position_time": times,
        "position": position,
        "electrodes": [cells.fire(spikes, times, position) | {"mark_std": 24}],
    }
    peer = Peer(body)
    label = f"intensity {spikes:,} x {len(body['position_bin_centers']):,} bins"
    needed = bench.size(3 if on_gpu else 8, None)

    def fresh(repeats: int, count: int) -> tuple[Any, list[bytes]]:
        marks = rng.permutation(cells.fire((repeats + 1) * count, times, position)["marks"])
        batches = marks.astype(np.float32).reshape(-1, count, 4)
        return batches, [to_npy(queries) for queries in batches]

    with bench.daemon() as akin:
        akin.put("/decoders/bench", body)
        repeats = bench.size(301, 51, 2)
        batches, bodies = fresh(repeats, 1)
        with closing(ThinClient(akin, ROUTE, NPY)) as client:
            seconds, answers = timed(lambda i: client.post(bodies[i]), repeats)
        name, peer_seconds = peer.fastest(batches, answers)
        peak = memory_bytes(akin)
        bench.record(
            Row(f"{label}, one spike", seconds, name, peer_seconds, needed, peak_bytes=peak)
        )

        repeats = bench.size(9, 3, 1)
        batches, bodies = fresh(repeats, batch)
        headers = {"Accept": NPY, "Content-Type": NPY}
        http_seconds, replies = timed(
            lambda i: akin.send("POST", ROUTE, bodies[i], headers=headers), repeats
        )
        name, peer_seconds = peer.fastest(batches, [reply.content for reply in replies])
        # A streamed reply times only its first slice; this field is sent after the last.
        counts = [
            akin.send("POST", f"{ROUTE}?field=spikes_at_floor", marks, headers=headers)
            for marks in fresh(repeats, batch)[1]
        ]
        seconds = float(np.median([engine_seconds(reply) for reply in counts]))
        row = Row(f"{label}, {batch:,} spikes", seconds, name, peer_seconds, needed, http_seconds)
        row.peak_bytes = memory_bytes(akin)
        bench.record(row)
