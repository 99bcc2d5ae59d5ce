"""Tables that are read here, and sent as .npy if they hold only vectors, or else as JSON Lines."""

import itertools
import re
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from akin import encoding
from akin.encoding import Points
from akin.frames import features_among
from akin.load.source import LoadError, Source

Kind = Literal["numbers", "number", "other"]  # what each cell of a column holds

ID_NAMES = ["id", "_id", "point_id", "ids"]
NAMELESS_INDEX = "__index_level_0__"  # as pandas stores one
VECTOR_NAMES = ["vector", "embedding", "vectors", "embeddings", "emb"]


@dataclass(frozen=True)
class Layout:
    id: str | None
    vector: list[str]
    payload: list[str]
    features: list[str] = field(default_factory=list)  # by name, in place of a vector


class Table(Protocol):
    rows: int
    columns: dict[str, Kind]
    notes: list[str]
    distance: str | None

    def read(self, layout: Layout) -> Iterator[Points]: ...


def listing(names: list[str]) -> str:
    shown = names if len(names) <= 12 else [*names[:6], "...", *names[-5:]]
    return ", ".join(shown) or "none"


def first_named(names: list[str], usual: list[str]) -> str | None:
    return next((name for word in usual for name in names if name.lower() == word.lower()), None)


def _find(names: list[str], name: str) -> int:
    if name not in names:
        raise LoadError(f"it has no column {name!r}; its columns are {listing(names)}")
    return names.index(name)


def _expand(names: list[str], asked: str) -> list[str]:
    """The columns that `emb`, `x,y,z` or `v0:v383` stands for."""
    chosen = []
    for part in [asked] if asked in names else asked.split(","):
        first, _, last = (part, "", part) if part in names else part.partition(":")
        run = names[_find(names, first) : _find(names, last or first) + 1]
        if not run:
            raise LoadError(f"--vector-columns: {last!r} comes before {first!r}")
        chosen += run
    return chosen


def _numbered(names: list[str]) -> list[str]:
    """Columns such as v0, v1..., in the order of their numbers, if they are most of `names`."""
    families = defaultdict(list)
    for name in names:
        if found := re.fullmatch(r"(.*?)(\d+)", name):
            families[found[1]].append((int(found[2]), name))
    runs = [sorted(family) for family in families.values() if len(family) > 1]
    return [name for _, name in runs[0]] if len(runs) == 1 and 2 * len(runs[0]) > len(names) else []


def _choose_vector(columns: dict[str, Kind], options: dict[str, Any]) -> list[str]:
    lists = [name for name, kind in columns.items() if kind == "numbers"]
    if named := first_named(lists, [options.get("using", "vector"), *VECTOR_NAMES]):
        return [named]
    if options.get("mode") == "merge" and "using" not in options:
        return []
    if len(lists) == 1:
        return lists
    # The order of features is the model's, whatever their columns are called.
    run = _numbered([name for name, kind in columns.items() if kind == "number"])
    if run and not lists and options.get("input") != "features":
        return run
    raise LoadError(
        f"which columns hold the vector? Give --vector-columns as NAME, A,B,C or FIRST:LAST. "
        f"Its columns are {listing(list(columns))}"
    )


def choose_layout(columns: dict[str, Kind], options: dict[str, Any]) -> Layout:
    names = list(columns)
    id_column = options.get("id_column", first_named(names, ID_NAMES)) or None
    if id_column:
        _find(names, id_column)
    elif "id_column" not in options and columns.get(NAMELESS_INDEX) == "number":
        raise LoadError(
            f"its pandas index may hold the ids. If so, give --id-column {NAMELESS_INDEX}; to "
            "number the rows in order, give --id-column ''"
        )
    others = {name: kind for name, kind in columns.items() if name != id_column}
    features = features_among(names, options.get("feature_names", []))
    if features and "vector_columns" not in options:
        return Layout(id_column, [], [name for name in others if name not in features], features)
    if "vector_columns" in options:
        vector = _expand(names, options["vector_columns"]) if options["vector_columns"] else []
    else:
        vector = _choose_vector(others, options)
    for name in vector:
        if columns[name] == "other":
            raise LoadError(f"the column {name!r} holds neither numbers nor lists of numbers")
    in_vector = set(vector)
    payload = [name for name in others if name not in in_vector]
    if not vector and not payload:
        raise LoadError("it has no column to store")
    return Layout(id_column, vector, payload)


def _in_rows(message: str) -> str:
    return re.sub(r"^line (\d+)", lambda found: f"row {int(found[1]) - 1}", message)


def open_table(table: Table, format: str, options: dict[str, Any]) -> Source:
    layout = choose_layout(table.columns, options)
    if table.rows == 0:
        raise LoadError("it has no rows")
    blocks = table.read(layout)
    first = next(blocks)
    blocks = itertools.chain([first], blocks)
    is_matrix = layout.id is None and not layout.payload and not layout.features

    def pieces() -> Iterator[tuple[bytes, int]]:
        if is_matrix and first.vectors is not None:
            shape = (table.rows, first.vectors.shape[1])
            yield encoding.npy_header(shape, first.vectors.dtype), 0
        for block in blocks:
            if is_matrix and block.vectors is not None:
                yield block.vectors.tobytes(), block.rows
            else:
                yield encoding.json_lines(block, options.get("input") == "features"), block.rows

    roles = {
        "id": [layout.id] if layout.id else [],
        "vector": layout.vector,
        "features": layout.features,
        "payload": layout.payload,
    }
    lines = [f"  {role}: {listing(names)}" for role, names in roles.items() if names]
    return Source(
        encoding.NPY if is_matrix else encoding.JSON_LINES,
        {} if is_matrix else {"id_column": "id" if layout.id else ""},
        table.rows,
        "rows",
        pieces,
        vector_size=None if first.vectors is None else first.vectors.shape[1],
        describe=lambda _: [f"Read as {format}", *lines, *(f"  {note}" for note in table.notes)],
        explain=_in_rows,
        distance=table.distance,
    )
