"""Decoders of position from spikes. Fields have the names that the daemon gives them."""

from collections.abc import Sequence
from typing import Any, TypedDict

from numpy.typing import ArrayLike

from akin.connection import Connection, given, path_of
from akin.encoding import NPY, Array, Body, as_numbers, npy_bytes, to_json
from akin.results import Likelihood, only_known


class Electrode(TypedDict, total=False):
    spike_times: ArrayLike
    marks: ArrayLike
    positions: ArrayLike
    weights: ArrayLike
    mark_std: ArrayLike
    n_features: int
    mean_rate: float


def decoder_body(fields: dict[str, Any]) -> Body:
    return Body("application/json", to_json(fields).encode())


class Decoder:
    """`options` are the route's other fields, such as `rate_scale`, `half_open` and `output`."""

    def __init__(self, connection: Connection, name: str) -> None:
        self.name = name
        self._connection = connection
        self._path = path_of("decoders", name)

    def info(self) -> dict[str, Any]:
        """Sizes as numbers; `occupancy`, `mean_rates` and the like as arrays."""
        arrays = self._connection.arrays("GET", self._path)
        return {name: array if array.ndim else array.item() for name, array in arrays.items()}

    def append(
        self,
        *,
        position: ArrayLike | None = None,
        position_time: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        electrodes: Sequence[Electrode] | None = None,
    ) -> None:
        """Continues the recording, with every electrode or none."""
        fields = given(
            position=position, position_time=position_time, weights=weights, electrodes=electrodes
        )
        self._connection.call("POST", f"{self._path}/append", decoder_body(fields))

    def intensity(self, marks: ArrayLike, electrode: int = 0, **options: Any) -> Array:
        """The log intensity, with a row for each spike and a column for each position bin."""
        body = Body(NPY, npy_bytes(as_numbers(marks, "marks")))
        params = given(electrode=electrode, **options)
        arrays = self._connection.arrays("POST", f"{self._path}/intensity", body, params)
        return arrays["log_intensity"]

    def likelihood(
        self, time_bin_edges: ArrayLike, electrodes: Sequence[Electrode], **options: Any
    ) -> Likelihood:
        """How well each position bin explains the spikes of each time bin."""
        arrays = self._post(
            "likelihood", time_bin_edges=time_bin_edges, electrodes=electrodes, **options
        )
        return Likelihood(**only_known(Likelihood, arrays))

    def local_likelihood(
        self,
        time_bin_edges: ArrayLike,
        electrodes: Sequence[Electrode],
        *,
        position: ArrayLike,
        position_time: ArrayLike,
        **options: Any,
    ) -> Array:
        """The log likelihood of each time bin at the animal's own position."""
        return self._post(
            "likelihood/local",
            time_bin_edges=time_bin_edges,
            electrodes=electrodes,
            position=position,
            position_time=position_time,
            **options,
        )["log_likelihood"]

    def _post(self, route: str, **fields: Any) -> dict[str, Array]:
        body = decoder_body(given(**fields))
        return self._connection.arrays("POST", f"{self._path}/{route}", body)
