"""Real sentence embeddings: WordNet's definitions and quoted examples, through all-MiniLM-L6-v2.

WordNet is Princeton University's, read from Debian's wordnet-base. The model is from Sentence
Transformers, in Xenova's quantised ONNX form. `python -m tests.bench.embeddings` fills the cache,
which takes minutes.
"""

import functools
import os
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

WORDNET = Path("/usr/share/wordnet")
MODEL = "Xenova/all-MiniLM-L6-v2"
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "akin"
TOKENS = 24
QUERIES = 1000
PART = 4000  # lines to a cached file, so that a slice is ready long before the whole
BATCH = 64


@functools.cache
def glosses() -> tuple[list[str], Any]:
    """The distinct lines, shuffled so that any slice is a fair sample, and which are examples."""
    is_example: dict[str, bool] = {}
    for part in ("noun", "verb", "adj", "adv"):
        for entry in (WORDNET / f"data.{part}").read_text().splitlines():
            if entry.startswith(" "):  # the licence
                continue
            gloss = entry.partition("|")[2]
            is_example.setdefault(gloss.partition('"')[0].strip(" ;:"), False)
            for example in re.findall(r'"([^"]+)"', gloss):
                is_example.setdefault(example.strip(), True)
    is_example.pop("", None)
    ordered = sorted(is_example)
    shuffled = [ordered[i] for i in np.random.default_rng(0).permutation(len(ordered))]
    return shuffled, np.array([is_example[line] for line in shuffled])


def lines() -> list[str]:
    return glosses()[0]


@functools.cache
def embedder() -> Callable[[list[str]], Any]:
    import onnxruntime
    from huggingface_hub import hf_hub_download
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(MODEL, "tokenizer.json"))
    tokenizer.enable_truncation(TOKENS)
    tokenizer.enable_padding()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(os.environ.get("OMP_NUM_THREADS", 0))
    model = onnxruntime.InferenceSession(
        hf_hub_download(MODEL, "onnx/model_quantized.onnx"), options
    )

    def embed(texts: list[str]) -> Any:
        # Lines of one length go together, so that little of the work is padding.
        order = np.argsort([sum(line.attention_mask) for line in tokenizer.encode_batch(texts)])
        sums = np.empty((len(texts), 384), dtype=np.float32)
        for start in range(0, len(texts), BATCH):
            chosen = order[start : start + BATCH]
            batch = tokenizer.encode_batch([texts[i] for i in chosen])
            ids = np.array([line.ids for line in batch])
            mask = np.array([line.attention_mask for line in batch])
            inputs = {"input_ids": ids, "attention_mask": mask, "token_type_ids": 0 * ids}
            sums[chosen] = (model.run(None, inputs)[0] * mask[:, :, None]).sum(axis=1)
        return sums / np.linalg.norm(sums, axis=1, keepdims=True)

    return embed


def cached_part(start: int) -> Any:
    path = CACHE / "wordnet" / f"{start:06}.npy"
    if not path.exists():
        print(f"embedding WordNet: {start:,} of {len(lines()):,}", file=sys.stderr, flush=True)
        path.parent.mkdir(parents=True, exist_ok=True)
        unfinished = path.with_suffix(f".{os.getpid()}.npy")
        np.save(unfinished, embedder()(lines()[start : start + PART]))
        unfinished.rename(path)
    return np.load(path)


def vectors(count: int | None = None) -> Any:
    """Float32 rows of length one, for the first `count` of lines() or for them all."""
    count = min(count or len(lines()), len(lines()))
    return np.concatenate([cached_part(start) for start in range(0, count, PART)])[:count]


def held_out(rows: int | None = None) -> tuple[Any, Any]:
    """Rows, and QUERIES others that are like them: the lines from QUERIES on, and those before."""
    both = vectors(rows and rows + QUERIES)
    return both[QUERIES:], both[:QUERIES]


def definitions_and_examples(count: int | None = None) -> tuple[Any, Any]:
    """The definitions among `count` lines as rows, and examples as queries that are unlike them."""
    both = vectors(count)
    is_example = glosses()[1][: len(both)]
    return both[~is_example], both[is_example][:QUERIES]


if __name__ == "__main__":
    vectors()
