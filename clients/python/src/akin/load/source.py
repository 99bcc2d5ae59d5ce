"""What the command needs of a file, whichever side reads it."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

from akin.connection import Connection


class LoadError(Exception):
    """The file or the options will not do. Not an OSError, which would pass for the network's."""


@dataclass
class Source:
    media_type: str
    params: dict[str, Any]
    total: int
    unit: str
    # Each piece of the body, with how much of `total` it holds.
    pieces: Callable[[], Iterator[tuple[bytes, int]]]
    # Known if the file is read here; otherwise the daemon has to be asked.
    vector_size: int | Callable[[Connection], int | None] | None
    # How the file was read, given the daemon's reply.
    describe: Callable[[dict[str, Any]], list[str]]
    explain: Callable[[str], str] = str  # a refusal, in the file's own terms
    is_gzipped: bool = False
    distance: str | None = None
