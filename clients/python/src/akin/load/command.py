"""The command line, and the order of its steps."""

import argparse
import contextlib
import re
import signal
import sys
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, get_args

import requests

from akin.client import Client, Distance
from akin.connection import AkinError, given, path_of
from akin.encoding import Body
from akin.load.formats import FORMATS, MEDIA_TYPES, format_of, is_gzipped
from akin.load.native import open_native
from akin.load.progress import Progress
from akin.load.source import LoadError, Source
from akin.load.table import open_table

# These go to the import route under the same names.
STORING = {
    "using": "the named vector to fill",
    "mode": "replace (default), or merge to add to points that exist",
    "first_id": "where the ids of rows that have none start",
    "input": "features, if the collection's model is to turn the rows into leaves",
    "categories": "codes, if numbers in the columns of a model's categories are their codes",
}
READING = {
    "id_column": "the column of ids; '' for none",
    "vector_columns": "NAME, A,B,C or FIRST:LAST",
    "field": "the array of an .npz or HDF5 file",
    "delimiter": "comma, semicolon, tab, pipe or space",
    "header": "true or false",
    "decimal": "point or comma",
    "thousands": "true if numbers have separators, or false to keep those as text",
    "quotes": "false if quotes are plain text",
    "skip_rows": "lines above the table",
    "encoding": "of a text file, such as windows-1252",
}
CLEAN_UP_SECONDS = 10


def flag_of(name: str) -> str:
    return "--" + name.replace("_", "-")


def parse(arguments: Sequence[str] | None) -> argparse.Namespace:
    parser = argparse.ArgumentParser(
        prog="akin-load",
        description="Stores all of FILE in COLLECTION, or none of it. A missing collection is "
        "created. The key, if the daemon has one, comes from $AKIN_API_KEY.",
    )
    parser.add_argument("file", metavar="FILE", type=Path)
    parser.add_argument("collection", metavar="COLLECTION")
    parser.add_argument("--url", help="default: $AKIN_URL, or else http://127.0.0.1:6333")
    parser.add_argument("--dry-run", action="store_true", help="check the file, and store nothing")
    parser.add_argument(
        "--distance",
        type=str.capitalize,
        help=f"of a new collection: {', '.join(get_args(Distance))}; default: Cosine",
    )
    parser.add_argument(
        "--format", choices=FORMATS, metavar="FORMAT", help="%(choices)s; default: by FILE's name"
    )
    for title, options in ("storing", STORING), ("reading", READING):
        group = parser.add_argument_group(title)
        for name, help in options.items():
            group.add_argument(flag_of(name), help=help, metavar="X")
    return parser.parse_args(arguments)


def open_source(
    path: Path, format: str, reading: dict[str, Any], storing: dict[str, Any]
) -> Source:
    if format in MEDIA_TYPES:
        return open_native(path, format, reading)
    if is_gzipped(path):
        raise LoadError(f"{format} cannot be read through gzip: gunzip it first")
    for name in reading.keys() - {"id_column", "field" if format == "hdf5" else "vector_columns"}:
        raise LoadError(f"{flag_of(name)} does not apply to {format}")
    options = reading | storing
    try:
        if format == "hdf5":
            from akin.load.hdf5 import Hdf5Table

            table = Hdf5Table(path, reading.get("field"))
            return open_table(table, format, options | {"vector_columns": table.matrix})
        from akin.load.arrow import IpcTable, ParquetTable

        return open_table((IpcTable if format == "arrow" else ParquetTable)(path), format, options)
    except ModuleNotFoundError as error:
        raise LoadError(f"reading {format} needs {error.name}: pip install {error.name}") from None


def in_flags(refusal: str) -> str:
    """The daemon's advice names parameters, and is meant for users of curl."""
    names = "|".join(name + (r"\b" if "_" in name else "(?==)") for name in STORING | READING)
    refusal = re.sub(rf"(?<=[ (])({names})", lambda found: flag_of(found[1]), refusal)
    refusal = re.sub(r"load it with `akin-load .*", "give --format", refusal)
    return re.sub(r" \(curl [^)]*\)", "", refusal)


def printable(line: str) -> str:
    """A file's text may hold escape sequences, which a terminal would obey."""
    return "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)


@contextlib.contextmanager
def reading_file() -> Iterator[None]:
    """The readers raise many kinds of exception for a damaged file."""
    try:
        yield
    except LoadError:
        raise
    except Exception as error:
        raise LoadError(getattr(error, "strerror", None) or f"cannot read it: {error}") from error


