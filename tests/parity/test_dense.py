"""Exact search of dense vectors through HTTP, on every back end and instruction set."""

import itertools

import numpy as np
import pytest

from tests.support.datasets import NORMS, exact_ids, exact_scores, read_vecs

SCREENED = ["Cosine", "Dot", "Euclid"]
DISTANCES = [*SCREENED, "Manhattan"]
names = (f"dense-{n}" for n in itertools.count())


def normal(seed, *shape):
    return np.random.default_rng(seed).standard_normal(shape, dtype=np.float32)


def assert_near_reference(scores, rows, queries, distance):
    expected = exact_scores(rows, queries, distance)
    if distance == "Cosine":
        np.testing.assert_allclose(scores, expected, rtol=0, atol=2e-7)
    else:
        smallest_float = 1.5e-45
        np.testing.assert_allclose(scores, expected, rtol=1e-7, atol=smallest_float)


def ranking(scores, distance):
    return np.argsort(scores if distance in NORMS else -scores, axis=-1, kind="stable")


def top(akin, path, queries, limit):
    return akin.arrays(f"{path}/points/query/matrix", queries, limit=limit)


def all_scores(akin, path, queries):
    """With no limit there is never a floor, so no row is screened."""
    found = top(akin, path, queries, 10**9)
    return np.take_along_axis(found["scores"], np.argsort(found["ids"], axis=1), axis=1)


def query(akin, path, vector, **options):
    points = akin.post(f"{path}/points/query", {"query": vector, **options})["points"]
    return [point["id"] for point in points], [point["score"] for point in points]


def check_search(akin, cpu, rows, queries, distance, limit=10):
    """However the queries are batched, the hits are a plain sort of the default CPU's scores."""
    name = next(names)
    path = akin.load(name, rows, distance)
    scores = all_scores(cpu, cpu.load(name, rows, distance), queries)
    assert_near_reference(scores, rows, queries, distance)
    best = ranking(scores, distance)[:, :limit]
    best_scores = np.take_along_axis(scores, best, axis=1)
    for batch in (slice(None), slice(0, 6), slice(-1, None)):
        found = top(akin, path, queries[batch], limit)
        np.testing.assert_array_equal(found["ids"], best[batch])
        assert found["scores"].tobytes() == best_scores[batch].tobytes()
    return path, scores


@pytest.mark.parametrize("distance", DISTANCES)
@pytest.mark.parametrize(
    ("count", "size"), [(1, 5), (255, 17), (1000, 1), (777, 3), (1543, 90), (301, 2048)]
)
def test_odd_sizes(any_backend, akin, distance, count, size):
    rows, queries = normal(1, count, size), normal(2, 27, size)
    path, scores = check_search(any_backend, akin, rows, queries, distance)
    every = any_backend.arrays(f"{path}/points/scores", queries[:3])
    assert every["scores"].tobytes() == scores[:3].tobytes()


def test_8192_dimensions_in_two_chunks(any_backend, akin):
    check_search(any_backend, akin, normal(3, 530, 8192) + 1, normal(4, 2, 8192) + 1, "Cosine")


def with_one_wild_dimension(vectors):
    vectors[:, 3] *= 1000
    return vectors


def in_two_tight_clusters(vectors):
    return normal(5, 2, vectors.shape[1])[np.arange(len(vectors)) % 2] + vectors * 1e-4


def of_every_length(vectors):
    return vectors * np.logspace(-30, 15, len(vectors), dtype=np.float32)[:, None]


AWKWARD = {
    "common offset": lambda vectors: vectors + 1e4,
    "near duplicates": lambda vectors: normal(5, vectors.shape[1]) + vectors * 1e-6,
    "two clusters": in_two_tight_clusters,
    "wild dimension": with_one_wild_dimension,
    "many ties": lambda vectors: (vectors > 1.5).astype(np.float32),
    "only signs": lambda vectors: np.sign(vectors + 1.5 * np.sign(vectors[:, :1])),
    "every length": of_every_length,
    "huge": lambda vectors: vectors * 1e16,
    "tiny": lambda vectors: vectors * 1e-30,
}


