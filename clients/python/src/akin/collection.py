"""One vector of a collection: adding rows, searching them, and forests."""

import math
import os
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from decimal import Decimal
from itertools import chain
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from akin import encoding, frames
from akin.connection import Connection, given, path_of
from akin.encoding import Array, Body, Points, as_numbers
from akin.results import Classes, Hits, Neighbors, Outliers, Scores

Json = Mapping[str, Any]
Rows = ArrayLike | Json | Sequence[Json]  # a data frame is array-like

# The daemon takes 32 KB of request line and headers, and a byte of a URL may need three.
LONGEST_OPTIONS_IN_URL = 2000


def _input(features: bool) -> str | None:
    return "features" if features else None


def _one_a_row(values: Iterable[Any] | None, what: str, rows: int) -> list[Any] | None:
    if values is None:
        return None
    if what == "payloads" and frames.is_frame(values):
        values = frames.payloads_of(frames.columns_of(values)) or [{}] * rows
    if isinstance(values, Mapping | str) or hasattr(values, "columns"):
        raise TypeError(f"{what}: expected a list with an item for each row")
    listed = values.tolist() if isinstance(values, np.ndarray) else list(values)
    if len(listed) != rows:
        raise ValueError(f"{what}: expected {rows}, one for each row, got {len(listed)}")
    return listed


def _model_file(model: Any) -> bytes:
    if isinstance(model, str | os.PathLike):
        return Path(model).read_bytes()
    if isinstance(model, bytes | bytearray):
        return bytes(model)
    booster = model.get_booster() if hasattr(model, "get_booster") else model
    booster = getattr(booster, "booster_", booster)
    if hasattr(booster, "model_to_string"):
        return str(booster.model_to_string()).encode()
    if hasattr(booster, "save_raw"):
        return bytes(booster.save_raw("json"))
    raise TypeError(
        f"expected a fitted XGBoost or LightGBM model, got a {type(model).__name__}; "
        "for scikit-learn's forests, add the leaves that apply() returns"
    )


def _dicts(rows: Any) -> list[Json] | None:
    if isinstance(rows, Mapping):
        return [rows]
    is_listed = isinstance(rows, Sequence) and len(rows) > 0 and isinstance(rows[0], Mapping)
    return list(rows) if is_listed else None


def _ids(values: Iterable[Any]) -> Array:
    texts = [str(value) for value in values]
    is_numbered = all(len(text) < 32 for text in texts)  # a UUID has 32 digits
    return (
        np.array([int(Decimal(text)) for text in texts], np.uint64)
        if is_numbered
        else np.array(texts)
    )


def _labels(values: list[Any]) -> Array:
    """NumPy would turn a mix of types into text, and large integers into floats."""
    array = np.array(values)
    is_faithful = all(type(a) is type(b) for a, b in zip(values, array.tolist(), strict=True))
    return array if is_faithful else np.array(values, dtype=object)


