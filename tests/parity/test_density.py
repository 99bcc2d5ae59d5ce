"""Densities and kernels over collections, on every back end and by both methods."""

import numpy as np
import pytest

from tests.support.kde import assert_logs_close, case, log_kernel, log_mean

METHODS = ["auto", "gemm", "loop"]


def load(akin, name, rows, payloads=None, ids=None, distance="Euclid"):
    path = f"/collections/{name}"
    akin.put(path, {"vectors": {"size": len(rows[0]), "distance": distance}})
    ids = range(len(rows)) if ids is None else ids
    akin.put(f"{path}/points", {"batch": {"ids": list(ids), "vectors": rows, "payloads": payloads}})
    return path


def check_densities(akin, path, options, expected):
    for method in METHODS:
        reply = akin.post(f"{path}/density", options | {"method": method})
        assert_logs_close(reply["log_density"], expected)


@pytest.mark.parametrize("name", ["a_mark_kernel_1f", "a_mark_kernel_4f", "a_mark_kernel_16f"])
def test_published_kernels(any_backend, name):
    given, expected = case(name)
    path = load(any_backend, name, given["encoding_marks"])
    for method in METHODS:
        options = {"queries": given["decoding_marks"], "bandwidth": given["mark_std"]}
        reply = any_backend.post(f"{path}/density/kernel", options | {"method": method})
        assert reply["ids"] == list(range(len(given["encoding_marks"])))
        assert_logs_close(reply["log_kernel"], expected["log_mark_kernel"])


@pytest.mark.parametrize("name", ["c_large_offset", "c_far_spikes", "c_far_positions"])
def test_published_mark_densities(any_backend, name):
    given, expected = case(name)
    path = load(any_backend, name, given["encoding_marks"], distance="Dot")
    options = {"queries": given["decoding_marks"], "bandwidth": given["mark_std"]}
    check_densities(any_backend, path, options, expected["log_mark_density"])


@pytest.mark.parametrize("name", ["e_weighted_kde_1d", "e_weighted_kde_4d", "e_weighted_kde_16d"])
def test_published_weighted_densities(any_backend, name):
    given, expected = case(name)
    path = load(any_backend, name, given["samples"], [{"w": w} for w in given["weights"]])
    options = {"queries": given["queries"], "bandwidth": given["bandwidth"]}
    check_densities(any_backend, path, options, expected["log_density_unweighted"])
    check_densities(any_backend, path, options | {"weight_key": "w"}, expected["log_density"])


def test_filters_deletes_and_shuffled_ids(any_backend):
    rng = np.random.default_rng(5)
    rows = rng.normal(1e4, 3, (3001, 5)).astype(np.float32)
    rows[2000] = 1e9
    ids, weights = rng.permutation(3001), 10 ** rng.uniform(-30, 30, 3001)
    payloads = [{"odd": row % 2 == 1, "w": {"is": weight}} for row, weight in enumerate(weights)]
    path = load(any_backend, "mixed", rows, payloads, ids.tolist())
    any_backend.post(f"{path}/points/delete", {"points": ids[:100]})
    bandwidth = [0.5, 1, 2, 3, 4]
    queries = np.vstack([rng.normal(1e4, 3, (3, 5)), rows[2000] + [1.0] * 5, np.zeros(5)])
    logs = log_kernel(queries, rows, bandwidth)
    options = {"queries": queries, "bandwidth": bandwidth}
    live = np.arange(3001) >= 100
    check_densities(any_backend, path, options, log_mean(logs, live * 1.0))

    options["filter"] = {"must": {"key": "odd", "match": {"value": False}}}
    passing = live & (np.arange(3001) % 2 == 0)
    weighted = log_mean(logs, passing * weights)
    check_densities(any_backend, path, options | {"weight_key": "w.is"}, weighted)
    by_id = np.flatnonzero(passing)[np.argsort(ids[passing])]
    for method in METHODS:
        reply = any_backend.arrays(f"{path}/density/kernel", options | {"method": method})
        np.testing.assert_array_equal(reply["ids"], ids[by_id])
        assert_logs_close(reply["log_kernel"], logs[:, by_id])


@pytest.mark.parametrize(("count", "size", "queries"), [(1, 1, 1), (161, 3, 259), (700, 515, 2)])
def test_odd_sizes(any_backend, count, size, queries):
    rng = np.random.default_rng(size)
    rows = rng.normal(0, 1, (count, size)).astype(np.float32)
    path = any_backend.load(f"odd{size}", rows, "Euclid")
    wanted = rng.normal(0, 1, (queries, size))
    logs = log_kernel(wanted, rows, 0.7)
    for method in "gemm", "loop":
        reply = any_backend.arrays(f"{path}/density", wanted, bandwidth=0.7, method=method)
        assert_logs_close(reply["log_density"], log_mean(logs, np.ones(count)))
        reply = any_backend.arrays(f"{path}/density/kernel", wanted, bandwidth=0.7, method=method)
        assert_logs_close(reply["log_kernel"], logs)
