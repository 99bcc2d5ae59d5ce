"""What the daemon computes. Ids are uint64, or text if any of them is a UUID."""

from dataclasses import dataclass, field
from typing import Any

from akin.encoding import Array


@dataclass(frozen=True)
class Hits:
    """A row for each query, best first."""

    ids: Array
    scores: Array
    payloads: list[list[dict[str, Any]]] = field(default_factory=list)  # if asked for


@dataclass(frozen=True)
class Neighbors:
    """`neighbors` and `scores` have a row for each of `ids`, best first."""

    ids: Array
    neighbors: Array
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
class Outliers:
    """A value for each of `ids`. `scaled` counts deviations from the median of its class."""

    ids: Array
    raw: Array
    scaled: Array


@dataclass(frozen=True)
class Likelihood:
    """A row for each time bin. `log_likelihood` is None with `output="best"`."""

    most_likely_bin: Array
    spike_count: Array
    log_likelihood: Array | None = None


@dataclass(frozen=True)
class Posterior:
    """A row for each time bin. The columns of `posterior` are the position bins of each state in
    turn, and it is None with `output="best"`. `next_prior` is the `prior` that continues."""

    most_likely_bin: Array
    state_probability: Array
    marginal_log_likelihood: float
    next_prior: Array
    contradicted_rows: int
    posterior: Array | None = None


@dataclass(frozen=True)
class PlaceFields:
    """`rates` has a row for each electrode, in spikes per position sample."""

    position_bin_centers: Array
    occupancy: Array
    rates: Array
    sampling_interval: float


def only_known(kind: Any, arrays: dict[str, Any]) -> dict[str, Any]:
    """Leaves out what a newer daemon has added to a reply."""
    return {name: array for name, array in arrays.items() if name in kind.__dataclass_fields__}
