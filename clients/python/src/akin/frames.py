"""Data frames, of pandas or Polars, as records. Neither library is imported."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

from akin.encoding import Points


def is_frame(value: Any) -> bool:
    return hasattr(value, "columns") and hasattr(value, "dtypes")


def _cells(column: Any) -> list[Any]:
    if hasattr(column, "notna"):  # pandas has several kinds of missing value
        column = column.astype(object).where(column.notna(), None)
    return list(column.to_list())


def columns_of(frame: Any) -> dict[str, list[Any]]:
    """A category is its own value, and a missing cell is None."""
    names = [str(name) for name in frame.columns]
    if len(set(names)) < len(names):
        raise ValueError(f"two columns are named {max(names, key=names.count)!r}")
    return {name: _cells(frame[key]) for name, key in zip(names, frame.columns, strict=True)}


def records_of(columns: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]]:
    return [dict(zip(columns, row, strict=True)) for row in zip(*columns.values(), strict=True)]


def payloads_of(columns: Mapping[str, Sequence[Any]]) -> list[dict[str, Any]] | None:
    """Null and NaN cells are left out, as a CSV file's empty cells are."""
    rows = (row.items() for row in records_of(columns))
    return [{name: cell for name, cell in row if not _is_gap(cell)} for row in rows] or None


def _is_gap(cell: Any) -> bool:
    return cell is None or (isinstance(cell, float) and cell != cell)


def features_among(columns: Iterable[Any], feature_names: Iterable[str]) -> list[str]:
    """The columns that a model names. LightGBM writes an underscore for a space."""
    names = [str(column) for column in columns]
    wanted = set(feature_names)
    respelt = wanted - set(names)
    return [name for name in names if name in wanted or name.replace(" ", "_") in respelt]


def with_frame(block: Points, frame: Any, names: list[str]) -> Points:
    """The named columns become the block's features, and the others join its payloads."""
    columns = columns_of(frame)
    features = records_of({name: columns.pop(name) for name in names})
    nothing: list[dict[str, Any]] = [{}] * len(features)
    pairs = zip(payloads_of(columns) or nothing, block.payloads or nothing, strict=True)
    return replace(block, features=features, payloads=[{**a, **(b or {})} for a, b in pairs])
