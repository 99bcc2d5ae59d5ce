"""What a disk would hold after a power cut, worked out from the ledger of sync_recorder.c.

A file holds what it did at its last sync. So does a directory, though a disk may also have stored
its later changes, or only the deletions among them.
"""

import os
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from pathlib import Path

from tests.faults.injector import SYNCS, FaultyDaemon

Names = dict[str, int]  # each path in the data folder, and its inode; a directory's ends in "/"
Image = dict[str, Path | None]  # each file, and where its contents are; None if it is empty


@dataclass
class Sync:
    path: str | None  # None if it is outside the data folder
    inode: int
    names: Names
    contents: Path


def parent_of(path: str) -> str:
    return path[: path.rstrip("/").rfind("/") + 1]


class RecordedDaemon(FaultyDaemon):
    def __init__(self, folder: Path) -> None:
        super().__init__(folder)
        self.ledger = folder / "ledger"
        self.ledger.mkdir()
        self.env |= {"RECORDER_DATA": str(self.data), "RECORDER_LEDGER": str(self.ledger)}

    def record_as_synced(self) -> None:
        """Before the first start, for the files that the folder was given."""
        paths = [self.data, *self.data.rglob("*")]
        names = [f"{path.stat().st_ino} {path}{'/' * path.is_dir()}" for path in paths]
        for number, path in enumerate(paths):
            inode = path.stat().st_ino
            (self.ledger / f"{number}.names").write_text("\n".join([str(inode), *names]))
            if path.is_file():
                shutil.copyfile(path, self.ledger / f"{number}.bytes")
                os.link(path, self.ledger / f"{inode}.inode")
        self.orders[SYNCS] = len(paths)

    def recorded(self) -> Iterator[Sync]:
        for number in range(self.syncs()):
            first, *lines = (self.ledger / f"{number}.names").read_text().splitlines()
            pairs = (line.split(" ", 1) for line in lines)
            names = {path.removeprefix(str(self.data)): int(inode) for inode, path in pairs}
            path = next((path for path, inode in names.items() if inode == int(first)), None)
            yield Sync(path, int(first), names, self.ledger / f"{number}.bytes")


def reachable(names: Names) -> Names:
    kept = {"/": 0}
    for path in sorted(names):
        if parent_of(path) in kept:
            kept[path] = names[path]
    return kept


def images(syncs: list[Sync], is_lost: Callable[[Sync], bool]) -> Iterator[tuple[int, Image]]:
    """Each state of the disk, after so many syncs, that a cut just before the next can leave."""
    contents: dict[int, Path] = {}
    names: Names = {}
    for count, sync in enumerate(syncs):
        undeleted = {path: inode for path, inode in names.items() if path in sync.names}
        for kept in [names, undeleted, sync.names]:
            files = reachable(kept).items()
            yield count, {path: contents.get(inode) for path, inode in files if path[-1] != "/"}
        if sync.path is None or is_lost(sync):
            continue
        if sync.path.endswith("/"):
            others = {path: n for path, n in names.items() if parent_of(path) != sync.path}
            names = others | {p: n for p, n in sync.names.items() if parent_of(p) == sync.path}
        else:
            contents[sync.inode] = sync.contents


def write_collection(image: Image, name: str, data: Path) -> None:
    """The image's collection "c", under another name."""
    for path, contents in image.items():
        target = data / "collections" / (name + path.removeprefix("/collections/c"))
        target.parent.mkdir(parents=True, exist_ok=True)
        if contents is None:
            target.touch()
        else:
            (os.link if target.suffix == ".segment" else shutil.copyfile)(contents, target)
