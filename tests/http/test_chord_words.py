"""A line of words gives the chord that was meant, or a 400 that says what was not understood."""

import pytest

SEARCH = "/voicings/short/search"


@pytest.fixture(scope="module")
def short(akin):
    akin.put("/voicings/short", {"instrument": "guitar", "max_fret": 4})
    return akin


@pytest.mark.parametrize(
    ("line", "chords"),
    [
        ("C power chord", "C5"),
        ("power chord on F sharp", "F#5"),
        ("power chords E A B", "E5 A5 B5"),
        ("Dm7 with a flat five", "Dm7b5"),
        ("Dm7 no barre with a flat five", "Dm7b5"),
        ("G7 with a sharp 9", "G7#9"),
        ("G7 with a raised ninth and a b13", "G7#9b13"),
        ("Eb with an added ninth", "Ebadd9"),
        ("Cm with a major seventh", "Cmmaj7"),
        ("C with a minor seventh", "C7"),
        ("C7 with an augmented fifth", "Caug7"),
        ("C7 without the fifth", "C7(no5)"),
        ("B flat seven", "Bb7"),
        ("Dh7", "Dm7b5"),
        ("Do7M7", "Ddim7(maj7)"),
        ("C-5", "C(b5)"),
        ("H7", "B7"),
        ("a minor", "Am"),
        ("play a d chord", "D"),
        ("A jazzy Dm7", "Dm7"),
        ("A C chord", "C"),
        ("C shape", "C"),
        ("C in standard tuning", "C"),
        ("what is a good G chord for a sad song", "G"),
        ("Dm7 G7 Cmaj7", "Dm7 G7 Cmaj7"),
        ("| Dm7 | G7 | Cmaj7 |", "Dm7 G7 Cmaj7"),
        ("Dm7-G7\u2013Cmaj7", "Dm7 G7 Cmaj7"),
        ("C - Am - F -> G", "C Am F G"),
        ("C- F- G7", "Cm Fm G7"),
        ("from a C to a G then D", "C G D"),
        ("A D", "A D"),
        ("a d e", "A D E"),
        ("a F C", "A F C"),
        ("a Dm7 G7 progression", "Dm7 G7"),
        ("a C to a G", "C G"),
        ("am F C", "Am F C"),
        ("F#m7 B9", "F#m7 B9"),
        ("F#m7 b9", "F#m7b9"),
        ("e5 a5 b5", "E5 A5 B5"),
        ("D minor 7, G7 with a flat nine, C/E", "Dm7 G7b9 C/E"),
    ],
)
def test_a_line_is_understood_whole(short, line, chords):
    answer = short.post(SEARCH, {"q": line})
    parsed = answer["parsed"]
    assert (parsed.get("chords") or [parsed["chord"]]) == chords.split()
    assert short.get(SEARCH, params={"q": line}) == answer


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("D minr", '"minr" in "D minr"; did you mean Dm?'),
        ("Dminr", "did you mean Dm?"),
        ("C sharpp minor", "did you mean C#m?"),
        ("G7 with a shrap 9", "did you mean G7#9?"),
        ("B dimished", "did you mean Bdim?"),
        ("D moll", '"moll"'),
        ("C chord minor", '"minor"'),
        ("C with a flat 3", '"3"'),
        ("C 2 ways", '"2"'),
        ("a flat nine G7", '"a flat nine"'),
        ("Am power chord", "got Am"),
        ("G capo 2", '"capo": 2'),
        ("G in drop D", '"drop"'),
        ("C up a tone", '"up"'),
        ("not easy C", '"not"'),
        ("C or G", '"or G"'),
        ("C / G", '"/"'),
        ("C G (Am)", '"(Am)"'),
        ("C F Amm", '"Amm"'),
        ("Dm7 Gx7 Cmaj7", '"Gx7"'),
        ("F C over E", "C/E"),
        ("C like x32010", "one chord, one diagram"),
        ("C " * 300, "at most 256 words"),
    ],
)
def test_what_could_change_the_chord_is_refused(short, line, words):
    assert words in short.refused(400, "POST", SEARCH, {"q": line})


def test_a_symbol_that_is_refused_comes_with_a_suggestion(short):
    assert "did you mean Dm?" in short.refused(400, "POST", SEARCH, {"chord": "D minr"})
    assert "did you mean" not in short.refused(400, "POST", SEARCH, {"chord": "Dm7 G7"})


@pytest.mark.parametrize("key", ["chord", "q"])
@pytest.mark.parametrize(("text", "chord"), [("C ", "C"), ("C 7", "C7"), ("G7 ", "G7")])
def test_only_in_a_url_can_a_space_be_a_lost_plus(short, key, text, chord):
    assert short.post(SEARCH, {key: text})["parsed"]["chord"] == chord
    assert "%2B" in short.refused(400, "GET", SEARCH, params={key: text})


def test_a_capo_is_that_of_the_set(akin):
    akin.put("/voicings/capo", {"instrument": "ukulele", "max_fret": 3, "capo": 2})
    answer = akin.post("/voicings/capo/search", {"q": "D with capo 2"})
    assert (answer["parsed"]["ignored"], answer["voicings"][0]["diagram"]) == ([], "0-0-0-3")
    assert "has capo 2" in akin.refused(400, "POST", "/voicings/capo/search", {"q": "D no capo"})
