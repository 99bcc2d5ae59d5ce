"""The whole guitar set, judged as a guitarist would judge it."""

import collections
import csv
import itertools
import subprocess
import sys

import numpy as np
import pytest

from tests.support.chords import (
    FORMULAS,
    ROOTS,
    can_hold,
    frets_of,
    movement,
    pitch,
    plays,
    split_symbol,
)
from tests.support.daemon import ROOT

pytestmark = pytest.mark.heavy

FIRST_LESSONS = {
    "C": "x32010",
    "A": "x02220",
    "G": "320003",
    "E": "022100",
    "D": "xx0232",
    "Am": "x02210",
    "Em": "022000",
    "Dm": "xx0231",
    "F": "133211",
    "Bm": "x24432",
    "G7": "320001",
    "B7": "x21202",
    "Cmaj7": "x32000",
    "G5": "355xxx",
}


@pytest.fixture(scope="module")
def sets(akin):
    assert akin.put("/voicings/guitar", {"instrument": "guitar"}) == {"count": 329087}
    akin.put("/voicings/ukulele", {"instrument": "ukulele"})
    return akin


@pytest.fixture(scope="module")
def dictionary(reference_data):
    with (reference_data / "chords" / "chords.tsv").open() as rows:
        return list(csv.DictReader(rows, delimiter="\t"))


def found(akin, name="guitar", **params):
    return akin.get(f"/voicings/{name}/search", params=params)["voicings"]


@pytest.mark.parametrize("symbol", FIRST_LESSONS)
def test_a_beginners_shape_comes_first(sets, symbol):
    assert found(sets, chord=symbol)[0]["diagram"] == "-".join(FIRST_LESSONS[symbol])


@pytest.mark.parametrize("root", ROOTS)
def test_no_result_has_a_wrong_note(sets, root):
    for quality in [*FORMULAS, "/E", "m/Bb", "7/F#"]:
        voicings = found(sets, chord=root + quality)
        assert voicings
        assert all(plays(root + quality, v["midi"]) for v in voicings), quality


def test_like_is_not_led_by_awkward_shapes(sets):
    voicings = found(sets, like="x32010", limit=5)
    assert all(v["difficulty"] <= 0.4 for v in voicings)
    assert all(len({"C", "E", "G"} ^ set(v["notes"])) <= 1 for v in voicings)
    assert all(v["root"] == "C" for v in voicings)
    assert "x-3-2-0-5-0" not in [v["diagram"] for v in voicings]


def test_dictionary_shapes_rank_high(sets, dictionary):
    shapes = collections.defaultdict(set)
    for row in dictionary:
        if row["instrument"] == "guitar":
            shapes[row["symbol"]].add(row["diagram"])
    known = [
        [v["diagram"] in shapes[symbol] for v in found(sets, chord=symbol)] for symbol in shapes
    ]
    assert np.mean([ranks[0] for ranks in known]) >= 0.60
    assert np.mean([any(ranks) for ranks in known]) >= 0.93


def test_dictionary_symbols_are_among_the_names(sets, dictionary):
    def is_named(row):
        path = f"/voicings/{row['instrument']}/describe"
        names = sets.get(path, params={"diagram": row["diagram"]})["names"]
        return split_symbol(row["symbol"]) in map(split_symbol, names)

    assert np.mean([is_named(row) for row in dictionary]) >= 0.99


def test_fingerings_match_the_dictionary(sets, reference_data):
    known = collections.defaultdict(set)
    with (reference_data / "chords" / "fingers.tsv").open() as rows:
        for row in csv.DictReader(rows, delimiter="\t"):
            known[row["diagram"]].add(row["fingers"])
    matches = []
    for diagram, fingerings in known.items():
        voicing = sets.get("/voicings/guitar/describe", params={"diagram": diagram})
        assert can_hold(voicing["frets"], voicing["fingering"])
        matches.append("".join(map(str, voicing["fingering"])) in fingerings)
    assert np.mean(matches) >= 0.85


