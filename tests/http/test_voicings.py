"""Voicing sets through HTTP, on instruments small enough to check against a plain enumeration."""

import itertools
import xml.etree.ElementTree as ET
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.support import chords
from tests.support.chords import GUITAR, UKULELE, frets_of, midi_of, pitch, plays

ALL = 10**6


@pytest.fixture(scope="module")
def sets(akin):
    assert akin.put("/voicings/uke", {"instrument": "ukulele"}) == {"count": 8554}
    akin.put("/voicings/short", {"instrument": "guitar", "max_fret": 4})
    return akin


def search(akin, name, **params):
    return akin.get(f"/voicings/{name}/search", params=params)


def found(akin, name, **params):
    return search(akin, name, **params)["voicings"]


def diagrams(voicings):
    return [v["diagram"] for v in voicings]


def describe(akin, name, diagram, **params):
    return akin.get(f"/voicings/{name}/describe", params={"diagram": diagram, **params})


def every_point(akin, name):
    body = {"limit": ALL, "with_vector": True}
    return akin.post(f"/collections/{name}/points/scroll", body)["points"]


@pytest.fixture(scope="module")
def uke_points(sets):
    return every_point(sets, "uke")


def test_a_bass_has_its_count(akin):
    assert akin.put("/voicings/bass", {"instrument": "bass"}) == {"count": 8553}
    assert akin.get("/collections/bass")["points_count"] == 8553
    assert akin.get("/voicings/bass")["tuning"] == ["E1", "A1", "D2", "G2"]
    assert "bass" in [entry["name"] for entry in akin.get("/voicings")["sets"]]
    assert akin.delete("/voicings/bass") is True
    assert akin.delete("/voicings/bass") is False


def test_a_custom_tuning_holds_exactly_the_playable_shapes(akin):
    tuning = ["G4", "D3", 55, "Bb3", "D4"]
    akin.put("/voicings/banjo", {"tuning": tuning, "max_fret": 4, "max_span": 2, "capo": 2})
    sounding = [69, 52, 57, 60, 64]
    points = every_point(akin, "banjo")
    shapes = itertools.product(range(-1, 5), repeat=5)
    expected = [frets for frets in shapes if chords.playable(frets, sounding, 2)]
    assert sorted(tuple(p["payload"]["frets"]) for p in points) == expected
    for point in points[::29]:
        frets = frets_of(point["payload"]["diagram"])
        assert point["payload"]["midi"] == midi_of(frets, sounding)
        assert point["payload"]["fingers"] == chords.fingers(frets)
        np.testing.assert_allclose(point["vector"], chords.embed(frets, sounding), atol=1e-6)


@pytest.mark.parametrize(
    ("code", "body", "words"),
    [
        (400, {}, "neither"),
        (400, {"instrument": "guitar", "tuning": GUITAR}, "both"),
        (400, {"instrument": "lute"}, "ukulele"),
        (400, {"tuning": ["E2", "A2"]}, "3 to 8 strings, got 2"),
        (400, {"tuning": ["E2", "A", "D3"]}, "tuning[1]"),
        (400, {"tuning": ["E2", "A2", 300]}, "tuning[2]"),
        (400, {"instrument": "bass", "max_fret": 25}, "max_fret"),
        (400, {"instrument": "bass", "capo": -1}, "capo"),
        (400, {"instrument": "bass", "frets_per_finger": 3}, "1 to 2"),
        (400, {"instrument": "bass", "frets": 3}, "frets"),
        (413, {"tuning": [30, 35, *GUITAR], "max_fret": 24, "max_span": 6}, "estimated"),
    ],
)
def test_bad_settings_make_nothing(akin, code, body, words):
    assert words in akin.refused(code, "PUT", "/voicings/bad", body)
    assert akin.get("/collections/bad/exists") == {"exists": False}


def test_a_name_in_use_and_a_plain_collection_are_left_alone(sets):
    assert "exists" in sets.refused(409, "PUT", "/voicings/uke", {"instrument": "bass"})
    sets.put("/collections/plain", {"vectors": {"size": 78, "distance": "Cosine"}})
    assert "not a voicing set" in sets.refused(404, "GET", "/voicings/plain/search?chord=C")
    assert sets.delete("/voicings/plain") is False
    assert sets.get("/collections/plain/exists") == {"exists": True}


