"""Trained forests for the leaf workloads, and the plain scans that they are held against."""

import ctypes
import io
import os
import subprocess
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from typing import Any

import numpy as np

from tests.bench.harness import Bench

FEATURES = 32
FAMILIES = 50
K = 100


class Forest:
    """XGBoost on samples from overlapping families, half of which are labelled 1."""

    name = "boosted"

    def __init__(self, trees: int, training_rows: int) -> None:
        self.trees = trees
        self.random = np.random.default_rng(0)
        self.centres = self.random.normal(size=(FAMILIES, FEATURES)).astype(np.float32) / 3
        features, families = self.samples(training_rows)
        self.train(features, families % 2)

    def train(self, features: Any, labels: Any) -> None:
        import xgboost

        settings = {"objective": "binary:logistic", "max_depth": 8, "eta": 0.02, "max_bin": 32}
        settings |= {"subsample": 0.5, "colsample_bytree": 0.25}
        self.booster = xgboost.train(settings, xgboost.DMatrix(features, labels), self.trees)

    def samples(self, count: int) -> tuple[Any, Any]:
        families = self.random.integers(FAMILIES, size=count)
        noise = self.random.standard_normal((count, FEATURES), np.float32)
        return self.centres[families] + noise, families

    def leaves(self, features: Any) -> Any:
        """As XGBoost returns them: float32."""
        import xgboost

        return self.booster.predict(xgboost.DMatrix(features), pred_leaf=True)


class ScikitForest(Forest):
    """The same boosting by scikit-learn, since a GPU host may have no XGBoost."""

    def train(self, features: Any, labels: Any) -> None:
        from sklearn.ensemble import GradientBoostingRegressor

        settings = {"max_depth": 8, "learning_rate": 0.02, "subsample": 0.5, "max_features": 0.25}
        booster = GradientBoostingRegressor(n_estimators=self.trees, random_state=0, **settings)
        self.fitted = [tree.tree_ for tree in booster.fit(features, labels).estimators_[:, 0]]
        self.numbers = [
            np.cumsum(tree.children_left < 0).astype(np.uint8) - 1 for tree in self.fitted
        ]

    def leaves(self, features: Any) -> Any:
        """Each tree's leaves are numbered from 0, as LightGBM's are, so they fit a byte."""
        out = np.empty((len(features), self.trees), np.uint8)

        def fill(first: int) -> None:
            part = features[first : first + 8192]
            pairs = zip(self.fitted, self.numbers, strict=True)
            by_tree = [numbers[tree.apply(part)] for tree, numbers in pairs]
            out[first : first + len(part)] = np.transpose(by_tree)

        with ThreadPoolExecutor() as pool:
            list(pool.map(fill, range(0, len(features), 8192)))
        return out


def boosted_forest(bench: Bench, trees: int, training_rows: int) -> Forest:
    return (ScikitForest if bench.backend == "gpu" else Forest)(trees, training_rows)


class DeepForest(Forest):
    """A random forest grown to full depth, with a leaf for about every five training rows."""

    name = "full-depth"

    def train(self, features: Any, labels: Any) -> None:
        from sklearn.ensemble import RandomForestClassifier

        forest = RandomForestClassifier(self.trees, max_features=2, n_jobs=-1, random_state=0)
        self.forest = forest.fit(features, labels)
        self.training_features = features

    def draws(self) -> Any:
        """How often each tree drew each training row."""
        rows = len(self.training_features)
        counts = [np.bincount(drawn, minlength=rows) for drawn in self.forest.estimators_samples_]
        return np.transpose(counts).astype(np.uint8)

    def leaves(self, features: Any) -> Any:
        return self.forest.apply(features)


def leaf_numbers(leaves: Any) -> Any:
    """For each tree, from a leaf to its rank among those that occur, from 1; 0 for any other."""
    occurs = np.zeros((leaves.shape[1], int(leaves.max()) + 2), bool)
    for first in range(0, len(leaves), 1024):
        occurs[np.arange(len(occurs)), leaves[first : first + 1024].astype(np.intp)] = True
    return occurs.cumsum(axis=1, dtype=np.uint32) * occurs


def renumbered(leaves: Any, numbers: Any) -> Any:
    return numbers[np.arange(len(numbers)), np.minimum(leaves, len(numbers.T) - 1).astype(np.intp)]


def aligned_zeros(shape: tuple[int, ...], cell: Any) -> Any:
    size = int(np.prod(shape)) * cell.itemsize
    room = np.zeros(size + 64, np.uint8)
    return room[-room.ctypes.data % 64 :][:size].view(cell).reshape(shape)