# Model-labelled: for each quality, a chord and its usual shapes.
JAZZ_SHAPES = {
    "Cmaj7": ["8x998x", "x3545x"],
    "Cmaj9": ["x3243x"],
    "Am7": ["5x555x"],
    "Dm7": ["x5756x"],
    "Dm9": ["x5355x"],
    "Bm7b5": ["7x776x", "x2323x"],
    "C7": ["8x898x", "x3535x"],
    "C9": ["x3233x"],
    "G13": ["3x345x"],
    "G13b9": ["3x3454"],
    "E7#9": ["x7678x"],
    "E7b9": ["x7676x"],
    "C7#5": ["8x899x", "x3x354"],
    "C7b13": ["8x899x"],
    "C7b5": ["8x897x", "x3435x"],
    "C9#11": ["x32332"],
}


@pytest.mark.parametrize("symbol", JAZZ_SHAPES)
def test_jazz_has_the_usual_shapes_in_the_first_five_on_every_root(sets, symbol):
    home, quality, _ = split_symbol(symbol)
    for root in ROOTS:
        first = [v["frets"] for v in found(sets, chord=root + quality, style="jazz", limit=5)]
        assert not any(0 in frets for frets in first)
        for frets in map(frets_of, JAZZ_SHAPES[symbol]):
            shifts = [(pitch(root) - home) % 12 - octave for octave in [0, 12]]
            moved = [[fret if fret < 0 else fret + shift for fret in frets] for shift in shifts]
            assert any(shape in first for shape in moved), (root, frets)


@pytest.mark.parametrize("style", ["open", "jazz"])
def test_a_thirteenth_leaves_out_the_eleventh(sets, style):
    for root in ROOTS:
        assert "11" in found(sets, chord=root + "13", style=style)[0]["omitted"]


@pytest.mark.parametrize(
    ("phrase", "diagram"),
    [
        ("G7 shell", "3x34xx"),
        ("E shape barre A", "577655"),
        ("A barre chord in the E shape", "577655"),
        ("A shape Cm", "x35543"),
        ("C shape D", "x54232"),
        ("D shape F", "xx3565"),
    ],
)
def test_named_shapes(sets, phrase, diagram):
    assert found(sets, q=phrase)[0]["frets"] == frets_of(diagram)


@pytest.mark.parametrize("line", ["C G Am F", "G Em C D", "A D E", "Am Dm E Am", "E A B7"])
def test_a_campfire_song_keeps_its_open_chords(sets, line):
    path = sets.post("/voicings/guitar/progression", {"chords": line})["voicings"]
    assert [v["frets"] for v in path] == [frets_of(FIRST_LESSONS[c]) for c in line.split()]


@pytest.mark.parametrize("options", [{"style": "jazz"}, {"strings": 4}, {"start": "x3534x"}])
def test_four_voices_go_round_the_circle_in_small_steps(sets, options):
    chords = "Cm7 F7 Bbmaj7 Ebmaj7 Am7b5 D7 Gm7 C7"
    path = sets.post("/voicings/guitar/progression", {"chords": chords, **options})["voicings"]
    assert max(movement(a["midi"], b["midi"]) for a, b in itertools.pairwise(path)) < 10


@pytest.mark.parametrize("style", ["open", "jazz"])
def test_a_progression_stays_near_its_first_shape(sets, style):
    body = {"chords": "Dm7 G7 Cmaj7", "start": "x5756x", "style": style}
    path = sets.post("/voicings/guitar/progression", body)["voicings"]
    assert [v["diagram"] for v in path[:2]] == ["x-5-7-5-6-x", "x-5-5-4-6-x"]


def test_the_example_with_its_own_embeddings(sets):
    example = ROOT / "docs" / "examples" / "own_embeddings.py"
    printed = subprocess.check_output([sys.executable, example, sets.url], text=True)
    assert printed == "Cmaj7 x-3-2-0-0-0 a dreamy, ringing chord to end a slow ballad\n"
