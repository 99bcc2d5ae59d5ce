"""The benchmark's GPU rows at sizes that the emulator can run: data to load, then requests."""

import numpy as np

from tests.support.datasets import clustered
from tests.support.kde import PlaceCells, grid, roam


def cosine(akin):
    rows = np.random.default_rng(0).standard_normal((20_000 + 128, 64), np.float32)
    route = f"{akin.load('cosine', rows[128:], 'Cosine')}/points/query/matrix"
    return {"cosine, 1 query": (route, rows[:1]), "cosine, 128 queries": (route, rows[:128])}


def leaves(akin):
    """As in a boosted forest, about one cell in twenty matches."""
    rows = np.random.default_rng(0).geometric(0.1, (8192 + 128, 128)).astype(np.int32)
    route = f"{akin.load('leaves', rows[128:], 'Leaf')}/points/query/matrix?limit=100"
    return {"leaves, 1 query": (route, rows[:1]), "leaves, 128 queries": (route, rows[:128])}


def intensity(akin):
    sides, times = [40.0, 40.0], np.arange(3000) / 50
    position = roam(times, sides)
    cells = PlaceCells(np.random.default_rng(0), sides)
    body = {"position_bin_centers": grid(sides, 2), "position_std": 6}
    body |= {"position_time": times, "position": position}
    body["electrodes"] = [cells.fire(2000, times, position) | {"mark_std": 24}]
    akin.put("/decoders/d", body)
    marks = np.random.default_rng(1).permutation(cells.fire(256, times, position)["marks"])
    route = "/decoders/d/intensity"
    return {"intensity, 1 spike": (route, marks[:1]), "intensity, 256 spikes": (route, marks)}


def kmeans(akin):
    path = akin.load("kmeans", clustered(4096, 32, centres=64), "Euclid")
    return {"k-means": (f"{path}/kmeans", {"k": 64, "iterations": 5})}


def ivf(akin):
    path = akin.load("ivf", clustered(20_000, 32), "Euclid")
    akin.put(f"{path}/vector-index?wait=true", {"type": "ivf_pq", "lists": 32})
    route = f"{path}/points/query/matrix?probes=8&rescore=50"
    return {"IVF-PQ, 1 query": (route, clustered(1, 32, seed=1))}


def voicings(akin):
    akin.put("/voicings/guitar", {"instrument": "guitar", "max_fret": 3})
    return {"voicings, like a shape": ("/voicings/guitar/search", {"like": "x32010"})}


def load_all(akin):
    """Each row's route and body, by name."""
    loaders = cosine, leaves, intensity, kmeans, ivf, voicings
    return {name: request for load in loaders for name, request in load(akin).items()}
