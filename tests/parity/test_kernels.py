"""Real data through each GPU kernel that is meant for it, as the emulator's trace shows."""

import contextlib
import itertools
import json
import re

import numpy as np
import pytest

from tests.gpu.emulated import FLAGS, kernels_in, needs_emulator, work_in
from tests.support.daemon import Daemon
from tests.support.datasets import clustered, exact_ids, read_vecs
from tests.support.forests import ranking, shared_leaves
from tests.support.kde import assert_logs_close

pytestmark = needs_emulator

# The compute capability, and whether tensor cores are used.
CARDS = {"hopper": ("90", "on"), "turing": ("75", "on"), "twins": ("90", "off")}
names = (f"kernels-{n}" for n in itertools.count())


class Card(Daemon):
    def __init__(self, folder, capability, tensor_cores):
        self.trace = folder / "trace"
        self.tensor_cores = tensor_cores == "on"
        env = {"EMULATED_GPU_TRACE": str(self.trace), "EMULATED_GPU_CAPABILITY": capability}
        super().__init__(folder, [*FLAGS, "--tensor-cores", tensor_cores], env, backend="gpu")

    def traced(self, route, body, **options):
        """The reply's arrays, the names of the kernels that made them, and the work they did."""
        start = self.trace.stat().st_size
        found = self.arrays(route, body, **options)
        trace = self.trace.read_text()[start:]
        kernels = {re.search(r"(\w+)(<.*>)?\(", name)[1] for name in kernels_in(trace, "launch")}
        return found, kernels, work_in(trace)


@pytest.fixture(scope="module")
def cards(tmp_path_factory):
    with contextlib.ExitStack() as running:
        yield {
            name: running.enter_context(Card(tmp_path_factory.mktemp(name), *settings))
            for name, settings in CARDS.items()
        }


@pytest.fixture(params=CARDS)
def card(request, cards):
    return cards[request.param]


def assert_same_bits(found, expected):
    for name in ["ids", "scores"]:
        assert found[name].tobytes() == expected[name].tobytes()


def assert_screened_as_a_batch(card, kernels):
    ours, other = {"pack_codes", "screen_tiles"}, {"unpack_panels", "sift_products"}
    if not card.tensor_cores:
        ours, other = other, ours
    assert kernels >= ours | {"rescore_rows"}
    assert not kernels & other


def test_cosine_on_sift(card, akin, reference_data):
    folder = reference_data / "sift5k"
    rows, queries = read_vecs(folder / "base.fvecs"), read_vecs(folder / "query.fvecs")[:70]
    name = next(names)
    route = f"{card.load(name, rows, 'Cosine')}/points/query/matrix"
    akin.load(name, rows, "Cosine")

    found, kernels, work = card.traced(route, queries, limit=10)
    assert_screened_as_a_batch(card, kernels)
    assert_same_bits(found, akin.arrays(route, queries, limit=10))
    truth = read_vecs(folder / "truth_cosine.ivecs", np.int32)[: len(queries), :10]
    np.testing.assert_array_equal(found["ids"], truth)

    alone, kernels, work = card.traced(route, queries[:1], limit=10)
    assert "scan_rows" in kernels
    assert work.waits == 1
    assert_same_bits(alone, {name: found[name][:1] for name in ["ids", "scores"]})


@pytest.mark.parametrize("forest", ["rf", "xgb", "many_leaves"])
def test_leaves_of_real_forests(cards, reference_data, forest):
    """The rows are repeated until they fill a chunk, which only then is stored as planes."""
    folder, card = reference_data / "leaf", cards["hopper"]
    rows = np.load(folder / f"{forest}_ref_leaves.npy")
    queries = np.load(folder / f"{forest}_query_leaves.npy")
    truth = json.loads((folder / f"{forest}_expected.json").read_text())["topk"]
    copies = 2048 // len(rows) + 1
    rows = np.tile(rows, (copies, 1))
    route = f"{card.load(next(names), rows, 'Leaf')}/points/query/matrix"
    ids = ranking(shared_leaves(queries, rows), truth["k"])
    counts = np.repeat(truth["counts"], copies, axis=1)[:, : truth["k"]]
    for count, kernel in [(len(queries), "count_batch"), (1, "count_chunk")]:
        found, kernels, _ = card.traced(route, queries[:count], limit=truth["k"])
        assert kernel in kernels
        np.testing.assert_array_equal(found["ids"], ids[:count])
        np.testing.assert_array_equal(found["scores"], counts[:count])


