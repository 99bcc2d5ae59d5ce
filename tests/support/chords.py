"""A plain account of voicings, written apart from the daemon's, for tests and the benchmark."""

import itertools
import re
from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

GUITAR = [40, 45, 50, 55, 59, 64]
UKULELE = [67, 60, 64, 69]
ROOTS = ["C", "C#", "D", "Eb", "E", "F", "F#", "G", "Ab", "A", "Bb", "B"]
LETTERS = dict(zip("CDEFGAB", [0, 2, 4, 5, 7, 9, 11], strict=True))

# Semitones above the root. Those in brackets may be left out.
FORMULAS = {
    "": "0 4 (7)",
    "m": "0 3 (7)",
    "5": "0 7",
    "(b5)": "0 4 6",
    "dim": "0 3 6",
    "aug": "0 4 8",
    "sus2": "0 2 7",
    "sus4": "0 5 7",
    "sus2sus4": "0 2 5 7",
    "6": "0 4 (7) 9",
    "m6": "0 3 (7) 9",
    "69": "(0) 2 4 (7) 9",
    "m69": "(0) 2 3 (7) 9",
    "add9": "0 2 4 (7)",
    "madd9": "0 2 3 (7)",
    "add11": "0 4 5 (7)",
    "7": "0 4 (7) 10",
    "7b5": "0 4 6 10",
    "aug7": "0 4 8 10",
    "7sus4": "0 5 (7) 10",
    "7b9": "(0) 1 4 (7) 10",
    "7#9": "(0) 3 4 (7) 10",
    "7b9#5": "(0) 1 4 8 10",
    "7b9b13": "(0) 1 4 (7) 8 10",
    "7#9b13": "(0) 3 4 (7) 8 10",
    "9": "(0) 2 4 (7) 10",
    "9b5": "(0) 2 4 6 10",
    "aug9": "(0) 2 4 8 10",
    "9#11": "(0) (2) 4 6 (7) 10",
    "11": "(0) (2) 4 5 (7) 10",
    "13": "(0) (2) 4 (5) (7) 9 10",
    "13b9": "(0) 1 4 (5) (7) 9 10",
    "13b5b9": "(0) 1 (4) (5) 6 9 10",
    "maj7": "0 4 (7) 11",
    "maj7b5": "0 4 6 11",
    "maj7#5": "0 4 8 11",
    "maj7sus2": "0 2 (7) 11",
    "maj9": "(0) 2 4 (7) 11",
    "maj11": "(0) (2) 4 5 (7) 11",
    "maj13": "(0) (2) 4 (5) (7) 9 11",
    "m7": "0 3 (7) 10",
    "m7b5": "0 3 6 10",
    "dim7": "0 3 6 9",
    "m9": "(0) 2 3 (7) 10",
    "m9b5": "(0) 2 3 6 10",
    "m11": "(0) (2) 3 5 (7) 10",
    "mmaj7": "0 3 (7) 11",
    "mmaj7b5": "0 3 6 11",
    "mmaj9": "(0) 2 3 (7) 11",
    "mmaj11": "(0) (2) 3 5 (7) 11",
}


def pitch(name: str) -> int:
    return (LETTERS[name[0]] + name.count("#") - name.count("b")) % 12


def split_symbol(symbol: str) -> tuple[int, str, int | None]:
    """The root, the quality and the slash bass."""
    found = re.fullmatch(r"([A-G][#b]?)([^/]*)(?:/(.+))?", symbol)
    assert found, symbol
    return pitch(found[1]), found[2], pitch(found[3]) if found[3] else None


def plays(symbol: str, midi: Sequence[int]) -> bool:
    """No foreign note, every defining tone, and the slash bass lowest."""
    root, quality, bass = split_symbol(symbol)
    tones = FORMULAS[quality].split()
    allowed = {(root + int(tone.strip("()"))) % 12 for tone in tones} | {bass}
    required = {(root + int(tone)) % 12 for tone in tones if tone.isdigit()}
    return required <= {note % 12 for note in midi} <= allowed and bass in (None, min(midi) % 12)


def frets_of(diagram: str) -> list[int]:
    parts = diagram.split("-") if "-" in diagram else diagram
    return [-1 if part == "x" else int(part) for part in parts]


def midi_of(frets: Sequence[int], tuning: Sequence[int]) -> list[int]:
    return [note + fret for note, fret in zip(tuning, frets, strict=True) if fret >= 0]


def fingers(frets: Sequence[int]) -> int:
    fretted = [fret for fret in frets if fret > 0]
    lowest = min(fretted, default=0)
    past_open = frets[max((i + 1 for i, fret in enumerate(frets) if fret == 0), default=0) :]
    barred = max(past_open.count(lowest) - 1, 0)
    runs = sum(a == b > lowest for a, b in itertools.pairwise(frets))
    return len(fretted) - barred - runs


def playable(frets: Sequence[int], tuning: Sequence[int], max_span: int) -> bool:
    fretted = [fret for fret in frets if fret > 0] or [0]
    pitches = {note % 12 for note in midi_of(frets, tuning)}
    return len(pitches) >= 2 and max(fretted) - min(fretted) <= max_span and fingers(frets) <= 4


def can_hold(frets: Sequence[int], fingering: Sequence[int]) -> bool:
    """A finger for each fretted note, none crossed, and no barre over an open or lower note."""
    if [fret > 0 for fret in frets] != [finger in (1, 2, 3, 4) for finger in fingering]:
        return False
    notes = [(string, frets[string], finger) for string, finger in enumerate(fingering) if finger]
    return not any(
        (fret < other_fret and finger >= other)
        or (finger == other and any(0 <= under < fret for under in frets[string:other_string]))
        for (string, fret, finger), (other_string, other_fret, other) in itertools.permutations(
            notes, 2
        )
    )


def movement(a: Sequence[int], b: Sequence[int]) -> int:
    """The fewest semitones between two chords, where each note of the smaller takes a voice."""
    few, many = sorted([sorted(a), sorted(b)], key=len)
    return min(
        sum(abs(x - y) for x, y in zip(sorted([*few, *shared]), many, strict=True))
        for shared in itertools.combinations_with_replacement(few, len(many) - len(few))
    )


def unit(values: NDArray[np.float64]) -> NDArray[np.float64]:
    return values / (np.linalg.norm(values) or 1)


def embed(frets: Sequence[int], tuning: Sequence[int]) -> NDArray[np.float64]:
    midi = np.array(midi_of(frets, tuning))
    pitches = sorted(set(midi % 12))
    steps = [min(b - a, 12 - b + a) - 1 for a, b in itertools.combinations(pitches, 2)]
    zones = np.array([1, 5.5, 10, 14.5])
    hand = [
        unit(np.r_[fret < 0, fret == 0, (fret > 0) * np.exp(-0.5 * ((fret - zones) / 3) ** 2)])
        for fret in frets
    ]
    blocks = [
        (0.45, np.eye(12)[pitches].sum(0)),
        (0.10, np.eye(6)[steps].sum(0)),
        (0.08, np.eye(12)[midi.min() % 12]),
        (0.05, np.eye(12)[midi.max() % 12]),
        (0.12, np.exp(-0.5 * ((midi[:, None] - np.linspace(28, 94, 12)) / 4) ** 2).sum(0)),
        (0.20, np.concatenate(hand)),
    ]
    return unit(np.concatenate([weight**0.5 * unit(block) for weight, block in blocks]))
