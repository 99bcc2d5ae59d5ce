"""Collections that are too large to hold in the benchmark's own memory."""

import io
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np

from tests.support.daemon import NPY, Daemon

SLICE_ROWS = 50_000


class Nearest:
    """Each query's best row by dot product, among the slices seen so far."""

    def __init__(self, queries: Any) -> None:
        self.queries = queries
        self.ids = np.zeros(len(queries), np.int64)
        self.scores = np.full(len(queries), -np.inf)

    def see(self, first: int, rows: Any) -> None:
        scores = self.queries @ rows.T
        better = scores.max(axis=1) > self.scores
        self.ids[better] = first + scores.argmax(axis=1)[better]
        self.scores[better] = scores.max(axis=1)[better]


def load_in_slices(
    akin: Daemon, name: str, count: int, make: Callable[[int, int], Any], nearest: Nearest
) -> tuple[str, float]:
    """One import of make(rows, seed) after another. Gives the path, and the daemon's seconds."""
    size = nearest.queries.shape[1]

    def body() -> Iterator[bytes]:
        header = io.BytesIO()
        np.lib.format.write_array_header_1_0(
            header, {"descr": "<f4", "fortran_order": False, "shape": (count, size)}
        )
        yield header.getvalue()
        for first in range(0, count, SLICE_ROWS):
            rows = make(min(SLICE_ROWS, count - first), first)
            nearest.see(first, rows)
            yield rows.tobytes()

    path = f"/collections/{name}"
    akin.put(path, {"vectors": {"size": size, "distance": "Dot"}})
    reply = akin.send("POST", f"{path}/points/import", body(), headers={"Content-Type": NPY})
    assert reply.status_code == 200 and reply.json()["result"]["imported"] == count, reply.text
    return path, reply.json()["time"]
