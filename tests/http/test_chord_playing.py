"""Fingerings, progressions, and the instruments that are held in their own way."""

import itertools
import shutil

import numpy as np
import pytest

from tests.support.browser import ENTER, is_installed, start_browser
from tests.support.chords import can_hold, frets_of, midi_of, movement, plays
from tests.support.daemon import ROOT, Daemon

PROGRESSION = "/voicings/six/progression"
CANDIDATES = 200


@pytest.fixture(scope="module")
def sets(akin):
    akin.put("/voicings/six", {"instrument": "guitar", "max_fret": 7, "max_span": 2})
    akin.put("/voicings/mandolin", {"instrument": "mandolin", "max_fret": 9})
    akin.put("/voicings/banjo", {"instrument": "banjo", "max_fret": 7})
    return akin


def found(akin, name, **body):
    return akin.post(f"/voicings/{name}/search", body)["voicings"]


def fingering_of(akin, name, diagram):
    return akin.post(f"/voicings/{name}/describe", {"diagram": diagram})["fingering"]


@pytest.mark.parametrize(
    ("name", "diagram", "fingers"),
    [
        ("six", "x32010", "032010"),
        ("six", "xx0232", "000132"),
        ("six", "022000", "023000"),
        ("six", "x02220", "001230"),
        ("six", "133211", "134211"),
        ("six", "x24432", "013421"),
        ("six", "355xxx", "134000"),
        ("six", "3x345x", "102340"),
        ("six", "5x555x", "203330"),
        ("six", "000000", "000000"),
        ("mandolin", "0023", "0012"),
        ("mandolin", "7523", "4312"),
    ],
)
def test_everyday_fingerings(sets, name, diagram, fingers):
    assert fingering_of(sets, name, diagram) == list(map(int, fingers))


@pytest.mark.parametrize("diagram", ["123456", "1-x-x-x-x-12"])
def test_a_shape_that_no_hand_can_hold_has_no_fingering(sets, diagram):
    assert fingering_of(sets, "six", diagram) is None
    assert sets.send("GET", f"/voicings/six/diagram.svg?diagram={diagram}").ok


def step_cost(a, b, a_semitone):
    frets = abs(a["lowest_fret"] - b["lowest_fret"]) + abs(a["highest_fret"] - b["highest_fret"])
    return a_semitone * movement(a["midi"], b["midi"]) + 20 * max(frets - 3, 0) ** 2


def own_cost(voicing):
    return round(1000 / voicing["score"] - 1000)


@pytest.mark.parametrize(
    ("chords", "options", "a_semitone"),
    [
        ("Dm7 G7 Cmaj7", {"style": "jazz"}, 45),
        ("F#m B7 E", {"min_fret": 4, "open_strings": False}, 3),
        ("Ebm7 Ab7 Dbmaj7 Bb7 Ebm7", {"type": "drop2"}, 45),
        ("C D/F# Am F G C", {"string_set": [4, 3, 2], "open_strings": False}, 45),
        ("Dm7 G9 C6", {"start": "x5756x", "barre": False}, 45),
        ("A E", {"start": "577655"}, 3),
        ("Am7 D7 G6", {"inversion": 0, "strings": 4, "max_difficulty": 0.3}, 45),
        ("Bm7b5", {}, 3),
    ],
)
def test_the_path_is_the_cheapest_of_all(sets, chords, options, a_semitone):
    answer = sets.post(PROGRESSION, {"chords": chords, **options})
    path = answer["voicings"]
    filters = {key: value for key, value in options.items() if key != "start"}
    layers = [found(sets, "six", chord=c, limit=CANDIDATES, **filters) for c in chords.split()]
    if "start" in options:
        first = found(sets, "six", chord=chords.split()[0], limit=10**6)
        layers[0] = [v for v in first if v["frets"] == frets_of(options["start"])]

    # An axis a chord, and a cell for every path.
    totals = np.array([own_cost(v) for v in layers[0]], np.int32)
    for before, after in itertools.pairwise(layers):
        steps = [[step_cost(a, b, a_semitone) + own_cost(b) for b in after] for a in before]
        totals = totals[..., None] + np.array(steps, np.int32)
    chosen = tuple(layer.index(v) for layer, v in zip(layers, path, strict=True))
    assert totals[chosen] == totals.min()
    moves = [movement(a["midi"], b["midi"]) for a, b in itertools.pairwise(path)]
    assert answer["movement"] == sum(moves)


def test_every_way_to_ask_gives_one_progression(sets):
    answer = sets.post(PROGRESSION, {"chords": ["Dm7 ", "G7", "CΔ"], "start": "x5756x"})
    assert answer["parsed"]["chords"] == ["Dm7", "G7", "Cmaj7"]
    assert sets.post(PROGRESSION, {"chords": "Dm7 | G7 | Cmaj7", "start": "x5756x"}) == answer
    assert sets.get(f"{PROGRESSION}?chords=Dm7,G7,Cmaj7&start=x5756x") == answer
    assert sets.post("/voicings/six/search", {"q": "Dm7 G7 Cmaj7 from x-5-7-5-6-x"}) == answer
    body = {"chords": "Dm7 G7 Cmaj7", "start": "x5756x", "format": "text"}
    lines = sets.send("POST", PROGRESSION, body).text.splitlines()
    assert lines[:2] == ["Dm7 G7 Cmaj7", f"{answer['movement']} semitones moved"]
    titles = [line.split()[1] for line in lines[2:] if line[:1].isalpha()]
    assert titles == [v["diagram"] for v in answer["voicings"]]


def test_a_first_shape_need_not_be_in_the_set_or_pass_the_filters(sets):
    body = {"chords": "C G", "start": "8-10-10-9-8-8", "barre": False}
    first, second = sets.post(PROGRESSION, body)["voicings"]
    assert (first["id"], first["diagram"], second["barre"]) == (None, "8-10-10-9-8-8", False)


