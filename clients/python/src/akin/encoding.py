"""Arrays and points as the bodies of requests."""

import base64
import datetime
import decimal
import io
import json
import math
import uuid
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

Array = NDArray[Any]

NPY = "application/x-npy"
NPZ = "application/x-npz"
JSON_LINES = "application/x-ndjson"

VALUES_IN_A_BLOCK = 1 << 18


@dataclass(frozen=True)
class Body:
    media_type: str
    content: bytes | Iterator[bytes]
    is_gzipped: bool = False


@dataclass(frozen=True)
class Points:
    """A block of rows, few enough to hold as text."""

    vectors: Array | None
    ids: Sequence[Any] | None = None
    payloads: Sequence[Mapping[str, Any] | None] | None = None
    features: Sequence[Mapping[str, Any]] | None = None  # by name, in place of vectors

    @property
    def rows(self) -> int:
        return (
            len(self.features or self.payloads or ()) if self.vectors is None else len(self.vectors)
        )


def _json_value(value: Any) -> Any:
    if isinstance(value, np.datetime64):
        return None if np.isnat(value) else str(value)
    if isinstance(value, np.ndarray | np.generic):
        return value.tolist()
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat()
    if isinstance(value, datetime.timedelta):
        return value.total_seconds()
    if isinstance(value, uuid.UUID):
        return str(value)
    if isinstance(value, decimal.Decimal):
        number = int(value) if value == value.to_integral_value() else float(value)
        return number if decimal.Decimal(repr(number)) == value else str(value)
    if isinstance(value, bytes):
        return base64.b64encode(value).decode()
    if hasattr(value, "__array__"):
        return np.asarray(value).tolist()
    raise TypeError(f"a {type(value).__name__} cannot be sent as JSON")


to_json = json.JSONEncoder(default=_json_value, ensure_ascii=False, separators=(",", ":")).encode


def as_numbers(values: Any, what: str) -> Array:
    if isinstance(values, np.ma.MaskedArray):
        return np.where(np.ma.getmaskarray(values), np.nan, values.data)
    array = np.asarray(values)
    if array.dtype == object:  # None among numbers, or a table of mixed columns
        array = array.astype(float)
    if array.dtype.kind not in "biuf":
        raise TypeError(f"{what}: expected numbers, got {array.dtype}")
    return array


def rows_in_a_block(shape: Sequence[int]) -> int:
    return max(1, VALUES_IN_A_BLOCK // max(16, math.prod(shape[1:])))


def npy_bytes(array: Array) -> bytes:
    stream = io.BytesIO()
    np.save(stream, array, allow_pickle=False)
    return stream.getvalue()


def npy_header(shape: tuple[int, ...], dtype: np.dtype[Any]) -> bytes:
    """What comes before the rows' own bytes."""
    stream = io.BytesIO()
    facts = {"descr": dtype.str, "fortran_order": False, "shape": shape}
    np.lib.format.write_array_header_1_0(stream, facts)
    return stream.getvalue()


def _pieces(texts: Iterable[str]) -> Array:
    return np.frombuffer("".join(texts).encode(), np.uint32)


# "-1.23456789e-01," is four pieces of four characters.
_LEAST_EXPONENT = -45
_HEADS = _pieces(f"{sign}{n / 10:.1f}" for sign in " -" for n in range(100))
_MIDDLES = _pieces(f"{n:04}" for n in range(10_000))
_TAILS = _pieces(f"{n:03}e" for n in range(1000))
_EXPONENTS = _pieces(f"{n:+03}," for n in range(_LEAST_EXPONENT, 9))
_SCALES = 10.0 ** (8 - np.arange(_LEAST_EXPONENT, 9))


def _float32_texts(rows: Array) -> list[str]:
    """Nine digits, which name any float32. Python's own formatting is several times slower."""
    sizes = np.abs(rows.astype(np.float32), dtype=np.float64)
    exponents = np.floor(np.log10(np.where(sizes > 0, sizes, 1))).astype(np.intp) - _LEAST_EXPONENT
    digits = np.minimum(np.rint(sizes * _SCALES[exponents]), 999_999_999).astype(np.int32)
    pieces = [
        _HEADS[digits // 10_000_000 + 100 * np.signbit(rows)],
        _MIDDLES[digits // 1000 % 10_000],
        _TAILS[digits % 1000],
        _EXPONENTS[exponents],
    ]
    return [f"[{row.tobytes()[:-1].decode()}]" for row in np.stack(pieces, axis=-1)]


def _vector_texts(vectors: Array, is_exact: bool) -> list[str]:
    rows = vectors.reshape(len(vectors), -1)
    # The daemon would round to float32 too, except a leaf, which is exact in it below 2^24.
    if rows.dtype.kind == "f" and not is_exact and float(np.abs(rows).max(initial=0)) < 2**24:
        return _float32_texts(rows)
    return [
        to_json(row) for row in (rows.astype(np.uint8) if rows.dtype == bool else rows).tolist()
    ]


def _payload_text(payload: Mapping[str, Any] | None) -> str:
    """JSON has neither NaN, which becomes null, nor infinity, which becomes text."""
    text = to_json(payload)
    if "NaN" in text or "Infinity" in text:
        text = to_json(
            json.loads(text, parse_constant=lambda name: None if name == "NaN" else name)
        )
    return text


def json_lines(block: Points, is_exact: bool = False) -> bytes:
    """`is_exact` is for features, which LightGBM compares as float64."""
    members = []
    if block.ids is not None:
        members.append([f'"id":{to_json(id)}' for id in block.ids])
    if block.vectors is not None:
        members.append([f'"vector":{text}' for text in _vector_texts(block.vectors, is_exact)])
    if block.features is not None:
        members.append([f'"features":{to_json(row)}' for row in block.features])
    if block.payloads is not None:
        members.append([f'"payload":{_payload_text(payload)}' for payload in block.payloads])
    return "".join(f"{{{','.join(row)}}}\n" for row in zip(*members, strict=True)).encode()
