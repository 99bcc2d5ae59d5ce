"""Which format a file has, by its name."""

import gzip
import re
from pathlib import Path

from akin.encoding import JSON_LINES, NPY, NPZ
from akin.load.source import LoadError

# The formats that the daemon reads itself.
MEDIA_TYPES = {
    "csv": "text/csv",
    "tsv": "text/tab-separated-values",
    "jsonl": JSON_LINES,
    "word2vec": "text/x-word2vec",
    "npy": NPY,
    "npz": NPZ,
    "fvecs": "application/x-fvecs",
    "bvecs": "application/x-bvecs",
    "ivecs": "application/x-ivecs",
}
FORMATS = [*MEDIA_TYPES, "parquet", "arrow", "hdf5"]
OTHER_SUFFIXES = {
    "tab": "tsv",
    "json": "jsonl",
    "ndjson": "jsonl",
    "vec": "word2vec",
    "pq": "parquet",
    "arrows": "arrow",
    "feather": "arrow",
    "ipc": "arrow",
    "h5": "hdf5",
    "hdf": "hdf5",
}

NUMBER = rb"[-+]?\.?\d[-+.\deE]*"
WORD_AND_NUMBERS = re.compile(rb"(?!%s\s)\S+( +%s){2,}\s*" % (NUMBER, NUMBER))
SIZES = re.compile(rb"(\xef\xbb\xbf)?\d+ \d+\s*")


def is_gzipped(path: Path) -> bool:
    return path.suffix.lower() == ".gz"


def _holds_word_vectors(path: Path) -> bool:
    """GloVe, word2vec and numpy.savetxt all write .txt files."""
    with gzip.open(path) if is_gzipped(path) else path.open("rb") as file:
        lines = file.read(1 << 20).splitlines()
    rows = (line for line in lines if line.strip() and not SIZES.fullmatch(line))
    return bool(WORD_AND_NUMBERS.fullmatch(next(rows, b"")))


def format_of(path: Path) -> str:
    suffix = Path(path.stem if is_gzipped(path) else path.name).suffix[1:].lower()
    if suffix == "txt":
        return "word2vec" if _holds_word_vectors(path) else "csv"
    if (found := OTHER_SUFFIXES.get(suffix, suffix)) in FORMATS:
        return found
    raise LoadError(f"its name does not tell its format: give --format {', '.join(FORMATS)}")
