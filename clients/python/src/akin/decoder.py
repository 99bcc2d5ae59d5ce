"""Decoders of position from spikes. Fields have the names that the daemon gives them."""

import io
from collections.abc import Sequence
from typing import Any, TypedDict

import numpy as np
from numpy.typing import ArrayLike

from akin.connection import Connection, given, path_of
from akin.encoding import NPY, NPZ, Array, Body, as_numbers, npy_bytes
from akin.results import Likelihood, PlaceFields, Posterior, only_known


class Electrode(TypedDict, total=False):
    spike_times: ArrayLike
    marks: ArrayLike
    positions: ArrayLike
    weights: ArrayLike
    mark_std: ArrayLike
    n_features: int
    mean_rate: float


def decoder_body(fields: dict[str, Any]) -> Body:
    arrays = {name: value for name, value in fields.items() if name != "electrodes"}
    for number, electrode in enumerate(fields.get("electrodes", [])):
        # A silent electrode sends an array too, so that the daemon can check how many there are.
        for name, value in (given(**electrode) or {"spike_times": []}).items():
            arrays[f"electrodes.{number}.{name}"] = value
    stream = io.BytesIO()
    typed: Any = {k: v if isinstance(v, str) else as_numbers(v, k) for k, v in arrays.items()}
    np.savez(stream, **typed)
    return Body(NPZ, stream.getvalue())


class Decoder:
    """`options` are the route's other fields, such as `rate_scale`, `half_open` and `output`."""

    def __init__(self, connection: Connection, name: str) -> None:
        self.name = name
        self._connection = connection
        self._path = path_of("decoders", name)

    def info(self) -> dict[str, Any]:
        """Sizes as numbers; `occupancy`, `mean_rates` and the like as arrays; `warnings`."""
        info = self._connection.arrays("GET", self._path)
        return info | {"warnings": info["warnings"].tolist()}

    def place_fields(self) -> PlaceFields:
        arrays = self._connection.arrays("GET", f"{self._path}/fields")
        return PlaceFields(**only_known(PlaceFields, arrays))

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
        return np.asarray(arrays["log_intensity"])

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
        arrays = self._post(
            "likelihood/local",
            time_bin_edges=time_bin_edges,
            electrodes=electrodes,
            position=position,
            position_time=position_time,
            **options,
        )
        return np.asarray(arrays["log_likelihood"])

    def posterior(
        self,
        time_bin_edges: ArrayLike | None = None,
        electrodes: Sequence[Electrode] | None = None,
        *,
        log_likelihood: ArrayLike | None = None,
        **options: Any,
    ) -> Posterior:
        """Where the animal was, given spikes or else a `log_likelihood`, and a model of movement:
        `movement_var` or `movement`, `state_transition`, `prior` and `smooth`."""
        arrays = self._post(
            "posterior",
            time_bin_edges=time_bin_edges,
            electrodes=electrodes,
            log_likelihood=log_likelihood,
            **options,
        )
        return Posterior(**only_known(Posterior, arrays))

    def _post(self, route: str, **fields: Any) -> dict[str, Any]:
        body = decoder_body(given(**fields))
        return self._connection.arrays("POST", f"{self._path}/{route}", body)
