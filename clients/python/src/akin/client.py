"""The daemon: where collections and decoders are made, found and deleted."""

import os
from collections.abc import Sequence
from typing import Any, Literal

from numpy.typing import ArrayLike

from akin.collection import Collection
from akin.connection import Connection, given, path_of
from akin.decoder import Decoder, Electrode, decoder_body

DEFAULT_URL = "http://127.0.0.1:6333"

Distance = Literal["Cosine", "Dot", "Euclid", "Manhattan", "Leaf"]


class Client:
    """`url` and `api_key` default to $AKIN_URL and $AKIN_API_KEY. `timeout` is the seconds of
    silence after which a request is given up. With `stale`, a cluster answers reads without a
    quorum, and they may miss recent writes. Use one client in each thread."""

    def __init__(
        self,
        url: str | None = None,
        api_key: str | None = None,
        timeout: float | None = None,
        *,
        stale: bool = False,
    ) -> None:
        self.connection = Connection(
            url or os.environ.get("AKIN_URL") or DEFAULT_URL,
            api_key or os.environ.get("AKIN_API_KEY"),
            timeout,
            stale,
        )

    def __enter__(self) -> "Client":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self.connection.session.close()

    def request(self, method: str, path: str, body: Any = None, **params: Any) -> Any:
        """The JSON result of any route. `body` may hold arrays; `params` go in the query string."""
        return self.connection.call(method, "/" + path.lstrip("/"), body, params)

    def collection(self, name: str, using: str | None = None) -> Collection:
        """A collection that exists; `using` names one of its vectors."""
        return Collection(self.connection, name, using)

    def create_collection(
        self, name: str, size: int, distance: Distance = "Cosine", using: str | None = None
    ) -> Collection:
        """For "Leaf", `size` is the number of trees. A name that is taken is refused."""
        vector = {"size": size, "distance": distance}
        vectors = {using: vector} if using else vector
        self.connection.call("PUT", path_of("collections", name), {"vectors": vectors})
        return self.collection(name, using)

    def delete_collection(self, name: str) -> bool:
        """Whether it existed."""
        return bool(self.connection.call("DELETE", path_of("collections", name)))

    def decoder(self, name: str) -> Decoder:
        """A decoder that exists."""
        return Decoder(self.connection, name)

    def create_decoder(
        self,
        name: str,
        *,
        position_bin_centers: ArrayLike,
        position_std: ArrayLike,
        electrodes: Sequence[Electrode],
        position: ArrayLike | None = None,
        position_time: ArrayLike | None = None,
        weights: ArrayLike | None = None,
        **options: Any,
    ) -> Decoder:
        """Fits a decoder to a recording. A position that is NaN is a gap."""
        fields = given(
            position_bin_centers=position_bin_centers,
            position_std=position_std,
            electrodes=electrodes,
            position=position,
            position_time=position_time,
            weights=weights,
            **options,
        )
        self.connection.call("PUT", path_of("decoders", name), decoder_body(fields))
        return self.decoder(name)

    def delete_decoder(self, name: str) -> bool:
        """Whether it existed."""
        return bool(self.connection.call("DELETE", path_of("decoders", name)))
