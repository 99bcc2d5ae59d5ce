"""The files that the daemon reads itself. They are sent as they are."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any

from akin.connection import AkinError, Connection
from akin.encoding import Body
from akin.load.formats import MEDIA_TYPES, is_gzipped
from akin.load.source import Source

PIECE_BYTES = 1 << 20
PREVIEW_BYTES = 8 << 20


def _describe(facts: dict[str, Any]) -> list[str]:
    columns = facts.pop("columns", [])
    lines = [f"Read as {facts.pop('format')}"]
    if stated := [f"{name}={value}" for name, value in facts.items() if value is not None]:
        lines[0] += ": " + ", ".join(stated)
    for role in "id", "vector", "payload", "ignored":
        if names := [c["name"] or f"column {c['number']}" for c in columns if c["role"] == role]:
            lines.append(f"  {role}: {', '.join(names)}")
    return lines


def open_native(path: Path, format: str, params: dict[str, Any]) -> Source:
    media_type = MEDIA_TYPES[format]
    size = path.stat().st_size

    def pieces() -> Iterator[tuple[bytes, int]]:
        with path.open("rb") as file:
            while piece := file.read(PIECE_BYTES):
                yield piece, len(piece)

    def vector_size(connection: Connection) -> int | None:
        def preview(content: bytes | Iterator[bytes], **extra: bool) -> int | None:
            body = Body(media_type, content, is_gzipped(path))
            return (
                connection.call("POST", "/import/preview", body, params | extra)["vector_size"]
                or None
            )

        if size > PREVIEW_BYTES and format != "npz":  # whose directory is at its end
            try:
                with path.open("rb") as file:
                    return preview(file.read(PREVIEW_BYTES), partial=True)
            except AkinError as refusal:
                if not refusal.message.startswith("partial:"):  # as for Fortran order
                    raise
        return preview(piece for piece, _ in pieces())

    return Source(
        media_type,
        params,
        size,
        "bytes",
        pieces,
        vector_size,
        describe=lambda reply: _describe(reply.get("read_as", {}) | {"format": format}),
        is_gzipped=is_gzipped(path),
    )
