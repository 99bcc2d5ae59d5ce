"""The formulas of densities and decoders in float64, term by term, and simulated place cells."""

import io
import json
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from tests.support.daemon import ROOT

Array = NDArray[Any]
Body = dict[str, Any]
FLOOR = float(np.log(1e-15))


def case(name: str) -> tuple[Body, Body]:
    """The inputs and expected values of a file in tests/data/kde."""
    whole = json.loads((ROOT / "tests" / "data" / "kde" / f"{name}.json").read_text())
    return whole["inputs"], whole["expected"]


def assert_logs_close(found: Any, expected: Any) -> None:
    np.testing.assert_allclose(found, expected, atol=1e-4, rtol=1e-6)


def log_kernel(a: Any, b: Any, std: Any) -> Array:
    a, b = np.asarray(a, float), np.asarray(b, float)
    widths = np.broadcast_to(np.asarray(std, float), a.shape[1])
    logs = np.full((len(a), len(b)), -np.log(widths * np.sqrt(2 * np.pi)).sum())
    for axis, width in enumerate(widths):
        logs -= ((a[:, axis, None] - b[:, axis]) / width) ** 2 / 2
    return logs


def log_mean(logs: Array, weights: Array) -> Array:
    """The logarithm of the weighted mean of exp(logs), along the last axis."""
    if not weights.any():
        return np.full(logs.shape[:-1], -np.inf)
    terms = logs[..., weights > 0] + np.log(weights[weights > 0] / weights.sum())
    top = terms.max(-1, keepdims=True)
    return np.asarray(top[..., 0] + np.log(np.exp(terms - top).sum(-1)))


def to_npz(body: Body, save: Any = np.savez) -> bytes:
    arrays = {key: value for key, value in body.items() if key != "electrodes"}
    for index, electrode in enumerate(body.get("electrodes", [])):
        arrays |= {f"electrodes.{index}.{key}": value for key, value in electrode.items()}
    stream = io.BytesIO()
    save(stream, **arrays)
    return stream.getvalue()


def snap_to_samples(at: Any, times: Any, position: Any, max_jump: float) -> Array:
    """Moves each time that lies within a jump to the nearer sample."""
    at, times, position = (np.asarray(array, float) for array in (at, times, position))
    before = np.clip(np.searchsorted(times, at, "right") - 1, 0, len(times) - 2)
    jumps = np.linalg.norm(position[before + 1] - position[before], axis=1) > max_jump
    nearer = before + (at - times[before] > times[before + 1] - at)
    return np.where(jumps, times[nearer], at)


def interpolate(at: Any, times: Any, values: Any) -> Array:
    """Linear, extending the end segments. NaN next to a NaN, unless exactly on a sample."""
    at, times, values = (np.asarray(array, float) for array in (at, times, values))
    before = np.clip(np.searchsorted(times, at, "right") - 1, 0, len(times) - 2)
    share = ((at - times[before]) / (times[before + 1] - times[before]))[:, None]
    start, end = values[before], values[before + 1]
    return np.where(share == 0, start, np.where(share == 1, end, start + share * (end - start)))


def marks_of(electrode: Body) -> Array:
    """A sorted unit's have no features."""
    if "marks" in electrode:
        return np.asarray(electrode["marks"], float)
    return np.empty((len(electrode["positions" if "positions" in electrode else "spike_times"]), 0))


@dataclass
class Spikes:
    marks: Array
    std: Any
    positions: Array
    weights: Array
    rate: float


