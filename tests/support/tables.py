"""Random tables, saved as people and their tools save them, with the points that they hold."""

import csv
import io
import random
from dataclasses import dataclass
from typing import Any

CSV, TSV = "text/csv", "text/tab-separated-values"

NAMES = ["label", "city", "first name", "note", "family", "größe", "price (EUR)", "tags"]
# Columns of one pool are the hard case: every row splits alike at some other delimiter.
POOLS = [
    ["cat", "dog", "owl", "elk", "3", "12", "id", "vector"],
    ["New York", "San Diego", "Los Angeles", "São Paulo"],
    ["Area 51", "Route 66", "12 Main", "Paris"],
    ["Smith, John", "Doe, Jane", "Lee, 2"],
    ["a;b", "c;d", "e;1"],
    ["Action|Comedy", "Drama", "War|Drama|Romance"],
    ['5" disk', '"', 'say "hi"', "it's", "#tag", "two\nlines", "東京", "x\ty"],
]
TITLES = [["Export"], ["Embeddings of spring 2024", ""], ["# made by a script"], ["Rows: 2", ""]]


@dataclass
class Table:
    body: bytes
    media_type: str
    is_merge: bool
    size: int
    # In a merge the vector is None, and points 0, 1, 2... must exist.
    points: list[tuple[int, list[float] | None, dict[str, Any]]]


def payload_column(rng: random.Random, rows: int) -> list[Any]:
    kind = rng.random()
    if kind < 0.2:
        return [rng.randrange(-5, 3000) for _ in range(rows)]
    if kind < 0.3:
        return [rng.randrange(-99, 99) + 0.25 for _ in range(rows)]
    pool = rng.choice(POOLS)
    cells = [rng.choice(pool) for _ in range(rows)]
    return [int(cell) for cell in cells] if all(map(str.isdigit, cells)) else cells


def vector_columns(
    rng: random.Random, vectors: list[list[float]], has_header: bool
) -> dict[str, list[Any]]:
    if rng.random() < 0.3:
        return {rng.choice(["vector", "embedding"]): [str(vector) for vector in vectors]}
    stem = rng.choice(["v", "dim_", "f"]) if has_header else ""
    return {f"{stem}{i}": list(values) for i, values in enumerate(zip(*vectors, strict=True))}


def write(rng: random.Random, rows: list[list[Any]], has_header: bool) -> tuple[bytes, str]:
    delimiter = rng.choice(",,,;;\t\t|")
    ending = rng.choice(["\n", "\n", "\r\n", "\r"])
    has_decimal_commas = delimiter == ";" and len(rows[0]) > 1 and rng.random() < 0.5
    quoting: Any = rng.choice([csv.QUOTE_MINIMAL] * 3 + [csv.QUOTE_ALL])
    is_raw = delimiter == "\t" and not any(set(str(c)) & set("\t\n") for r in rows for c in r)
    is_raw = is_raw and rng.random() < 0.5

    def spell(cell: Any) -> str:
        is_decimal = has_decimal_commas and isinstance(cell, float)
        return str(cell).replace(".", ",") if is_decimal else str(cell)

    def line(row: list[Any]) -> str:
        stream = io.StringIO()
        csv.writer(stream, delimiter=delimiter, quoting=quoting).writerow(map(spell, row))
        return "\t".join(map(spell, row)) if is_raw else stream.getvalue().removesuffix("\r\n")

    # Above a single column of text, a title cannot be told from a header.
    may_have_title = len(rows[0]) > 1 or not has_header
    title = rng.choice(TITLES) if may_have_title and rng.random() < 0.2 else []
    text = ending.join([*title, *map(line, rows)]) + ending * rng.randrange(3)
    encoding = rng.choice(["utf-8"] * 4 + ["utf-8-sig", "utf-16"])
    return text.encode(encoding), TSV if delimiter == "\t" and rng.random() < 0.5 else CSV


def random_table(seed: int) -> Table:
    rng = random.Random(seed)
    rows, size = rng.choice([1, 2, 3, 3, 5, 12]), rng.choice([2, 3, 6])
    is_merge = rng.random() < 0.6
    has_header = is_merge or rng.random() < 0.7
    has_ids = has_header and rng.random() < 0.3
    ids = rng.sample(range(rows), rows) if has_ids else list(range(rows))
    vectors = [[rng.randrange(-999, 999) / 16 for _ in range(size)] for _ in ids]
    fields = rng.choice([1, 1, 2, 3]) if is_merge else rng.randrange(3) * has_header
    payloads = {name: payload_column(rng, rows) for name in rng.sample(NAMES, fields)}

    groups = [payloads, {"id": ids} if has_ids else {}]
    groups.append({} if is_merge else vector_columns(rng, vectors, has_header))
    rng.shuffle(groups)
    columns = {name: cells for group in groups for name, cells in group.items()}
    lines = [list(columns)] * has_header + [list(r) for r in zip(*columns.values(), strict=True)]
    points = [
        (ids[i], None if is_merge else vectors[i], {k: v[i] for k, v in payloads.items()})
        for i in range(rows)
    ]
    return Table(*write(rng, lines, has_header), is_merge, size, sorted(points))