@pytest.mark.parametrize("symbol", ["G", "Ebm7", "Bdim7", "Absus4", "C#7b5", "Am/C", "G5"])
def test_a_chord_finds_exactly_its_voicings_easiest_first(sets, uke_points, symbol):
    voicings = found(sets, "uke", chord=symbol, limit=ALL)
    expected = [p["id"] for p in uke_points if plays(symbol, p["payload"]["midi"])]
    assert sorted(v["id"] for v in voicings) == expected != []
    scores = [v["score"] for v in voicings]
    assert scores == sorted(scores, reverse=True)
    assert 0 < scores[-1] <= scores[0] <= 1
    assert found(sets, "uke", chord=symbol, offset=3, limit=4) == voicings[3:7]


@pytest.mark.parametrize("quality", ["", "m7", "13", "7#9", "maj7#5", "/F#", "m9/Ab"])
def test_naming_is_search_in_reverse(sets, uke_points, quality):
    symbol = "F" + quality
    named = [
        p["id"]
        for p in uke_points
        if any(
            chords.split_symbol(name) == chords.split_symbol(symbol)
            for name in p["payload"]["names"]
            if name[0] == "F"
        )
    ]
    assert sorted(v["id"] for v in found(sets, "uke", chord=symbol, limit=ALL)) == named != []


def test_spellings_and_both_methods_give_one_answer(sets):
    answer = search(sets, "short", chord="F#m7b5", barre=False)
    assert answer["parsed"]["notes"] == ["F#", "A", "C", "E"]
    for spelling in ["Gbø", "Fsharp-7b5", "F♯min7(♭5)"]:
        assert search(sets, "short", chord=spelling, barre="no") == answer
        assert sets.post("/voicings/short/search", {"chord": spelling, "barre": False}) == answer


@pytest.mark.parametrize("like", ["0003", "x-9-8-7", "1,17,3,20"])
@pytest.mark.parametrize("max_fingers", [4, 1])
def test_like_is_cosine_less_a_penalty(sets, uke_points, like, max_fingers):
    frets = frets_of(like.replace(",", "-"))
    query = chords.embed(frets, UKULELE)
    cosines = {
        p["id"]: np.dot(p["vector"], query)
        for p in uke_points
        if p["payload"]["frets"] != frets and p["payload"]["fingers"] <= max_fingers
    }
    voicings = found(sets, "uke", like=like, limit=ALL, max_fingers=max_fingers)
    assert sorted(v["id"] for v in voicings) == list(cosines)
    cosine, score, difficulty = np.array(
        [[v["cosine"], v["score"], v["difficulty"]] for v in voicings]
    ).T
    np.testing.assert_allclose(cosine, [cosines[v["id"]] for v in voicings], atol=3e-6)
    assert np.all(np.diff(score) <= 0)
    free = np.clip(describe(sets, "uke", like)["difficulty"], 0.25, 0.5)
    for_oddness = cosine - score - 0.5 * np.maximum(difficulty - free, 0)
    assert np.all((for_oddness >= -1e-6) & (for_oddness <= 0.04 + 1e-6))
    for limit in [1, 20, 300]:
        assert (
            found(sets, "uke", like=like, limit=limit, max_fingers=max_fingers) == voicings[:limit]
        )


def test_every_form_of_a_diagram_is_read(sets):
    answer = describe(sets, "short", "x32010")
    for form in ["X32010", "x-3-2-0-1-0", "x 3 2 0 1 0", "x, 3, 2, 0, 1, 0", "-1,3,2,0,1,0"]:
        assert describe(sets, "short", form) == answer
    assert answer["names"][0] == "C"
    assert answer["notes"] == ["C", "E", "G", "C", "E"]
    assert answer["intervals"] == ["1", "3", "5", "1", "3"]
    assert search(sets, "short", like="022100")["parsed"]["like"] == "0-2-2-1-0-0"
    outside = describe(sets, "short", "x(10)(12)(12)(12)(10)")
    assert (outside["id"], outside["names"][0], outside["barre"]) == (None, "G", True)


@pytest.mark.parametrize(
    ("diagram", "name", "kind"),
    [
        ("x5756x", "Dm7", "drop2"),
        ("3x343x", "G7", "drop3"),
        ("3x34xx", "G7", "shell"),
        ("xx3210", "Fmaj7", "close"),
        ("022100", "E", None),
    ],
)
def test_types(sets, diagram, name, kind):
    voicing = describe(sets, "short", diagram)
    assert (voicing["names"][0], voicing["type"]) == (name, kind)


