"""An HDF5 file as a table: one matrix, and the lists of the same length beside it."""

from collections.abc import Iterator
from math import prod
from pathlib import Path
from typing import Any

import h5py

from akin.encoding import Points, rows_in_a_block
from akin.frames import payloads_of
from akin.load.source import LoadError
from akin.load.table import VECTOR_NAMES, Kind, Layout, first_named, listing

# The files of ann-benchmarks keep their points in "train", and name their distance.
MATRIX_NAMES = [*VECTOR_NAMES, "train"]
DISTANCES = {"angular": "Cosine", "euclidean": "Euclid"}


def _holds_numbers(dataset: Any) -> bool:
    return dataset.dtype.kind in "biuf"


def _is_column(dataset: Any, matrix: Any) -> bool:
    return (
        dataset.parent == matrix.parent
        and dataset.shape in ((len(matrix),), (len(matrix), 1))
        and (_holds_numbers(dataset) or h5py.check_string_dtype(dataset.dtype) is not None)
    )


def _choose_matrix(datasets: dict[str, Any], asked: str | None) -> str:
    names = [name for name, found in datasets.items() if found.ndim > 1 and _holds_numbers(found)]
    wide = [name for name in names if prod(datasets[name].shape[1:]) > 1] or names
    if asked is not None:
        chosen = asked.strip("/") if asked.strip("/") in names else None
    else:
        chosen = wide[0] if len(wide) == 1 else first_named(wide, MATRIX_NAMES)
    if chosen is None:
        held = listing([f"{name} {dataset.shape}" for name, dataset in datasets.items()])
        raise LoadError(f"give --field with the name of a matrix of numbers. It holds {held}")
    return chosen


def _values(dataset: Any, rows: slice) -> list[Any]:
    readable = dataset if _holds_numbers(dataset) else dataset.asstr("utf-8")
    return list(readable[rows].ravel().tolist())


class Hdf5Table:
    def __init__(self, path: Path, field: str | None) -> None:
        # The cache must hold a band of compressed chunks, or each is inflated many times.
        file = h5py.File(path, rdcc_nbytes=64 << 20, rdcc_nslots=10007)
        items: dict[str, Any] = {}
        file.visititems(items.__setitem__)
        datasets = {name: item for name, item in items.items() if isinstance(item, h5py.Dataset)}
        self.matrix = _choose_matrix(datasets, field)
        matrix = datasets.pop(self.matrix)
        beside = [name for name, dataset in datasets.items() if _is_column(dataset, matrix)]
        self._datasets = {name.rpartition("/")[2]: datasets.pop(name) for name in beside}
        self.columns: dict[str, Kind] = {self.matrix: "numbers"}
        self.columns |= dict.fromkeys(self._datasets, "other")
        self._datasets[self.matrix] = matrix
        self.rows = len(matrix)
        self.notes = [f"ignored: {listing(list(datasets))}"] if datasets else []
        self.distance = DISTANCES.get(str(file.attrs.get("distance")))

    def read(self, layout: Layout) -> Iterator[Points]:
        matrix = self._datasets[self.matrix]
        step = rows_in_a_block(matrix.shape)
        for start in range(0, self.rows, step):
            rows = slice(start, start + step)
            vectors = matrix[rows]
            yield Points(
                vectors.reshape(len(vectors), -1),
                _values(self._datasets[layout.id], rows) if layout.id else None,
                payloads_of({name: _values(self._datasets[name], rows) for name in layout.payload}),
            )
