"""Spreads a few points over segments, and merges them, through the public routes alone."""

from typing import Any

import numpy as np

from tests.support.daemon import Daemon
from tests.support.wire import eventually

# Deleting a payload this large makes a seal, or a merge, worth while.
BALLAST_BYTES = 1_200_000
SEALING_ID, MERGING_ID = 10**9, 10**9 + 1


def usage(akin: Daemon, path: str) -> Any:
    return akin.get("/stats")["collections"][path.removeprefix("/collections/")]


class Segmented:
    """A collection, and a plain list of its points in the order that their rows were written."""

    def __init__(self, akin: Daemon, name: str, size: int, distance: str) -> None:
        self.akin, self.path = akin, f"/collections/{name}"
        self.points: dict[int, Any] = {}
        akin.put(self.path, {"vectors": {"size": size, "distance": distance}})

    @property
    def ids(self) -> Any:
        return np.array(list(self.points))

    @property
    def rows(self) -> Any:
        return np.array(list(self.points.values()))

    @property
    def segments(self) -> int:
        return int(usage(self.akin, self.path)["segments"])

    def write(self, ids: Any, rows: Any) -> None:
        """Each point gets the payload {"n": its id}."""
        ids = [int(n) for n in ids]
        batch = {"ids": ids, "vectors": rows, "payloads": [{"n": n} for n in ids]}
        self.akin.put(f"{self.path}/points", {"batch": batch})
        for n, row in zip(ids, rows, strict=True):
            self.points.pop(n, None)
            self.points[n] = row

    def delete(self, ids: Any) -> None:
        self.akin.post(f"{self.path}/points/delete", {"points": ids})
        for n in ids:
            self.points.pop(int(n), None)

    def seal(self) -> None:
        """Makes a segment of the points written since the last one."""
        before = self.segments
        self._write_ballast(SEALING_ID)
        self.delete([SEALING_ID])
        eventually(lambda: self.segments > before)

    def merge(self) -> None:
        """Seals, and joins that segment with those before it that are no larger."""
        self._write_ballast(MERGING_ID)
        self.seal()
        before = usage(self.akin, self.path)["mapped_bytes"]
        self.delete([MERGING_ID])
        eventually(lambda: usage(self.akin, self.path)["mapped_bytes"] < before - BALLAST_BYTES / 2)

    def _write_ballast(self, n: int) -> None:
        payload = {"ballast": "x" * BALLAST_BYTES}
        point = {"id": n, "vector": next(iter(self.points.values())), "payload": payload}
        self.akin.put(f"{self.path}/points", {"points": [point]})
