"""The filter and the smoother beside JAX, and an hour of them in bounded memory."""

import io
import statistics
import time
from typing import Any

import numpy as np

from tests.bench.harness import Bench, Row, engine_seconds, memory_bytes, timed
from tests.support.daemon import NPY, Daemon
from tests.support.kde import PlaceCells, grid, random_walk, roam, to_npz

PATH = "/decoders/rat"
STATES = np.array([[0.98, 0.02], [0.02, 0.98]])
ROWS_A_SECOND = 500


def fit(akin: Daemon, sides: list[float], rows: int, tetrodes: int) -> tuple[Any, Any]:
    """Fits ten minutes, and gives the request that decodes `rows` more, with the true path."""
    rng = np.random.default_rng(0)
    cells = [PlaceCells(rng, sides) for _ in range(tetrodes)]
    times = np.arange(30_000) / 50
    body = {"position_bin_centers": grid(sides, 2), "position_std": 6}
    body |= {"position_time": times, "position": roam(times, sides)}
    body["electrodes"] = [c.fire(6000, times, roam(times, sides)) | {"mark_std": 24} for c in cells]
    akin.delete(PATH)
    akin.put(PATH, to_npz(body))
    edges = np.arange(rows + 1) / ROWS_A_SECOND
    path = roam(edges, sides)
    spikes = [c.fire(10 * rows // ROWS_A_SECOND, edges, path) for c in cells]
    return {
        "time_bin_edges": edges,
        "electrodes": spikes,
        "half_open": True,
        "rate_scale": 0.1,
    }, path


def beside_jax(bench: Bench, akin: Daemon, sides: list[float]) -> None:
    from tests.bench import jax_hmm
    from tests.bench.jax_kde import on_device

    centers = grid(sides, 2)
    rows = bench.size(4_000_000, 500_000) // len(centers)
    request, _ = fit(akin, sides, rows, 8)
    logs = akin.arrays(f"{PATH}/likelihood", to_npz(request))["log_likelihood"]
    body = to_npz({"log_likelihood": logs, "state_transition": STATES})
    http, replies = timed(
        lambda _: akin.send("POST", f"{PATH}/posterior", body, headers={"Accept": NPY}), 5
    )
    # Subnormal weights would slow the peer down, and add nothing.
    walk = random_walk(centers, 6)
    given = on_device(np.where(walk > 1e-18, walk, 0)), on_device(STATES)
    peer, answers = timed(lambda _: np.asarray(jax_hmm.smooth(logs, *given)), 3)
    found = np.load(io.BytesIO(replies[0].content))
    np.testing.assert_allclose(found, answers[0].reshape(rows, -1), atol=1e-4)
    shape = " x ".join(str(int(side // 2)) for side in sides)
    engine = statistics.median(map(engine_seconds, replies))
    name = f"filter and smoother, {rows:,} rows x {shape} bins, two states"
    bench.record(Row(name, engine, "JAX FP32", peer, bench.size(5, None), http))


def an_hour(bench: Bench) -> None:
    seconds, sides = bench.size(3600, 12), [100.0, 100.0]
    with bench.daemon() as akin:
        request, path = fit(akin, sides, seconds * ROWS_A_SECOND, 8)
        body = to_npz(request | {"state_transition": STATES, "output": "best"})
        start = time.perf_counter()
        best = akin.arrays(f"{PATH}/posterior", body)["most_likely_bin"]
        took, peak = time.perf_counter() - start, memory_bytes(akin)
    error = np.median(np.linalg.norm(grid(sides, 2)[best] - path[:-1], axis=1))
    assert error < 10
    name = f"posterior from spikes, {seconds:,} s at 2 ms x 50 x 50 bins, 8 tetrodes, best bins"
    bench.record(Row(name, took, peak_bytes=peak, note=f"median error {error:.1f} cm"))


def run(bench: Bench) -> None:
    with bench.daemon() as akin:
        for sides in [400.0], [1800.0], [60.0, 60.0]:
            beside_jax(bench, akin, sides)
    an_hour(bench)
