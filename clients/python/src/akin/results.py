"""What the daemon computes. Ids are uint64, or text if any of them is a UUID."""

from dataclasses import dataclass
from typing import Any

from akin.encoding import Array


@dataclass(frozen=True)
class Hits:
    """A row for each query, best first."""

    ids: Array
    scores: Array


@dataclass(frozen=True)
class Scores:
    """`scores` has a row for each query, and a column for each of `ids`."""

    ids: Array
    scores: Array


@dataclass(frozen=True)
class Classes:
    """The matrices have a row for each query, and a column for each of `classes`."""

    classes: Array
    vote: Array
    count: Array
    sum: Array
    sum_squares: Array
    max: Array


@dataclass(frozen=True)
class Likelihood:
    """A row for each time bin. `log_likelihood` is None with `output="best"`."""

    most_likely_bin: Array
    spike_count: Array
    log_likelihood: Array | None = None


def only_known(kind: Any, arrays: dict[str, Any]) -> dict[str, Any]:
    """Leaves out what a newer daemon has added to a reply."""
    return {name: array for name, array in arrays.items() if name in kind.__dataclass_fields__}