class Collection:
    """Queries are a matrix, or one vector, which counts as a matrix of one row. `filter` and
    `params` are Qdrant's, as dicts. `features=True` says that rows are raw features, which the
    stored model turns into leaves: a matrix in its order, or a data frame or dicts by name."""

    def __init__(self, connection: Connection, name: str, using: str | None = None) -> None:
        self.name = name
        self.using = using
        self._connection = connection
        self._path = path_of("collections", name)

    def count(self, filter: Json | None = None) -> int:
        body = given(filter=filter)
        return int(self._connection.call("POST", f"{self._path}/points/count", body)["count"])

    def add(
        self,
        vectors: Rows,
        ids: Iterable[Any] | None = None,
        payloads: Iterable[Json | None] | None = None,
        *,
        features: bool = False,
    ) -> Array:
        """Stores every row or none, and returns their ids. A point with the same id is replaced.
        Without `ids`, they count on from the highest in the collection. In a data frame of
        features, the columns that the model does not name join the payload."""
        names = self._feature_columns(vectors) if features else []
        dicts = _dicts(vectors) if features else None
        rows: Any = vectors if names else dicts or np.atleast_2d(as_numbers(vectors, "vectors"))
        id_list = _one_a_row(ids, "ids", len(rows))
        payload_list = _one_a_row(payloads, "payloads", len(rows))
        if len(rows) == 0:
            return np.empty(0, np.uint64)
        step = encoding.rows_in_a_block((1, len(dicts[0])) if dicts else rows.shape)
        parts = [slice(start, start + step) for start in range(0, len(rows), step)]

        def lines() -> Iterator[bytes]:
            for part in parts:
                block = Points(None, id_list and id_list[part], payload_list and payload_list[part])
                if names:
                    block = frames.with_frame(block, getattr(rows, "iloc", rows)[part], names)
                else:
                    block = (
                        replace(block, features=rows[part])
                        if dicts
                        else replace(block, vectors=rows[part])
                    )
                yield encoding.json_lines(block, is_exact=features)

        params = given(using=self.using, input=_input(features))
        if id_list is None and payload_list is None and not names and not dicts:
            header = encoding.npy_header(rows.shape, rows.dtype)
            body = Body(encoding.NPY, chain([header], (rows[part].tobytes() for part in parts)))
        else:
            body = Body(encoding.JSON_LINES, lines())
            params["id_column"] = "id" if id_list else ""  # so that an id of None is refused
        result = self._connection.call("POST", f"{self._path}/points/import", body, params)
        if id_list is None:
            return np.uint64(result["first_id"]) + np.arange(len(rows), dtype=np.uint64)
        return _ids(id_list)

    def search(
        self,
        queries: Rows,
        limit: int = 10,
        *,
        filter: Json | None = None,
        params: Json | None = None,
        features: bool = False,
        with_payload: bool | Sequence[str] = False,
    ) -> Hits:
        """The best `limit` points for each query, or all that pass the filter if fewer do."""
        path = f"{self._path}/points/query/matrix"
        options = {"limit": limit, "filter": filter, "params": params}
        if with_payload is False:
            arrays = self._connection.arrays(
                "POST", path, *self._queries(queries, features, **options)
            )
            return Hits(arrays["ids"], arrays["scores"])
        # As JSON, since .npy would pad every payload to the length of the longest.
        request = self._queries(queries, features, with_payload=with_payload, **options)
        result = self._connection.call("POST", path, *request)
        scores = np.array(result["scores"], np.float32)
        ids = _ids(chain.from_iterable(result["ids"])).reshape(scores.shape)
        return Hits(ids, scores, result.get("payloads", []))

    def neighbors(
        self,
        limit: int = 10,
        *,
        filter: Json | None = None,
        params: Json | None = None,
        include_self: bool = False,
    ) -> Neighbors:
        """The nearest-neighbour graph of the points that pass the filter."""
        body = given(
            using=self.using, limit=limit, filter=filter, params=params, include_self=include_self
        )
        arrays = self._connection.arrays("POST", f"{self._path}/points/neighbors", body)
        return Neighbors(arrays["ids"], arrays["neighbors"], arrays["scores"])

    def scores(
        self,
        queries: Rows,
        *,
        filter: Json | None = None,
        params: Json | None = None,
        features: bool = False,
    ) -> Scores:
        """The score of every point for each query."""
        request = self._queries(queries, features, filter=filter, params=params)
        arrays = self._connection.arrays("POST", f"{self._path}/points/scores", *request)
        return Scores(arrays["ids"], arrays["scores"])

    def classes(
        self,
        queries: Rows,
        key: str,
        limit: int | None = None,
        *,
        filter: Json | None = None,
        params: Json | None = None,
        features: bool = False,
    ) -> Classes:
        """Scores grouped by the payload field `key`, and a vote: of each query's best `limit`
        points, or of all."""
        request = self._queries(
            queries, features, key=key, limit=limit, filter=filter, params=params
        )
        # As JSON, since .npy cannot tell the class true from "true", or no vote from "null".
        result = self._connection.call("POST", f"{self._path}/points/classes", *request)
        shape = len(result["vote"]), len(result["classes"])
        return Classes(
            classes=_labels(result["classes"]),
            vote=_labels(result["vote"]),
            count=np.array(result["count"], np.int64).reshape(shape),
            **{
                name: np.array(result[name], float).reshape(shape)
                for name in ("sum", "sum_squares", "max")
            },
        )

    def mean(
        self,
        queries: Rows,
        key: str,
        limit: int | None = None,
        *,
        filter: Json | None = None,
        params: Json | None = None,
        features: bool = False,
    ) -> Array:
        """For each query, the mean of the payload field `key`, weighted by score."""
        request = self._queries(
            queries, features, key=key, limit=limit, filter=filter, params=params
        )
        arrays = self._connection.arrays("POST", f"{self._path}/points/mean", *request)
        return np.asarray(arrays["mean"])

    def outliers(self, key: str, *, filter: Json | None = None) -> Outliers:
        """How unusual each point of a forest is among those with its value of the field `key`."""
        body = given(using=self.using, key=key, filter=filter)
        arrays = self._connection.arrays("POST", f"{self._path}/points/outliers", body)
        return Outliers(arrays["ids"], arrays["raw"], arrays["scaled"])

    def create_index(self, type: str | None = None, **settings: Any) -> dict[str, Any]:
        """Trains a vector index, waits for it, and describes it, with its measured `recall`."""
        body = given(type=type, using=self.using, **settings)
        path = f"{self._path}/vector-index"
        index: dict[str, Any] = self._connection.call("PUT", path, body, {"wait": True})
        if index["state"] == "failed":
            raise RuntimeError(f"the index could not be trained: {index['error']}")
        return index

    def set_model(self, model: Any, **options: Any) -> dict[str, Any]:
        """Stores an XGBoost or LightGBM model: a Booster, a fitted estimator, or a saved file's
        path or bytes. `trees=N` keeps only the first N. `missing=V` names a value that means
        missing, which an XGBoost estimator knows by itself."""
        body = Body("application/octet-stream", _model_file(model))
        missing = getattr(model, "missing", None)
        if missing is not None and not math.isnan(missing):
            options.setdefault("missing", missing)
        params = given(using=self.using, **options)
        return dict(self._connection.call("PUT", f"{self._path}/model", body, params))

    def leaves(self, features: Rows) -> Array:
        """The leaf of each tree of the stored model, for each row of features."""
        request = self._queries(features, True)
        arrays = self._connection.arrays("POST", f"{self._path}/model/leaves", *request)
        return np.asarray(arrays["leaves"])

    def _feature_columns(self, rows: Any) -> list[str]:
        """Those of a data frame that the stored model names."""
        if not frames.is_frame(rows):
            return []
        model = self._connection.call("GET", f"{self._path}/model", None, given(using=self.using))
        return frames.features_among(rows.columns, model.get("feature_names", []))

    def _queries(self, queries: Rows, features: bool, **options: Any) -> tuple[Any, Json]:
        """The body and the query string of a route that takes a matrix."""
        fields = given(using=self.using, input=_input(features), **options)
        if features and (names := self._feature_columns(queries)):
            columns = frames.columns_of(queries)
            return fields | {"queries": frames.records_of({n: columns[n] for n in names})}, {}
        if features and (dicts := _dicts(queries)):
            return fields | {"queries": dicts}, {}
        rows = np.atleast_2d(as_numbers(queries, "queries"))
        if len(encoding.to_json(fields)) > LONGEST_OPTIONS_IN_URL:
            return fields | {"queries": rows.reshape(len(rows), np.prod(rows.shape[1:]))}, {}
        return Body(encoding.NPY, encoding.npy_bytes(rows)), fields
