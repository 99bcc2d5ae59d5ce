"""Parquet and Arrow files, a few hundred rows at a time."""

import mmap
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from akin.encoding import Array, Points
from akin.frames import payloads_of, records_of
from akin.load.source import LoadError
from akin.load.table import NAMELESS_INDEX, Kind, Layout

ROWS_IN_A_BLOCK = 512
LISTS = pa.ListType, pa.LargeListType, pa.FixedSizeListType, pa.ListViewType, pa.LargeListViewType


def _stored(type: Any) -> Any:
    """Tensors are lists underneath, and a dictionary stands for its values."""
    if isinstance(type, pa.BaseExtensionType):
        return _stored(type.storage_type)
    return type.value_type if pa.types.is_dictionary(type) else type


def _kind(type: Any) -> Kind:
    type = _stored(type)
    if isinstance(type, LISTS):
        return "other" if _kind(type.value_type) == "other" else "numbers"
    is_number = pa.types.is_floating(type) or pa.types.is_integer(type) or pa.types.is_boolean(type)
    return "number" if is_number else "other"


def _values(column: Any) -> list[Any]:
    if pa.types.is_timestamp(column.type):  # as text, since datetime has no nanoseconds
        in_utc = column.cast(pa.timestamp(column.type.unit, column.type.tz and "UTC"))
        column = pc.replace_substring(in_utc.cast(pa.string()), " ", "T")
    return list(column.to_pylist(maps_as_pydicts="strict"))


class ArrowTable:
    distance: str | None = None
    rows: int

    def __init__(self, schema: Any) -> None:
        if repeated := [name for name, count in Counter(schema.names).items() if count > 1]:
            raise LoadError(f"it has more than one column called {repeated[0]!r}")
        self.notes: list[str] = []
        self.columns = {field.name: _kind(field.type) for field in schema}
        self._widths: dict[tuple[str, int], int] = {}
        self._ranges = dict(self._pandas_ranges(schema))
        self.columns |= dict.fromkeys(self._ranges, "number")

    def _pandas_ranges(self, schema: Any) -> Iterator[tuple[str, range]]:
        """pandas keeps an index that counts in even steps out of the columns."""
        for index in (schema.pandas_metadata or {}).get("index_columns", []):
            if isinstance(index, dict):
                name = NAMELESS_INDEX if index["name"] is None else str(index["name"])
                numbers = range(index["start"], index["stop"], index["step"])
                is_default = name == NAMELESS_INDEX and numbers == range(self.rows)
                if len(numbers) == self.rows and name not in self.columns and not is_default:
                    yield name, numbers

    def _batches(self) -> Iterator[Any]:
        raise NotImplementedError

    def read(self, layout: Layout) -> Iterator[Points]:
        row = 0
        for batch in self._batches():
            batch.validate(full=True)  # Arrow's readers trust a file's offsets
            for name, numbers in self._ranges.items():
                batch = batch.append_column(name, pa.array(numbers[row : row + len(batch)]))
            parts = [self._matrix(batch[name], name, row) for name in layout.vector]
            yield Points(
                np.hstack(parts) if parts else None,
                _values(batch[layout.id]) if layout.id else None,
                payloads_of({name: _values(batch[name]) for name in layout.payload}),
                records_of({name: _values(batch[name]) for name in layout.features}) or None,
            )
            row += len(batch)

    def _matrix(self, column: Any, name: str, first_row: int) -> Array:
        """Its type depends on the column's alone, and holds a null as NaN."""
        rows = len(column)
        depth = 0
        while isinstance(_stored(column.type), LISTS):
            column = getattr(column, "storage", column)
            lengths = pc.list_value_length(column).fill_null(0).to_numpy()
            width = self._widths.setdefault((name, depth), int(lengths[0]))
            for at in np.flatnonzero((lengths != width) | (lengths == 0))[:1]:
                expected = f"{width} values, as in row 0" if width else "a vector"
                row = first_row + at * rows // len(lengths)
                raise LoadError(
                    f"row {row}: {name}: expected {expected}, got {lengths[at] or 'none'}"
                )
            column = column.flatten()
            depth += 1
        is_narrow = _stored(column.type) in (pa.float16(), pa.float32())
        values = column.to_numpy(zero_copy_only=False)
        return np.asarray(values, np.float32 if is_narrow else np.float64).reshape(rows, -1)


class ParquetTable(ArrowTable):
    def __init__(self, path: Path) -> None:
        # Without a buffer, a whole row group would be read at once.
        self._file = pq.ParquetFile(
            path, buffer_size=1 << 16, pre_buffer=False, page_checksum_verification=True
        )
        self.rows = self._file.metadata.num_rows
        super().__init__(self._file.schema_arrow)

    def _batches(self) -> Iterator[Any]:
        yield from self._file.iter_batches(ROWS_IN_A_BLOCK, use_threads=False)


class IpcTable(ArrowTable):
    """Arrow's file format, which is also Feather's, or its stream format."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            self._map = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
        self._is_stream = self._map[:6] != b"ARROW1"
        self.rows = sum(len(batch) for batch in self._batches())
        super().__init__(self._open().schema)

    def _open(self) -> Any:
        content = pa.py_buffer(self._map)
        return pa.ipc.open_stream(content) if self._is_stream else pa.ipc.open_file(content)

    def _batches(self) -> Iterator[Any]:
        reader = self._open()
        if not self._is_stream:
            reader = map(reader.get_batch, range(reader.num_record_batches))
        for batch in reader:
            for start in range(0, len(batch), ROWS_IN_A_BLOCK):
                yield batch.slice(start, ROWS_IN_A_BLOCK)
                if hasattr(mmap, "MADV_DONTNEED"):  # or the pages read would stay resident
                    self._map.madvise(mmap.MADV_DONTNEED)
