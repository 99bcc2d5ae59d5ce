"""Trained forests for the leaf workloads, and the plain scans that they are held against."""

import ctypes
import io
import subprocess
import tempfile
from pathlib import Path
from typing import Any

import numpy as np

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


class DeepForest(Forest):
    """A random forest grown to full depth, with a leaf for about every five training rows."""

    name = "full-depth"

    def train(self, features: Any, labels: Any) -> None:
        from sklearn.ensemble import RandomForestClassifier

        forest = RandomForestClassifier(self.trees, max_features=2, n_jobs=-1, random_state=0)
        self.forest = forest.fit(features, labels)

    def leaves(self, features: Any) -> Any:
        return self.forest.apply(features)


class CpuScan:
    name = "compiled int32 scan"

    def __init__(self, leaves: Any) -> None:
        self.rows = np.ascontiguousarray(leaves, np.int32)
        assert len(self.rows) % 8 == 0
        source = Path(__file__).with_name("leaf_scan.c")
        with tempfile.TemporaryDirectory() as folder:
            flags = ["-O3", "-march=native", "-fopenmp", "-shared", "-fPIC"]
            subprocess.run(["cc", *flags, str(source), "-o", f"{folder}/scan.so"], check=True)
            self.scan = ctypes.CDLL(f"{folder}/scan.so").count_shared_leaves
        pointer, size = ctypes.c_void_p, ctypes.c_size_t
        self.scan.argtypes = [pointer, size, pointer, size, size, pointer]

    def search(self, queries: Any) -> Any:
        """Every count. The peer is not charged for selecting the best."""
        queries = np.ascontiguousarray(queries, np.int32)
        counts = np.empty((len(queries), len(self.rows)), np.int32)
        rows = self.rows.ctypes.data, len(self.rows)
        self.scan(*rows, queries.ctypes.data, *queries.shape, counts.ctypes.data)
        return counts

    def check(self, counts: Any, found: dict[str, Any]) -> None:
        best = np.argsort(-counts.astype(np.int16), axis=1, kind="stable")[:, :K]
        assert np.array_equal(found["ids"], best)
        assert np.array_equal(found["scores"], np.take_along_axis(counts, best, axis=1))


BLOCK_PER_QUERY = """
extern "C" __global__ void scan(const int *by_tree, long long rows, const int *queries, int trees,
                                int *counts) {
    extern __shared__ int query[];
    for (int tree = threadIdx.x; tree < trees; tree += blockDim.x) {
        query[tree] = queries[(long long)blockIdx.x * trees + tree];
    }
    __syncthreads();
    for (long long row = threadIdx.x; row < rows; row += blockDim.x) {
        int count = 0;
        #pragma unroll 8
        for (int tree = 0; tree < trees; tree++) {
            count += by_tree[tree * rows + row] == query[tree];
        }
        counts[blockIdx.x * rows + row] = count;
    }
}
"""


class GpuScan:
    name = "int32 scan, a block per query, + topk"

    def __init__(self, leaves: Any) -> None:
        import cupy

        self.by_tree = cupy.asarray(leaves).T.astype(cupy.int32, order="C")
        self.scan = cupy.RawKernel(BLOCK_PER_QUERY, "scan")

    def search(self, queries: Any) -> Any:
        import cupy
        import torch

        trees, rows = self.by_tree.shape
        counts = cupy.empty((len(queries), rows), cupy.int32)
        sent = cupy.asarray(np.ascontiguousarray(queries, np.int32))
        arguments = self.by_tree, np.int64(rows), sent, np.int32(trees), counts
        self.scan((len(queries),), (1024,), arguments, shared_mem=4 * trees)
        best = torch.from_dlpack(counts).topk(K)
        return best.values.cpu().numpy(), best.indices.cpu().numpy()

    def check(self, answer: Any, found: dict[str, Any]) -> None:
        """topk breaks ties as it likes, so ids are compared above the last count only."""
        counts, rows = answer
        assert np.array_equal(found["scores"], counts)
        clear = counts > counts[:, -1:]
        ours = np.where(clear, found["ids"].astype(np.int64), -1)
        assert np.array_equal(np.sort(ours), np.sort(np.where(clear, rows, -1)))


def plain_scan(backend: str, leaves: Any) -> CpuScan | GpuScan:
    return GpuScan(leaves) if backend == "gpu" else CpuScan(leaves)


def unpack(npz: bytes) -> dict[str, Any]:
    return dict(np.load(io.BytesIO(npz)))
