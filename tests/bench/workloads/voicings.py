"""The guitar set: the time to make it, searches by symbol and by shape, and progressions."""

import itertools
import statistics
import time
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from tests.bench.harness import Bench, Row, engine_seconds, memory_bytes
from tests.support import chords
from tests.support.daemon import Daemon

Query = dict[str, Any]

# Sixteen chords of a ballad, as semitones above the key and qualities.
CHANGES = [
    *[(2, "m7"), (7, "13"), (0, "maj7"), (5, "maj9"), (11, "m7b5"), (4, "7b9"), (9, "m9")],
    *[(2, "9"), (7, "m7"), (0, "7"), (5, "6"), (10, "9#11"), (4, "m11"), (9, "7#9")],
    *[(7, "7sus4"), (0, "69")],
]
PROGRESSION_SECONDS = 0.020


def measure(
    akin: Daemon,
    name: str,
    queries: Sequence[Query],
    check: Callable[[Query, list[Any]], None],
    route: str = "search",
) -> Row:
    """The daemon's time for a whole request, which for a symbol is mostly writing the reply."""
    path = f"/voicings/guitar/{route}"
    akin.get(path, params=queries[-1])  # builds the columns that a filter needs
    served, engine, round_trips = [], [], []
    for query in queries:
        start = time.perf_counter()
        reply = akin.send("GET", path, params=query)
        round_trips.append(time.perf_counter() - start)
        answer = reply.json()
        served.append(answer["time"])
        engine.append(engine_seconds(reply))
        check(query, answer["result"]["voicings"])
    note = f"p99 {np.quantile(served, 0.99) * 1e3:.3g} ms"
    note += f"; {statistics.median(engine) * 1e3:.3g} ms in the search itself"
    return Row(
        name, statistics.median(served), http_seconds=statistics.median(round_trips), note=note
    )


def check_notes(query: Query, voicings: list[Any]) -> None:
    assert voicings or len(query) > 1
    assert all(chords.plays(query["chord"], v["midi"]) for v in voicings)
    assert all(v["highest_fret"] <= query.get("max_fret", 15) for v in voicings)


def check_cosines(query: Query, voicings: list[Any]) -> None:
    vector = chords.embed(chords.frets_of(query["like"]), chords.GUITAR)
    cosines = [chords.embed(v["frets"], chords.GUITAR) @ vector for v in voicings]
    assert len(voicings) == 10
    np.testing.assert_allclose([v["cosine"] for v in voicings], cosines, atol=3e-6)


def check_path(query: Query, voicings: list[Any]) -> None:
    for symbol, v in zip(query["chords"].split(), voicings, strict=True):
        assert chords.plays(symbol, v["midi"])
        assert chords.can_hold(v["frets"], v["fingering"])
        assert v["highest_fret"] <= query.get("max_fret", 15)


def line_in(key: str) -> str:
    root = chords.pitch(key)
    return " ".join(chords.ROOTS[(root + step) % 12] + quality for step, quality in CHANGES)


def run(bench: Bench) -> None:
    with bench.daemon() as akin:
        start = time.perf_counter()
        made = akin.put(
            "/voicings/guitar", {"instrument": "guitar", "max_fret": bench.size(15, 5, 3)}
        )
        seconds = time.perf_counter() - start
        assert bench.quick or made["count"] == 329087
        label = f"voicings {made['count']:,}"
        bench.record(Row(f"{label}, generate and store", seconds, peak_bytes=memory_bytes(akin)))

        roots = bench.size(chords.ROOTS, ["C", "G"])
        symbols = [{"chord": "".join(pair)} for pair in itertools.product(roots, chords.FORMULAS)]
        bench.record(measure(akin, f"{label}, by symbol", symbols, check_notes))
        narrow = [{**query, "max_fret": 7, "barre": False} for query in symbols]
        bench.record(measure(akin, f"{label}, by symbol with filters", narrow, check_notes))

        firsts = [akin.get("/voicings/guitar/search", params=query) for query in symbols[::3]]
        shapes = [{"like": answer["voicings"][0]["diagram"]} for answer in firsts]
        bench.record(measure(akin, f"{label}, like a shape", shapes, check_cosines))

        variants: dict[str, Query] = {
            "open": {},
            "jazz": {"style": "jazz"},
            "jazz with filters": {"style": "jazz", "strings": 4, "max_fret": 9},
        }
        for variant, options in variants.items():
            lines = [{"chords": line_in(key), **options} for key in roots * 4]
            name = f"{label}, progression of 16 chords, {variant}"
            row = measure(akin, name, lines, check_path, "progression")
            row.note += f"; the target is {PROGRESSION_SECONDS * 1e3:g} ms"
            bench.record(row)