@pytest.mark.parametrize("name", ["b_joint_1d", "b_joint_2d", "b_joint_1d_16f"])
def test_published_intensities(cards, reference_data, name):
    """The spikes are repeated in a random order, so that they are sorted into several groups."""
    case, card = json.loads((reference_data / "kde" / f"{name}.json").read_text()), cards["hopper"]
    given, expected = case["inputs"], case["expected"]
    electrode = {key: given[key] for key in ("mark_std", "mean_rate")}
    electrode |= {"marks": given["encoding_marks"], "positions": given["encoding_positions"]}
    body = {key: given[key] for key in ("position_bin_centers", "position_std")}
    body |= {"position": given["occupancy_position_samples"], "electrodes": [electrode]}
    card.put(path := f"/decoders/{name}", body)
    order = np.random.default_rng(0).permutation(75) % len(given["decoding_marks"])
    marks = np.array(given["decoding_marks"])[order]
    for clamp, suffix in [(True, ""), (False, "_unclamped")]:
        found, kernels, _ = card.traced(f"{path}/intensity", marks, clamp=clamp)
        assert kernels >= {"weigh_tiles", "sum_strips", "take_logarithms"}
        logs = np.array(expected[f"log_joint_mark_intensity{suffix}"])
        assert_logs_close(found["log_intensity"], logs[order])


def test_queries_whose_lists_overflow_are_asked_again(card):
    """No screen can tell the copies apart, and two of the queries are nearest to them."""
    rng = np.random.default_rng(1)
    rows = rng.standard_normal((25_000, 4), np.float32)
    rows[np.arange(len(rows)) % 20 != 0] = 9
    queries = rng.standard_normal((17, 4), np.float32)
    queries[[3, 11]] += 10
    route = f"{card.load(next(names), rows, 'Euclid')}/points/query/matrix"
    card.arrays(route, queries[:1], limit=1)  # uploads the rows
    found, kernels, work = card.traced(route, queries, limit=2)
    assert_screened_as_a_batch(card, kernels)
    assert work.waits == 2
    distances = np.float32(np.linalg.norm(np.float64(rows) - queries[:, None], axis=2))
    np.testing.assert_array_equal(found["ids"], ranking(-distances, 2))


def test_stretches_that_no_mask_lets_by_are_not_read(cards):
    rng, card = np.random.default_rng(2), cards["hopper"]
    dense, leaves = rng.standard_normal((20_000, 128), np.float32), rng.integers(0, 40, (8192, 128))
    ids = np.arange(30, 1500)
    for distance, rows, count in [("Dot", dense, 16), ("Leaf", leaves, 8), ("Leaf", leaves, 1)]:
        route = f"{card.load(next(names), rows, distance)}/points/query/matrix"
        body = {"queries": rows[:count], "limit": 1}
        _, _, whole = card.traced(route, body)
        found, _, part = card.traced(route, body | {"filter": {"must": {"has_id": ids}}})
        assert part.memory_bytes < whole.memory_bytes / 2
        if distance == "Leaf":
            best = ranking(shared_leaves(rows[:count], rows[ids]), 1)
        else:
            best = exact_ids(rows[ids], rows[:count], distance, 1)
        np.testing.assert_array_equal(found["ids"], ids[best])


HARD_FOR_FP16 = {
    "plain": lambda rows: rows,
    "common offset": lambda rows: rows + 1e3,
    "wild dimension": lambda rows: rows * np.where(np.arange(rows.shape[1]) == 3, 1e4, 1),
    "huge": lambda rows: rows * 1e15,
    "tiny": lambda rows: rows * 1e-18,
}


@pytest.mark.parametrize("shape", HARD_FOR_FP16)
def test_kmeans_is_the_same_on_tensor_cores(cards, shape):
    rows = np.float32(HARD_FOR_FP16[shape](clustered(1100, 21)))
    found = {}
    for name, card in cards.items():
        route = f"{card.load(next(names), rows, 'Euclid')}/kmeans"
        found[name], kernels, _ = card.traced(route, {"k": 35, "iterations": 2})
        assert kernels >= {"list_members", "sum_clusters", "move_centroids"}
        assert ("rank_centroids" in kernels) == card.tensor_cores
    for name, field in itertools.product(["hopper", "turing"], ["centroids", "sizes", "inertia"]):
        np.testing.assert_array_equal(found[name][field], found["twins"][field])
