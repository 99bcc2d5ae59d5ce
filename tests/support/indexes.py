"""Asking a vector index, and telling whether it was the index that answered."""

import contextlib
import re
import time
from collections.abc import Callable, Iterator
from typing import Any

from tests.support.daemon import PATIENCE_SECONDS, Daemon


def train(akin: Daemon, path: str, **settings: Any) -> Any:
    return akin.put(f"{path}/vector-index?wait=true", settings)


def search(
    akin: Daemon, path: str, queries: Any, limit: int = 10, where: Any = None, **params: Any
) -> Any:
    body = {"queries": queries, "limit": limit, "filter": where, "params": params}
    return akin.post(f"{path}/points/query/matrix", body)["ids"]


def state_when(akin: Daemon, path: str, is_reached: Callable[[Any], bool]) -> Any:
    """Waits for the background. The state is empty while there is no index."""
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not is_reached(
        state := akin.send("GET", f"{path}/vector-index").json().get("result", {})
    ):
        assert time.monotonic() < deadline, state
        time.sleep(0.05)
    return state


def caught_up(akin: Daemon, path: str) -> Any:
    points = akin.get(path)["points_count"]
    return state_when(akin, path, lambda state: state.get("indexed_points") == points)


def scanned_queries(akin: Daemon) -> int:
    """How many have been answered by an exact scan, on any back end."""
    text = akin.send("GET", "/metrics").text
    sums = re.findall(
        r'^akin_operation_batch_size_sum\{.*"dense_top".*\} (\S+)$', text, re.MULTILINE
    )
    return round(sum(map(float, sums)))


@contextlib.contextmanager
def by_index(akin: Daemon, but_for: int = 0) -> Iterator[None]:
    before = scanned_queries(akin)
    yield
    assert scanned_queries(akin) - before <= but_for