@pytest.mark.parametrize("distance", SCREENED)
@pytest.mark.parametrize("shape", AWKWARD)
def test_data_that_strains_the_screen(any_backend, akin, distance, shape):
    # The emulated GPU is slow to score rows in full; the CPU needs more rows to turn to BLAS.
    count = 400 if any_backend.backend == "gpu" else 2500
    vectors = AWKWARD[shape](normal(6, count + 25, 35)).astype(np.float32)
    check_search(any_backend, akin, vectors[25:], vectors[:25], distance, limit=4)


@pytest.mark.parametrize(
    "strip", [[1, 1, -1, -1] * 2 + [-1, -1, 1, 1] * 2, [1, 1, -1, -1] * 4, [1] * 6 + [0] * 10]
)
def test_rows_and_queries_at_the_ends_of_their_codes(any_backend, akin, strip):
    """The best rows come last, and bring the narrow sums of every screen to their limits."""
    pattern = np.float32(strip * 34)
    noise = normal(23, 40, len(pattern)) * 0.01
    signs = np.float32([1, -1] * 20)[:, None]
    rows = np.vstack([np.zeros((200, len(pattern)), np.float32), signs * pattern * 0.98 + noise])
    rows = np.vstack([rows, np.zeros_like(rows[:100]), signs * pattern + noise])
    check_search(any_backend, akin, rows, (signs * pattern + noise)[:17], "Dot", limit=3)


@pytest.mark.parametrize("shape", ["common offset", "many ties", "every length"])
def test_manhattan_loses_nothing_to_rounding(any_backend, akin, shape):
    vectors = AWKWARD[shape](normal(6, 300, 35)).astype(np.float32)
    check_search(any_backend, akin, vectors[7:], vectors[:7], "Manhattan", limit=4)


def test_rows_that_keep_getting_better(any_backend, akin):
    rows = np.linspace(0, 1, 5000, dtype=np.float32)[:, None] + normal(7, 5000, 8) * 1e-3
    check_search(any_backend, akin, rows, np.abs(normal(8, 2, 8)), "Dot")


def test_more_queries_than_one_call_takes(any_backend, akin):
    check_search(any_backend, akin, normal(9, 20, 4), normal(10, 1030, 4), "Euclid", limit=2)


@pytest.mark.parametrize("limit", [1, 2048, 2049, 5000, 6000])
def test_any_limit_gives_a_plain_sort(any_backend, akin, limit):
    rows, queries = normal(11, 5000, 6).round(), normal(12, 2, 6).round()
    check_search(any_backend, akin, rows, queries, "Dot", limit)


def test_cosine_takes_any_magnitude(any_backend, akin):
    scales = np.float32([[1e30], [1e-30], [1], [1e37]])
    rows = normal(13, 400, 9) * np.tile(scales, (100, 1))
    check_search(any_backend, akin, rows, normal(14, 4, 9) * scales, "Cosine")


@pytest.mark.parametrize("distance", ["Dot", "Euclid", "Manhattan"])
def test_vectors_past_the_stated_norm_are_refused(akin, distance):
    path = akin.load(next(names), np.float32([[9.9e17, 0]]), distance)
    points = [{"id": 1, "vector": [1, 2]}, {"id": 2, "vector": [1e18, 1e18]}]
    assert "at most 1e+18" in akin.refused(400, "PUT", f"{path}/points", {"points": points})
    assert "at most 1e+18" in akin.refused(
        400, "POST", f"{path}/points/query", {"query": [1e30, 0]}
    )
    ids, scores = query(akin, path, [-9.9e17, 0])
    assert ids == [0]
    assert scores == pytest.approx([-9.801e35 if distance == "Dot" else 1.98e18])


def test_a_zero_vector_scores_zero(any_backend):
    path = any_backend.load(next(names), np.float32([[0, 0], [1, 0]]), "Cosine")
    assert query(any_backend, path, [1, 0]) == ([1, 0], [1, 0])
    assert query(any_backend, path, [0, 0]) == ([0, 1], [0, 0])


def test_fewer_points_than_the_limit(any_backend):
    path = f"/collections/{next(names)}"
    any_backend.put(path, {"vectors": {"size": 2, "distance": "Dot"}})
    assert query(any_backend, path, [1, 0], limit=6) == ([], [])
    any_backend.post(f"{path}/points/import", np.float32([[1, 0], [3, 0], [2, 0]]))
    assert query(any_backend, path, [1, 0], limit=6) == ([1, 2, 0], [3, 2, 1])


