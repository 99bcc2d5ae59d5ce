"""Simulates a rat on a track, decodes its position from unsorted spikes, and plots the result.

python decode.py http://127.0.0.1:6333      (needs numpy, requests and matplotlib)
"""

import sys
from typing import Any

import numpy as np
import requests
from matplotlib.figure import Figure

url = (sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:6333") + "/decoders/example-rat"
rng = np.random.default_rng(0)

# Six minutes on a 200 cm track, filmed 50 times a second. The first five train the decoder.
times = np.arange(0, 360, 0.02)
position = 100 - 100 * np.cos(times / 3)
training = times < 300
bins = np.arange(1, 200, 2.0)


def tetrode() -> tuple[Any, Any]:
    """Spike times and amplitudes from eight cells, each firing in one stretch of the track."""
    fields, amplitudes = rng.uniform(0, 200, (8, 1)), rng.uniform(50, 500, (8, 4))
    hertz = 0.1 + 15 * np.exp(-(((position - fields) / 10) ** 2) / 2)
    cell, sample = np.nonzero(rng.random(hertz.shape) < hertz * 0.02)
    return times[sample], rng.normal(amplitudes[cell], 15)


def spikes(start: float, end: float) -> list[dict[str, Any]]:
    chosen = [(when, marks, (when >= start) & (when < end)) for when, marks in tetrodes]
    return [{"spike_times": w[c].tolist(), "marks": m[c].tolist()} for w, m, c in chosen]


def call(method: str, path: str, body: Any = None) -> Any:
    reply = requests.request(method, url + path, json=body, timeout=600)
    if not reply.ok:
        sys.exit(reply.text)
    return reply.json()["result"]


tetrodes = [tetrode() for _ in range(8)]
call("DELETE", "")
recording = {
    "position_bin_centers": bins.tolist(),
    "position_std": 6,
    "position_time": times[training].tolist(),
    "position": position[training].tolist(),
    "electrodes": [electrode | {"mark_std": 24} for electrode in spikes(0, 300)],
}
call("PUT", "", recording)

# Rates are per position sample, and a time bin here lasts ten samples.
edges = np.arange(300, 360, 0.2)
wanted = {"time_bin_edges": edges.tolist(), "electrodes": spikes(300, 360), "rate_scale": 10}
result = call("POST", "/likelihood", wanted | {"half_open": True, "output": "best"})

middles = edges[:-1] + 0.1
decoded, true = bins[result["most_likely_bin"]], np.interp(middles, times, position)
print(f"median error: {np.median(abs(decoded - true)):.1f} cm")

figure = Figure(figsize=(9, 3), layout="constrained")
axes = figure.add_subplot(xlabel="time (s)", ylabel="position (cm)")
axes.plot(middles, true, label="true")
axes.plot(middles, decoded, ".", label="decoded")
figure.legend(loc="outside right upper")
figure.savefig("decoded.png")
print("wrote decoded.png")