class PlainDecoder:
    """Fitted from the body of a PUT."""

    def __init__(self, body: Body) -> None:
        self.bins = np.asarray(body["position_bin_centers"], float)
        self.std = body["position_std"]
        position = np.asarray(body["position"], float)
        weights = np.asarray(body.get("weights", np.ones(len(position))), float)
        known = ~np.isnan(position).any(1)
        self.samples, self.weights = position[known], weights[known]
        self.max_jump = body.get("max_jump", np.inf)
        self.electrodes = []
        for electrode in body["electrodes"]:
            marks = marks_of(electrode)
            if "positions" in electrode:
                places = np.asarray(electrode["positions"], float)
                own = np.array(electrode.get("weights", np.ones(len(marks))), float)
            else:
                times, sampled = np.asarray(electrode["spike_times"]), body["position_time"]
                snapped = snap_to_samples(times, sampled, position, self.max_jump)
                places = interpolate(snapped, sampled, position)
                own = interpolate(snapped, sampled, weights[:, None])[:, 0]
                own *= (times >= sampled[0]) & (times <= sampled[-1]) & ~np.isnan(places).any(1)
            own[: max(len(own) - body.get("max_spikes", len(own)), 0)] = 0
            rate = electrode.get("mean_rate", own.sum() / self.weights.sum())
            kept = own > 0
            self.electrodes.append(
                Spikes(marks[kept], electrode.get("mark_std", 1), places[kept], own[kept], rate)
            )

    def log_occupancy(self, at: Array) -> Array:
        return log_mean(log_kernel(at, self.samples, self.std), self.weights)

    def over_occupancy(self, logs: Array, spikes: Spikes, at: Array) -> Array:
        occupancy = self.log_occupancy(at)
        with np.errstate(divide="ignore"):
            values = np.log(spikes.rate) + log_mean(logs, spikes.weights) - occupancy
        return np.where(np.exp(occupancy) > 0, values, -np.inf)

    def ground(self, at: Array) -> Array:
        """A row for each electrode."""
        logs = [
            self.over_occupancy(log_kernel(at, spikes.positions, self.std), spikes, at)
            for spikes in self.electrodes
        ]
        return np.asarray(np.exp(logs))

    def intensity(self, electrode: int, marks: Any) -> Array:
        """Unclamped."""
        spikes = self.electrodes[electrode]
        near = log_kernel(self.bins, spikes.positions, self.std)
        alike = log_kernel(marks, spikes.marks, spikes.std)
        return self.over_occupancy(alike[:, None] + near, spikes, self.bins)

    def locate(self, at: Array, body: Body) -> Array:
        track = body["position_time"], body["position"]
        return interpolate(snap_to_samples(at, *track, self.max_jump), *track)

    def likelihood(self, body: Body) -> Array:
        """Local if the body has a position."""
        edges = np.asarray(body["time_bin_edges"])
        scale = body.get("rate_scale", 1)
        lowest = FLOOR if body.get("clamp", True) else -np.inf
        if local := "position" in body:
            at = self.locate(edges, body)
            total = np.where(np.isnan(at).any(1), np.nan, -scale * self.ground(at).sum(0))
        else:
            ground = np.maximum(scale * self.ground(self.bins), 1e-15).sum(0)
            total = np.tile(-ground, (len(edges), 1))
        for index, electrode in enumerate(body["electrodes"]):
            times = np.asarray(electrode["spike_times"])
            kept = (times >= edges[0]) & (times <= edges[-1])
            times, marks = times[kept], marks_of(electrode)[kept]
            if local:
                spikes = self.electrodes[index]
                at = self.locate(times, body)
                if "positions" in electrode:
                    at = np.asarray(electrode["positions"], float)[kept]
                logs = log_kernel(at, spikes.positions, self.std)
                logs += log_kernel(marks, spikes.marks, spikes.std)
                terms = np.where(np.isnan(at).any(1), np.nan, self.over_occupancy(logs, spikes, at))
            else:
                terms = self.intensity(index, marks)
            rows = np.minimum(np.searchsorted(edges, times, "right") - 1, len(edges) - 2)
            np.add.at(total, rows, np.maximum(terms + np.log(scale), lowest))
        return total


def random_walk(centers: Array, variance: float) -> Array:
    weights = np.exp(-((centers[:, None] - centers) ** 2).sum(2) / (2 * variance))
    return np.asarray(weights / weights.sum(1, keepdims=True))


def plain_posteriors(
    logs: Array, movement: Array, states: Any = ((1,),), prior: Any = None
) -> tuple[Array, Array, float]:
    """The causal and smoothed posteriors and the marginal log likelihood, by the whole matrix."""
    count, bins = len(states), len(movement)
    whole = np.kron(states, np.full((bins, bins), 1 / bins))
    whole[:bins, :bins] = states[0][0] * movement
    prior = np.full(count * bins, 1 / (count * bins)) if prior is None else prior
    causal, marginal = np.empty((len(logs), count * bins)), 0.0
    for row, own in zip(causal, logs, strict=True):
        row[:] = prior * np.tile(np.exp(own - own.max()), count)
        marginal += np.log(row.sum()) + own.max()
        row /= row.sum()
        prior = row @ whole
    smoothed = causal.copy()
    for index in range(len(logs) - 2, -1, -1):
        ahead = causal[index] @ whole
        ratio = np.divide(smoothed[index + 1], ahead, out=np.zeros_like(ahead), where=ahead > 0)
        smoothed[index] *= whole @ ratio
        smoothed[index] /= smoothed[index].sum()
    return causal, smoothed, marginal


def roam(times: Array, sides: list[float]) -> Array:
    """A smooth path that fills a box, at up to about 25 cm/s along each side."""
    turns = 50 * times[:, None] / np.asarray(sides) * np.sqrt([1, 0.53, 0.71])[: len(sides)]
    return np.asarray(np.asarray(sides) * (1 - np.cos(turns)) / 2)


class PlaceCells:
    """The cells that one electrode hears: each has a place field, and amplitudes of 50 to 500."""

    def __init__(
        self, rng: np.random.Generator, sides: list[float], cells: int = 20, features: int = 4
    ) -> None:
        self.rng = rng
        self.fields = rng.uniform(0, sides, (cells, len(sides)))
        self.amplitudes = rng.uniform(50, 500, (cells, features))
        self.field_width = max(sides) ** 0.5 * 0.8

    def fire(self, count: int, times: Array, position: Array) -> Body:
        """Spikes while following a path. Outside its field a cell fires at 1% of its peak."""
        moments, cells = np.empty(0), np.empty(0, int)
        while len(moments) < count:
            sample = np.sort(self.rng.integers(len(times) - 1, size=count + 64))
            who = self.rng.integers(len(self.fields), size=len(sample))
            away = (position[sample] - self.fields[who]) / self.field_width
            fired = self.rng.random(len(sample)) < 0.01 + np.exp(-(away**2).sum(1) / 2)
            fired = self.rng.permutation(np.flatnonzero(fired))
            start, end = times[sample[fired]], times[sample[fired] + 1]
            moments, cells = (
                np.append(moments, self.rng.uniform(start, end)),
                np.append(cells, who[fired]),
            )
        order = np.argsort(moments[:count])
        marks = self.rng.normal(self.amplitudes[cells[order]], 15)
        return {"spike_times": moments[order], "marks": marks}


def grid(sides: list[float], step: float) -> Array:
    axes = [np.arange(step / 2, side, step) for side in sides]
    return np.stack(np.meshgrid(*axes, indexing="ij"), -1).reshape(-1, len(sides))