@pytest.mark.parametrize("distance", ["Cosine", "Euclid"])
def test_of_identical_rows_the_first_written_win(any_backend, distance):
    row = normal(15, 1, 5)
    path = any_backend.load(next(names), np.tile(row, (100_000, 1)), distance)
    found = top(any_backend, path, np.vstack([row, normal(16, 1, 5)]), 10)
    assert found["ids"].tolist() == [list(range(10))] * 2


@pytest.mark.parametrize("distance", DISTANCES)
def test_each_query_of_a_batch_keeps_its_filter_and_limit(any_backend, distance):
    rows, queries = normal(17, 1000, 24), normal(18, 30, 24)
    lots = np.random.default_rng(19).permutation(1000)
    path = f"/collections/{next(names)}"
    any_backend.put(path, {"vectors": {"size": 24, "distance": distance}})
    payloads = [{"lot": lot} for lot in lots.tolist()]
    batch = {"ids": list(range(1000)), "vectors": rows, "payloads": payloads}
    any_backend.put(f"{path}/points", {"batch": batch})
    live = np.arange(1000) % 50 != 7
    any_backend.post(f"{path}/points/delete", {"points": np.flatnonzero(~live)})
    cuts, limits = [3, 900, 500, 1000, 40, 700] * 5, [10, 1, 7, 30, 3] * 6
    searches = [
        {"query": q, "limit": limit, "filter": {"must": [{"key": "lot", "range": {"lt": cut}}]}}
        for q, cut, limit in zip(queries, cuts, limits, strict=True)
    ]
    replies = any_backend.post(f"{path}/points/query/batch", {"searches": searches})
    orders = exact_ids(rows, queries, distance, len(rows))
    for search, reply, order, cut in zip(searches, replies, orders, cuts, strict=True):
        expected = order[(live & (lots < cut))[order]][: search["limit"]]
        assert [point["id"] for point in reply["points"]] == expected.tolist()
    for search, reply in zip(searches[:6], replies, strict=False):
        assert any_backend.post(f"{path}/points/query", search) == reply


def test_answers_follow_a_growing_collection(any_backend):
    rows, queries = normal(20, 700, 12), normal(21, 2, 12)
    path = any_backend.load(next(names), rows[:200], "Euclid")
    for first, end in itertools.pairwise([200, 255, 256, 257, 271, 272, 273, 290, 700]):
        any_backend.post(f"{path}/points/import", rows[first:end])
        asked = np.vstack([queries, rows[end - 1]])
        expected = exact_ids(rows[:end], asked, "Euclid", 5)
        np.testing.assert_array_equal(top(any_backend, path, asked, 5)["ids"], expected)


def test_sift_euclid(any_backend, reference_data):
    folder = reference_data / "sift5k"
    path = any_backend.load(next(names), read_vecs(folder / "base.fvecs"), "Euclid")
    found = top(any_backend, path, read_vecs(folder / "query.fvecs"), 100)
    np.testing.assert_array_equal(found["ids"], read_vecs(folder / "truth_l2.ivecs", np.int32))


def test_sift_cosine(any_backend, reference_data):
    folder = reference_data / "sift5k"
    rows = read_vecs(folder / "base.fvecs")
    queries = read_vecs(folder / "query.fvecs")
    scaled = rows * np.exp(3 * normal(22, len(rows), 1))
    found = top(any_backend, any_backend.load(next(names), scaled, "Cosine"), queries, 100)
    truth = read_vecs(folder / "truth_cosine_scores.fvecs")
    np.testing.assert_allclose(found["scores"], truth, rtol=0, atol=3e-7)
    # Ids may swap only where float32 cannot tell their scores apart.
    of_ids = np.take_along_axis(exact_scores(rows, queries, "Cosine"), found["ids"].astype(int), 1)
    np.testing.assert_allclose(of_ids, truth, rtol=0, atol=3e-7)
    assert (found["ids"] == read_vecs(folder / "truth_cosine.ivecs", np.int32)).mean() > 0.995