FILTERS = [
    ({"min_fret": 2, "max_fret": 3}, lambda v: v["lowest_fret"] >= 2 and max(v["frets"]) <= 3),
    ({"max_span": 1, "fingers": 2}, lambda v: v["span"] <= 1 and chords.fingers(v["frets"]) == 2),
    ({"barre": True}, lambda v: v["barre"]),
    ({"open_strings": False}, lambda v: 0 not in v["frets"]),
    ({"open_strings": True, "inner_mutes": 1}, lambda v: 0 in v["frets"] and v["inner_mutes"] == 1),
    ({"min_strings": 6}, lambda v: -1 not in v["frets"]),
    ({"max_difficulty": 0.29}, lambda v: v["difficulty"] <= 0.29),
    ({"bass": "Gb"}, lambda v: min(v["midi"]) % 12 == pitch("F#")),
    ({"top": "a"}, lambda v: max(v["midi"]) % 12 == pitch("A")),
    ({"inversion": 1}, lambda v: min(v["midi"]) % 12 == pitch("D")),
    ({"type": "drop 2"}, lambda v: v["type"] == "drop2"),
    ({"string_set": "2-5"}, lambda v: [f >= 0 for f in v["frets"]] == [0, 1, 1, 1, 1, 0]),
    ({"string_set": "6,4,3,2"}, lambda v: [f >= 0 for f in v["frets"]] == [1, 0, 1, 1, 1, 0]),
    ({"root_string": 5}, lambda v: v["frets"][:2] == [-1, 2]),
    ({"root_string": 2}, lambda v: v["frets"][4] == 0),
    (
        {"root_string": 3, "inversion": 2},
        lambda v: v["frets"][3] == 4 and min(v["midi"]) % 12 == pitch("F#"),
    ),
    ({"filter": '{"must": {"key": "frets", "match": {"value": 4}}}'}, lambda v: 4 in v["frets"]),
]


@pytest.mark.parametrize(("params", "passes"), FILTERS)
def test_filters_come_before_selection(sets, params, passes):
    everything = found(sets, "short", chord="Bm7", limit=ALL)
    expected = [v for v in everything if passes(v)]
    assert 0 < len(expected) < len(everything)
    assert found(sets, "short", chord="Bm7", limit=5, **params) == expected[:5]
    assert found(sets, "short", chord="Bm7", limit=ALL, **params) == expected


def test_rootless_voicings(sets):
    ninths = found(sets, "short", chord="G9", limit=ALL)
    for rootless in [True, False]:
        expected = [v for v in ninths if ("G" not in v["notes"]) == rootless]
        assert found(sets, "short", chord="G9", limit=ALL, rootless=rootless) == expected != []
    sevenths = found(sets, "short", chord="Cmaj7", limit=ALL, rootless=True)
    triads = [v for v in found(sets, "short", chord="Em", limit=ALL) if not v["omitted"]]
    assert sorted(diagrams(sevenths)) == sorted(diagrams(triads)) != []
    assert describe(sets, "short", "022000", chord="Cmaj7")["omitted"] == ["1"]


@pytest.mark.parametrize(
    ("params", "passes"),
    [
        ({"string_set": [3, 2, 1]}, lambda v: [f >= 0 for f in v["frets"]] == [0, 1, 1, 1]),
        ({"root_string": 1}, lambda v: v["frets"][3] >= 0 and v["notes"][-1] == v["root"]),
        ({"rootless": True}, lambda v: "1" in v["omitted"]),
    ],
)
def test_like_takes_the_filters_on_strings_and_the_root(sets, params, passes):
    expected = [v for v in found(sets, "uke", like="0003", limit=ALL) if passes(v)]
    answer = sets.post("/voicings/uke/search", {"like": "0003", "limit": 30, **params})
    assert answer["voicings"] == expected[:30] != []


def test_harmony_refers_to_the_chord_searched_for(sets):
    (sixth,) = found(sets, "uke", chord="C6", limit=1)
    (seventh,) = found(sets, "uke", chord="Am7", limit=1)
    assert sixth["diagram"] == seventh["diagram"] == "0-0-0-0"
    assert (sixth["root"], sixth["quality"], sixth["inversion"]) == ("C", "6", 0)
    assert (seventh["root"], seventh["quality"], seventh["inversion"]) == ("A", "m7", 1)
    assert describe(sets, "uke", "0000", chord="Am7")["intervals"] == ["b7", "b3", "5", "1"]


