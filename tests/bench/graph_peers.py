"""Other graph indexes, each built and searched in this process on one core."""

import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

# (queries, breadth) to the seconds taken and the ten best ids of each
Search = Callable[[Any, int], tuple[float, Any]]


@dataclass
class Built:
    searches: list[Search]  # its ways to search; the fastest counts
    seconds: float  # of the processor
    bytes: int  # of its files, which hold the vectors too


def timed_search(search: Callable[[Any, int], Any]) -> Search:
    def run(queries: Any, breadth: int) -> tuple[float, Any]:
        start = time.perf_counter()
        ids = search(queries, breadth)
        return time.perf_counter() - start, ids

    return run


def symphony(rows: Any, folder: Path, bits: int = 32) -> Built:
    from rabitqlib import SymqgIndex

    start = time.process_time()
    index = SymqgIndex(rows.shape[1], nbits=bits, seed=0)  # its rows have length one
    index.add(rows, num_threads=1)
    seconds = time.process_time() - start
    index.save(folder / "symphony")
    search = timed_search(lambda queries, ef: index.search(queries, 10, ef, num_threads=1)[0])
    return Built([search], seconds, (folder / "symphony").stat().st_size)


def faiss_hnsw(rows: Any, folder: Path) -> Built:
    import faiss

    threads = faiss.omp_get_max_threads()
    faiss.omp_set_num_threads(1)
    start = time.process_time()
    index = faiss.IndexHNSWFlat(rows.shape[1], 16, faiss.METRIC_INNER_PRODUCT)
    index.hnsw.efConstruction = 100
    index.add(rows)
    seconds = time.process_time() - start
    faiss.omp_set_num_threads(threads)
    faiss.write_index(index, str(folder / "faiss"))

    def search(queries: Any, breadth: int) -> Any:
        faiss.omp_set_num_threads(1)
        index.hnsw.efSearch = breadth
        ids = index.search(queries, 10)[1]
        faiss.omp_set_num_threads(threads)
        return ids

    return Built([timed_search(search)], seconds, (folder / "faiss").stat().st_size)


def qdrant_hnsw(rows: Any, folder: Path) -> Built:
    """With its int8 copy, which it may use or ignore. Making the requests is not timed."""
    import qdrant_edge as q

    config = q.EdgeConfig(
        vectors=q.EdgeVectorParams(rows.shape[1], q.Distance.Cosine),
        hnsw_config=q.HnswIndexConfig(16, 100, full_scan_threshold=10, max_indexing_threads=1),
        quantization_config=q.ScalarQuantizationConfig(q.ScalarType.Int8),
        optimizers=q.EdgeOptimizersConfig(default_segment_number=1, indexing_threshold=1),
        max_search_threads=1,
        wal_enabled=False,
    )
    (folder / "qdrant").mkdir()
    shard = q.EdgeShard.create(str(folder / "qdrant"), config)
    for first in range(0, len(rows), 5000):
        some = enumerate(rows[first : first + 5000].tolist(), first)
        shard.update(q.UpdateOperation.upsert_points([q.Point(n, row) for n, row in some]))
    start = time.process_time()
    shard.optimize()
    seconds = time.process_time() - start
    assert shard.info().indexed_vectors_count == len(rows)

    def searching(ignore: bool) -> Search:
        def search(queries: Any, breadth: int) -> tuple[float, Any]:
            codes = q.QuantizationSearchParams(ignore=ignore, rescore=True, oversampling=1.5)
            params = q.SearchParams(hnsw_ef=breadth, quantization=codes)
            batch = q.QueryBatchRequest(
                [
                    q.QueryRequest(limit=10, query=q.Query.Nearest(query), params=params)
                    for query in queries.tolist()
                ]
            )
            start = time.perf_counter()
            found = shard.query_batch(batch)
            return time.perf_counter() - start, [[hit.id for hit in hits] for hits in found]

        return search

    files = [file for file in (folder / "qdrant").rglob("*") if file.is_file()]
    size = sum(file.stat().st_blocks * 512 for file in files)
    return Built([searching(False), searching(True)], seconds, size)
