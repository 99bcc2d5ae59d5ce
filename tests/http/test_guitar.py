"""The whole guitar set, judged as a guitarist would judge it."""

import collections
import csv
import subprocess
import sys

import numpy as np
import pytest

from tests.support.chords import FORMULAS, ROOTS, plays, split_symbol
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


def test_the_example_with_its_own_embeddings(sets):
    example = ROOT / "docs" / "examples" / "own_embeddings.py"
    printed = subprocess.check_output([sys.executable, example, sets.url], text=True)
    assert printed == "Cmaj7 x-3-2-0-0-0 a dreamy, ringing chord to end a slow ballad\n"