@pytest.mark.parametrize(
    ("phrase", "params", "ignored"),
    [
        (
            "easy open Cmaj7 no barre",
            {"chord": "Cmaj7", "max_difficulty": 0.35, "open_strings": True, "barre": False},
            [],
        ),
        ("drop 2 Dm7 above fret 5", {"chord": "Dm7", "type": "drop2", "min_fret": 5}, []),
        ("like x32010", {"like": "x32010"}, []),
        ("like x-3-2-0-1-0, 3 fingers", {"like": "x32010", "max_fingers": 3}, []),
        ("a dreamy A minor 7 with G on top?", {"chord": "Am7", "top": "G"}, ["dreamy"]),
        ("a jazzy Am7", {"chord": "Am7", "style": "jazz"}, []),
        ("G7 shell", {"chord": "G7", "type": "shell", "style": "jazz"}, []),
        ("Cmaj7 with root on the 5th string", {"chord": "Cmaj7", "root_string": 5}, []),
        ("Cmaj7, root on the A string", {"chord": "Cmaj7", "root_string": 5}, []),
        ("6th string root G7", {"chord": "G7", "root_string": 6}, []),
        ("C on the top three strings", {"chord": "C", "string_set": "123"}, []),
        ("drop 2 Cm7 on strings 2-5", {"chord": "Cm7", "type": "drop2", "string_set": "5432"}, []),
        ("rootless G9 no capo", {"chord": "G9", "rootless": True}, []),
        ("E shape barre F", {"chord": "F", "caged": "E", "barre": True}, []),
        ("C over B flat", {"chord": "C/Bb", "bass": "Bb"}, []),
        ("C with 2 open strings", {"chord": "C", "open_strings": 2}, []),
        (
            "C major 4 strings frets 1-3",
            {"chord": "C", "strings": 4, "min_fret": 1, "max_fret": 3},
            [],
        ),
        ("I am after C-7 in first inversion", {"chord": "Cm7", "inversion": 1}, ["am", "after"]),
        ("f sharp minor without a barre", {"chord": "F#m", "barre": False}, []),
        ("D with F# in the bass", {"chord": "D", "bass": "F#"}, []),
        ("E7(b9, #5) below the 4th fret", {"chord": "E7b9#5", "max_fret": 4}, []),
    ],
)
def test_a_phrase_is_a_short_form_of_parameters(sets, phrase, params, ignored):
    expected = search(sets, "short", **params)
    expected["parsed"]["ignored"] = ignored
    assert search(sets, "short", q=phrase) == expected


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("search", "one of chord, like and q"),
        ("search?chord=C&like=x32010", "one of chord, like and q"),
        ("search?chord=Cmaj7zz", '"zz"'),
        ("search?chord=C+", "%2B"),
        ("search?chord=C+7", "%2B"),
        ("search?chord=C&maxfret=3", "max_fret"),
        ("search?chord=C&max_fret=high", "max_fret"),
        ("search?chord=C&max_difficulty=5", "from 0 to 1"),
        ("search?chord=C&type=drop4", "shell"),
        ("search?chord=C&limit=0", "limit"),
        ("search?chord=C&format=xml", "text"),
        ("search?like=x3201", "expected 6 strings, got 5"),
        ("search?like=x1012121210", "separators"),
        ("search?like=xxxxxx", "sounds"),
        ("search?like=x-3-2-0-1-99", "string 6"),
        ("search?q=something+easy", "something easy"),
        ("search?q=C+ninth+inversion", "inversion"),
        ("search?chord=C&style=rock", "jazz"),
        ("search?like=x32010&style=jazz", "style"),
        ("search?chord=C&root_string=7", "1 to 6"),
        ("search?chord=C&root_string=0", "root_string"),
        ("search?chord=C&string_set=5532", "5432"),
        ("search?chord=C&string_set=5-8", "1 to 6"),
        ("search?chord=C&rootless=true", "four or more tones"),
        ("search?chord=C&caged=E&root_string=5", "string 6"),
        ("diagram.svg?diagram=x32010&left_handed=maybe", "true or false"),
        ("describe", "diagram"),
        ("describe?diagram=x32010&chord=Dm", "not a voicing of Dm"),
        ("diagram.svg?diagram=<script>", "string 1"),
    ],
)
def test_bad_queries_name_their_cause(sets, query, words):
    assert words in sets.refused(400, "GET", f"/voicings/short/{query}")


def test_a_symbol_is_answered_by_the_back_end_asked_for(any_backend):
    any_backend.put("/voicings/uke", {"instrument": "ukulele", "max_fret": 3})
    reply = any_backend.send("GET", "/voicings/uke/search?chord=C")
    assert reply.headers["Akin-Backend"] == any_backend.backend
    assert reply.json()["result"]["voicings"][0]["diagram"] == "0-0-0-3"


def test_a_symbol_is_refused_without_the_gpu_asked_for(sets):
    assert "cannot be served" in sets.refused(
        503, "GET", "/voicings/uke/search?chord=C&backend=gpu"
    )


