"""Densities over a collection by the direct loop and by GEMM: where `auto` should change over."""

import io

import numpy as np

from tests.bench.harness import Bench, Row, engine_seconds
from tests.support.daemon import NPY, Daemon
from tests.support.kde import assert_logs_close


def compare(bench: Bench, akin: Daemon, path: str, size: int, count: int) -> None:
    batches = np.random.default_rng(count).standard_normal((5, count, size), np.float32)
    seconds, answers = {}, {}
    for method in "loop", "gemm", "auto":
        route = f"{path}/density?bandwidth=1&method={method}"
        replies = [akin.send("POST", route, batch, headers={"Accept": NPY}) for batch in batches]
        seconds[method] = float(np.median([engine_seconds(reply) for reply in replies]))
        answers[method] = [np.load(io.BytesIO(reply.content)) for reply in replies]
        assert_logs_close(answers[method], answers["loop"])
    note = f"loop {seconds['loop'] * 1000:.3g} ms, gemm {seconds['gemm'] * 1000:.3g} ms"
    bench.record(Row(f"density, {size} dimensions, {count} queries", seconds["auto"], note=note))


def run(bench: Bench) -> None:
    with bench.daemon() as akin:
        for size in bench.size([4, 8, 16, 32, 64, 256], [4, 64]):
            rows = np.random.default_rng(size).standard_normal((20_000, size), np.float32)
            path = akin.load(f"size-{size}", rows, "Euclid")
            for count in bench.size([1, 16, 256], [64]):
                compare(bench, akin, path, size, count)