class Load:
    """Remembers how far it came, so that a failure can say what was stored."""

    def __init__(self, client: Client, asked: argparse.Namespace) -> None:
        self.client = client
        self.asked = asked
        self.name: str = asked.collection
        self.storing = given(**{name: getattr(asked, name) for name in STORING})
        self.source: Source | None = None
        self.points_before = 0
        self.is_new = False
        self.is_sent = False

    def run(self) -> list[str]:
        asked = self.asked
        reading = given(**{name: getattr(asked, name) for name in READING})
        path = path_of("collections", self.name)
        storing = self.storing | self.model_names(path)
        with reading_file():
            if not asked.file.is_file():
                raise LoadError("not a regular file" if asked.file.exists() else "no such file")
            if asked.file.stat().st_size == 0:
                raise LoadError("it is empty")
            format = asked.format or format_of(asked.file)
            source = self.source = open_source(asked.file, format, reading, storing)

        params = source.params | self.storing | ({"dry_run": True} if asked.dry_run else {})
        lines = []
        if self.client.request("GET", f"{path}/exists")["exists"]:
            self.check_collection(self.client.request("GET", path), source)
        elif asked.mode == "merge":
            raise LoadError(f"there is no collection {self.name!r}, which a merge needs")
        elif asked.dry_run:
            reply = self.send("/import/preview", source, source.params)
            return [*source.describe(reply), self.summary(reply)]
        else:
            lines.append(self.create_collection(source))
        reply = self.send(f"{path}/points/import", source, params)
        return [*source.describe(reply), *lines, self.summary(reply)]

    def model_names(self, path: str) -> dict[str, Any]:
        if self.asked.input != "features":
            return {}
        model = self.client.request("GET", f"{path}/model", **given(using=self.asked.using))
        return {"feature_names": model.get("feature_names", [])}

    def check_collection(self, info: dict[str, Any], source: Source) -> None:
        """The daemon would refuse a wrong size too, but only once the whole file had come."""
        self.points_before = info["points_count"]
        vectors = info["config"]["params"]["vectors"]
        named = [vectors] if isinstance(vectors.get("size"), int) else list(vectors.values())
        chosen = [vectors[self.asked.using]] if self.asked.using in vectors else named
        if self.asked.distance and any(v["distance"] != self.asked.distance for v in chosen):
            raise LoadError(f"{self.name!r} exists, and its distance is not {self.asked.distance}")
        size, sizes = source.vector_size, [vector["size"] for vector in chosen]
        if isinstance(size, int) and size not in sizes and self.asked.input != "features":
            raise LoadError(f"its vectors have size {size}, but {self.name!r} takes {sizes[0]}")

    def create_collection(self, source: Source) -> str:
        size = source.vector_size
        size = size(self.client.connection) if callable(size) else size
        if size is None:
            raise LoadError("found no vectors to create the collection for: give --vector-columns")
        distance: Any = self.asked.distance or source.distance or "Cosine"
        self.is_new = True
        try:
            self.client.create_collection(self.name, size, distance, self.asked.using)
        except AkinError:
            self.is_new = False
            raise
        return f"Created the collection {self.name!r}: size {size}, distance {distance}."

    def send(self, path: str, source: Source, params: dict[str, Any]) -> dict[str, Any]:
        def content() -> Iterator[bytes]:
            with reading_file():
                for piece, amount in source.pieces():
                    yield piece
                    progress.advance(amount)
            # The daemon stores nothing before the end of the body, which is sent next.
            self.is_sent = not self.asked.dry_run

        with Progress(source.total, source.unit) as progress:
            body = Body(source.media_type, content(), source.is_gzipped)
            return dict(self.client.connection.call("POST", path, body, params))

    def summary(self, reply: dict[str, Any]) -> str:
        if self.asked.dry_run:
            size = f" of size {reply['vector_size']}" if reply["vector_size"] else ""
            return f"A dry run: {reply['rows']:,} rows{size} can be read. Nothing was stored."
        ids = "" if reply["first_id"] is None else f", counting ids from {reply['first_id']}"
        return f"Stored {reply['imported']:,} rows in {self.name!r}{ids}."

    def cause(self, error: BaseException) -> str:
        if isinstance(error, KeyboardInterrupt):
            return "interrupted"
        if isinstance(error, requests.ConnectionError | requests.exceptions.ChunkedEncodingError):
            while error.__context__:
                error = error.__context__
            return f"no answer from {self.client.connection.url}: {error}"
        if isinstance(error, AkinError) and error.status in (401, 403):
            return f"{error} (the key comes from $AKIN_API_KEY)"
        if isinstance(error, AkinError) and self.source:
            return f"{self.asked.file}: {in_flags(self.source.explain(str(error)))}"
        return f"{self.asked.file}: {error}" if isinstance(error, LoadError) else str(error)

    def undo(self, error: BaseException) -> str:
        """Removes a collection made for nothing, and says how things stand."""
        if self.is_sent and not isinstance(error, AkinError):
            return (
                f"The whole file was sent, but not confirmed: {self.name!r} now holds either all "
                f"of it or none of it. It held {self.points_before:,} points before."
            )
        if not self.is_new:
            return "Nothing was stored."
        self.client.connection.timeout = CLEAN_UP_SECONDS
        with contextlib.suppress(AkinError, requests.RequestException):
            if self.client.collection(self.name).count() == 0:  # or somebody else has written
                self.client.delete_collection(self.name)
                return "Nothing was stored, and the new collection was removed."
        return f"Nothing was stored, but the new collection {self.name!r} may remain."


def main(arguments: Sequence[str] | None = None) -> int:
    asked = parse(arguments)
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    with Client(asked.url) as client:
        load = Load(client, asked)
        try:
            lines = load.run()
        except (Exception, KeyboardInterrupt) as error:  # whatever it is, say what was stored
            print(f"akin-load: {printable(load.cause(error))}", file=sys.stderr)
            print(load.undo(error), file=sys.stderr)
            return 130 if isinstance(error, KeyboardInterrupt) else 1
    print(*map(printable, lines), sep="\n")
    return 0