def test_text_boxes(sets):
    params = {"q": "F \x1b[2J", "limit": 1, "format": "text"}
    reply = sets.send("GET", "/voicings/short/search", params=params)
    assert reply.text.splitlines() == [
        "1 voicing of F",
        'ignored: "\\u001b[2J"',
        "",
        "F  1-3-3-2-1-1",
        "",
        "    ╒══╤══╤══╤══╤══╕",
        " 1  ●━━━━━━━━━━━●━━●",
        " 2  │  │  │  ●  │  │",
        " 3  │  ●  ●  │  │  │",
        " 4  │  │  │  │  │  │",
        "    1  3  4  2  1  1",
        "    F  C  F  A  C  F",
    ]


def test_a_left_handed_text_box_is_mirrored(sets):
    path = "/voicings/short/describe?diagram=x13331&format=text&left_handed=true"
    assert sets.send("GET", path).text.splitlines() == [
        "Bb  x-1-3-3-3-1",
        "                   x",
        "    ╒══╤══╤══╤══╤══╕",
        " 1  ●━━━━━━━━━━━●  │",
        " 2  │  │  │  │  │  │",
        " 3  │  ●  ●  ●  │  │",
        " 4  │  │  │  │  │  │",
        "    1  4  3  2  1",
        "    F  D  Bb F  Bb",
    ]


def test_svg_boxes(sets):
    reply = sets.send("GET", "/voicings/short/diagram.svg?diagram=x7678x")
    assert reply.headers["Content-Type"] == "image/svg+xml"
    image = ET.fromstring(reply.text)
    texts = [text.text for text in image.findall("{*}text")]
    assert texts == ["E7#9", "6", "2", "E", "1", "G#", "3", "D", "4", "G"]
    heights = [int(dot.get("cy")) for dot in image.findall("{*}circle")]
    assert heights[1] < heights[0] == heights[2] < heights[3]


def test_a_left_handed_svg_is_mirrored(sets):
    def marks(**params):
        params |= {"diagram": "x02213"}
        image = ET.fromstring(sets.send("GET", "/voicings/short/diagram.svg", params=params).text)
        dots = {(int(dot.get("cx")), dot.get("cy")) for dot in image.findall("{*}circle")}
        labels = {(int(text.get("x")), text.text) for text in image.findall("{*}text")}
        return dots | labels, int(image.get("width"))

    right, width = marks()
    assert marks(left_handed="true")[0] == {(width - x, mark) for x, mark in right} != right


def test_edits_show_and_survive_a_restart(start_akin):
    akin = start_akin("--backend", "cpu")
    akin.put("/voicings/uke", {"instrument": "ukulele", "max_fret": 7})
    gone, tagged, cleared, changed, *rest = found(akin, "uke", chord="C", limit=8)
    points = "/collections/uke/points"
    akin.post(f"{points}/delete", {"points": [gone["id"]]})
    mine = {"note": "mine", "score": 5, "fingers": 9}
    akin.post(f"{points}/payload", {"points": [tagged["id"]], "payload": mine})
    akin.post(f"{points}/payload/clear", {"points": [cleared["id"]]})
    akin.post(f"{points}/payload", {"points": [changed["id"]], "payload": {"diagram": "2010"}})
    vector = chords.embed([0, 0, 0, 3], UKULELE)
    akin.put(points, {"points": [{"id": 2**63, "vector": vector, "payload": {"song": "x"}}]})
    tagged |= {"note": "mine", "fingers": 9}
    for restart in [False, True]:
        if restart:
            akin.restart()
        assert found(akin, "uke", chord="C", limit=6) == [tagged, cleared, *rest]
        assert found(akin, "uke", chord="C", min_fingers=9) == [tagged]
        assert describe(akin, "uke", gone["diagram"])["id"] is None
        assert describe(akin, "uke", tagged["diagram"])["note"] == "mine"
        (added,) = found(akin, "uke", like="0003", limit=1)
        assert (added["id"], added["song"]) == (2**63, "x")
    akin.post(f"{points}/delete", {"filter": {"must": {"has_id": list(range(10000)) + [2**63]}}})
    assert found(akin, "uke", chord="C") == found(akin, "uke", like="0003") == []


@pytest.mark.concurrent
def test_searches_run_beside_edits(sets):
    expected = diagrams(found(sets, "uke", chord="G7", max_fingers=3))

    def work(turn):
        edit = {"points": [turn], "payload": {"turn": turn}}
        sets.post("/collections/uke/points/payload", edit)
        return diagrams(found(sets, "uke", chord="G7", max_fingers=3))

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(work, range(24))) == [expected] * 24
