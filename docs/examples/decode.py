"""Simulates a rat on a Y maze that replays a far arm while it rests, and decodes it from spikes.

python decode.py http://127.0.0.1:6333      (needs the akin package and matplotlib)
"""

import sys
from typing import Any

import numpy as np
from matplotlib.figure import Figure

import akin

ARM, GAP, STEP = 80, 20, 0.002  # cm, cm and seconds
rng = np.random.default_rng(0)


def linearised(arm: Any, out: Any) -> Any:
    """The three arms lie end to end with gaps between, each from the centre outwards."""
    return arm * (ARM + GAP) + out


def distance(a: Any, b: Any) -> Any:
    """Along the maze, between linearised positions."""
    (arm_a, out_a), (arm_b, out_b) = np.divmod(a, ARM + GAP), np.divmod(b, ARM + GAP)
    return np.where(arm_a == arm_b, abs(out_a - out_b), out_a + out_b)


# The rat runs out and back along each arm in turn. After five minutes it rests at the end of the
# first arm, and for a fifth of a second its cells replay a run along the third.
times = np.arange(0, 320, STEP)
running = times - np.clip(times - 310, 0, 4)
position = linearised(running // 20 % 3, ARM * (1 - np.cos(running * np.pi / 10)) / 2)
replay = (times >= 312) & (times < 312.2)
in_mind = np.where(replay, linearised(2, (times - 312) * 5 * ARM), position)


def tetrode() -> tuple[Any, Any]:
    """Spike times and amplitudes from eight cells, each firing in one stretch of the maze."""
    fields = linearised(rng.integers(3, size=(8, 1)), rng.uniform(0, ARM, (8, 1)))
    hertz = (0.1 + 15 * np.exp(-((distance(in_mind, fields) / 8) ** 2) / 2)) * (1 + 4 * replay)
    cell, sample = np.nonzero(rng.random(hertz.shape) < hertz * STEP)
    return times[sample], rng.normal(rng.uniform(50, 500, (8, 4))[cell], 15)


tetrodes = [tetrode() for _ in range(12)]
bins = linearised(np.arange(3)[:, None], np.arange(1, ARM, 2.0)).ravel()
filmed = (times < 300) & (np.arange(len(times)) % 10 == 0)

client = akin.Client(sys.argv[1] if len(sys.argv) > 1 else None)
client.delete_decoder("example-rat")
rat = client.create_decoder(
    "example-rat",
    position_bin_centers=bins,
    position_std=4,
    position_time=times[filmed],
    position=position[filmed],
    max_jump=GAP,
    electrodes=[
        {"spike_times": when[when < 300], "marks": marks[when < 300], "mark_std": 24}
        for when, marks in tetrodes
    ],
)

# A random walk along the maze, which joins the arms at the centre.
walk = np.exp(-(distance(bins[:, None], bins) ** 2) / (2 * 1.5))
decoded = times >= 300
result = rat.posterior(
    times[decoded],
    [{"spike_times": when, "marks": marks} for when, marks in tetrodes],
    rate_scale=0.1,  # rates are per position sample, and a time bin lasts a tenth of one
    movement=walk / walk.sum(1, keepdims=True),
    state_transition=[[0.999, 0.001], [0.02, 0.98]],
)
error = distance(bins[result.most_likely_bin], in_mind[decoded])
print(f"median error: {np.median(error):.1f} cm")
print(f"in the replay: {np.median(error[replay[decoded]]):.1f} cm from the replayed path")

image = np.full((3 * (ARM + GAP) // 2, decoded.sum()), np.nan)
image[(bins // 2).astype(int)] = np.asarray(result.posterior).reshape(-1, 2, len(bins)).sum(1).T
figure = Figure(figsize=(10, 3.5), layout="constrained")
whole, close = figure.subplots(1, 2, sharey=True, width_ratios=[3, 1])
for axes, span in (whole, (300, 320)), (close, (311.9, 312.3)):
    extent = 300, 320, 0, 3 * (ARM + GAP)
    axes.imshow(image, "bone_r", vmax=0.25, aspect="auto", origin="lower", extent=extent)
    axes.plot(times[decoded][::25], position[decoded][::25], ".", color="crimson", markersize=2)
    axes.set(xlim=span, xlabel="time (s)")
whole.set(ylabel="linearised position (cm)", title="the posterior, and the true path in red")
close.set(title="the replay")
figure.savefig("decoded.png")
print("wrote decoded.png")