@pytest.mark.parametrize(
    ("body", "words"),
    [
        ({}, "chords"),
        ({"chords": 7}, "a list of symbols"),
        ({"chords": []}, "1 to 256, got 0"),
        ({"chords": ["C"] * 257}, "got 257"),
        ({"chords": ["C", "Gx"]}, "chords[1]"),
        ({"chords": ["C", 7]}, "chords[1]"),
        ({"chords": "C G banana"}, "banana"),
        ({"chords": "x32010"}, "x32010"),
        ({"chords": "C G", "start": "xx0232"}, "start: x-x-0-2-3-2 is not a voicing of C"),
        ({"chords": "C G", "start": "x3201"}, "start: expected 6 strings"),
        ({"chords": "C Ab13 G", "strings": 3}, "Ab13, chord 2"),
        ({"chords": "C G", "limit": 3}, "limit"),
    ],
)
def test_a_bad_progression_names_its_cause(sets, body, words):
    assert words in sets.refused(400, "POST", PROGRESSION, body)


def test_a_progression_follows_edits_to_the_set(akin):
    akin.put("/voicings/uke", {"instrument": "ukulele", "max_fret": 5})
    points = "/collections/uke/points"

    def path(**options):
        return akin.post("/voicings/uke/progression", {"chords": "C F", **options})["voicings"]

    gone = path()[0]["id"]
    akin.post(f"{points}/delete", {"points": [gone]})
    assert path()[0]["id"] != gone
    learnt = [found(akin, "uke", chord=chord)[6]["id"] for chord in "CF"]
    akin.post(f"{points}/payload", {"points": learnt, "payload": {"learnt": True}})
    chosen = path(filter={"must": {"key": "learnt", "match": {"value": True}}})
    assert [(v["id"], v["learnt"]) for v in chosen] == [(point, True) for point in learnt]


@pytest.mark.parametrize(
    ("name", "line", "diagram"),
    [
        ("mandolin", "G", "0023"),
        ("mandolin", "D", "2002"),
        ("mandolin", "Em", "0220"),
        ("mandolin", "G chop", "7523"),
        ("banjo", "G", "00000"),
        ("banjo", "C", "02012"),
        ("banjo", "F", "x3213"),
    ],
)
def test_other_instruments_have_their_own_first_shapes(sets, name, line, diagram):
    assert found(sets, name, q=line)[0]["frets"] == frets_of(diagram)


def test_a_banjos_short_string_is_open_or_silent(sets):
    points = sets.post("/collections/banjo/points/scroll", {"limit": 10**6})["points"]
    assert {p["payload"]["frets"][0] for p in points} == {-1, 0}
    assert "below 5" in sets.refused(400, "GET", "/voicings/banjo/describe?diagram=20000")
    assert sets.get("/voicings/banjo/describe?diagram=77777")["midi"] == [69, 57, 62, 66, 69]


def test_another_tuning_keeps_its_build_over_a_restart(start_akin):
    akin = start_akin("--backend", "cpu")
    settings = {"tuning": ["G4", "C3", "G3", "C4", "D4"], "max_fret": 4, "max_span": 4}
    settings |= {"short_string": True, "frets_per_finger": 2}
    akin.put("/voicings/odd", settings)
    before = found(akin, "odd", chord="F")
    akin.restart()
    assert akin.get("/voicings/odd").items() >= settings.items()
    assert found(akin, "odd", chord="F") == before != []


def test_a_set_stored_by_the_first_release_has_all_of_it(tmp_path):
    shutil.copytree(ROOT / "tests" / "data" / "format-1" / "data", tmp_path / "data")
    with Daemon(tmp_path, ["--backend", "cpu"]) as akin:
        assert "short_string" not in akin.get("/voicings/bass")
        body = {"chords": "A5 Bb5 Dm", "style": "jazz"}
        path = akin.post("/voicings/bass/progression", body)["voicings"]
        for symbol, v in zip(body["chords"].split(), path, strict=True):
            assert v["midi"] == midi_of(v["frets"], [28, 33, 38, 43])
            assert plays(symbol, v["midi"])
            assert can_hold(v["frets"], v["fingering"])
        assert found(akin, "bass", chord="Bb5", string_set="43")[0]["frets"] == [1, 1, -1, -1]


@pytest.mark.heavy
def test_the_dashboard_draws_a_progression_in_a_row(sets, tmp_path):
    if not is_installed():
        pytest.skip("chromium and chromedriver are not installed")
    path = sets.post(PROGRESSION, {"chords": "Dm7 G7 Cmaj7", "style": "jazz"})["voicings"]
    fingers = [str(finger) for finger in path[0]["fingering"] if finger]
    with start_browser(tmp_path) as browser:
        browser.open(sets.url + "/dashboard")
        browser.wait_for("#chord-note", "of Cmaj7")
        browser.click("#chord-set option[value=six]")
        browser.click("#chord-jazz")
        browser.fill("#chord-words", "Dm7 G7 Cmaj7" + ENTER)
        browser.wait_for("#chord-note", "of Dm7 G7 Cmaj7 in jazz style")
        assert browser.texts(".voicing svg + span") == [v["diagram"] for v in path]
        assert browser.texts(".voicing:first-child .finger") == fingers
        tops = "return [...document.querySelectorAll('.voicing')].map(card => card.offsetTop)"
        assert len(set(browser.run(tops))) == 1

        browser.click("#chord-left-handed")
        browser.wait_for(".voicing:first-child svg", r"(?s)" + ".*".join(path[0]["notes"][::-1]))
        assert browser.texts(".voicing:first-child .finger") == fingers[::-1]
        assert browser.errors() == []