class CpuScan:
    """Gives every count: it is charged neither for selecting the best, nor for renumbering."""

    def __init__(self, leaves: Any) -> None:
        self.row_count, trees = leaves.shape
        self.numbers = leaf_numbers(leaves)
        self.cell = np.min_scalar_type(self.numbers.max())
        self.name = f"compiled {self.cell} scan"
        source = Path(__file__).with_name("leaf_scan.c")
        with tempfile.TemporaryDirectory() as folder:
            flags = ["-O3", "-march=native", "-fopenmp", "-shared", "-fPIC"]
            flags += [f"-DCELL={self.cell}_t", "-o", f"{folder}/scan.so"]
            subprocess.run(["cc", *flags, str(source)], check=True)
            library = ctypes.CDLL(f"{folder}/scan.so")
        self.scan = library.count_shared_leaves
        pointer, size = ctypes.c_void_p, ctypes.c_size_t
        self.scan.argtypes = [pointer, size, pointer, size, size, pointer]
        step = size.in_dll(library, "block_rows").value
        self.blocks = aligned_zeros((-(-self.row_count // step), trees, step), self.cell)
        for block, first in zip(self.blocks, range(0, self.row_count, step), strict=True):
            rows = renumbered(leaves[first : first + step], self.numbers)
            block[:, : len(rows)] = rows.T

    def prepare(self, queries: Any) -> Any:
        """With the room for their counts, whose pages are touched now."""
        repeated = renumbered(queries, self.numbers) * (0xFFFFFFFF // np.iinfo(self.cell).max)
        counts = np.ones((len(queries), self.blocks[:, 0].size), np.uint16)
        return np.ascontiguousarray(repeated, np.uint32), counts

    def search(self, prepared: Any) -> Any:
        queries, counts = prepared
        blocks = self.blocks.ctypes.data, len(self.blocks)
        self.scan(*blocks, queries.ctypes.data, *queries.shape, counts.ctypes.data)
        return counts[:, : self.row_count]

    def check(self, counts: Any, found: dict[str, Any]) -> None:
        best = np.argsort(-counts.astype(np.int16), axis=1, kind="stable")[:, :K]
        assert np.array_equal(found["ids"], best)
        assert np.array_equal(found["scores"], np.take_along_axis(counts, best, axis=1))


class SparseProduct(CpuScan):
    """SciPy multiplies on one core, so a batch is split over threads."""

    name = "SciPy's sparse product"

    def __init__(self, leaves: Any) -> None:
        self.numbers = leaf_numbers(leaves)
        self.by_leaf = self.indicators(leaves).T.tocsr()
        self.threads = len(os.sched_getaffinity(0))
        self.pool = ThreadPoolExecutor(self.threads)

    def indicators(self, leaves: Any) -> Any:
        """A row for each sample, and a column for each leaf of each tree."""
        from scipy.sparse import csr_array

        trees, width = len(self.numbers), int(self.numbers.max()) + 1
        parts = np.split(leaves, range(1024, len(leaves), 1024))
        columns = np.concatenate([renumbered(part, self.numbers) for part in parts]).view(np.int32)
        columns += np.arange(trees, dtype=np.int32) * width
        starts = np.arange(len(leaves) + 1, dtype=np.int32) * trees
        cells = np.ones(columns.size, np.int16), columns.ravel(), starts
        return csr_array(cells, (len(leaves), trees * width))

    def prepare(self, queries: Any) -> Any:
        parts = np.array_split(queries, min(self.threads, len(queries)))
        return [self.indicators(part) for part in parts]

    def search(self, prepared: Any) -> Any:
        if len(prepared) == 1:
            return [prepared[0] @ self.by_leaf]
        return list(self.pool.map(lambda part: part @ self.by_leaf, prepared))

    def check(self, counts: Any, found: dict[str, Any]) -> None:
        super().check(np.concatenate([part.toarray() for part in counts]), found)


class GpuScan:
    """Gives the best counts and their rows."""

    name = "int32 scan, a block per query, + topk"
    cell = "int32"

    def __init__(self, leaves: Any) -> None:
        import cupy

        self.by_tree = cupy.asarray(leaves).T.astype(self.cell, order="C")
        self.kernels = cupy.RawModule(code=Path(__file__).with_name("leaf_scans.cu").read_text())

    def prepare(self, queries: Any) -> Any:
        return queries

    def count(self, queries: Any) -> Any:
        import cupy

        trees, rows = self.by_tree.shape
        counts = cupy.empty((len(queries), rows), "int32")
        arguments = self.by_tree, np.int64(rows), queries, np.int32(trees), counts
        scan = self.kernels.get_function("scan_int32")
        scan((len(queries),), (1024,), arguments, shared_mem=4 * trees)
        return counts

    def search(self, queries: Any) -> Any:
        import cupy
        import torch

        counts = self.count(cupy.asarray(np.ascontiguousarray(queries, self.cell)))
        best = torch.from_dlpack(counts).topk(K)
        return best.values.cpu().numpy(), best.indices.cpu().numpy()

    def check(self, answer: Any, found: dict[str, Any]) -> None:
        """topk breaks ties as it likes, so ids are compared above the last count only."""
        counts, rows = answer
        assert np.array_equal(found["scores"], counts)
        clear = counts > counts[:, -1:]
        ours = np.where(clear, found["ids"].astype(np.int64), -1)
        assert np.array_equal(np.sort(ours), np.sort(np.where(clear, rows, -1)))


class GpuByteScan(GpuScan):
    name = "uint8 scan, rows split over blocks, + topk"
    cell = "uint8"

    def count(self, queries: Any) -> Any:
        import cupy

        trees, rows = self.by_tree.shape
        assert rows % 4 == 0 and trees % 128 == 0
        counts = cupy.empty((len(queries), rows), "int16")
        together = 16 if len(queries) % 16 == 0 else 1
        arguments = self.by_tree, np.int64(rows // 4), queries, np.int32(trees), counts
        scan = self.kernels.get_function(f"scan_bytes_{together}")
        scan((len(queries) // together, (rows // 4 + 127) // 128), (128,), arguments)
        return counts


class StandInScan(GpuScan):
    name = "NumPy"

    def __init__(self, leaves: Any) -> None:
        self.leaves = leaves

    def search(self, queries: Any) -> Any:
        counts = np.array([(self.leaves == query).sum(1) for query in queries])
        best = np.argsort(-counts, axis=1)[:, :K]
        return np.take_along_axis(counts, best, axis=1), best


Scan = CpuScan | GpuScan


def scans(bench: Bench) -> list[type[Scan]]:
    """The peer that has a target, then any stronger one."""
    if bench.backend == "cpu":
        return [CpuScan]
    return [StandInScan, StandInScan] if bench.emulated else [GpuScan, GpuByteScan]


def unpack(npz: bytes) -> dict[str, Any]:
    return dict(np.load(io.BytesIO(npz)))
