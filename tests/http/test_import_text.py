"""Importing CSV, TSV and JSON Lines as people save them."""

import csv
import io
import itertools
import json

import numpy as np
import pytest

from tests.support.tables import CSV, TSV, random_table

LINES, WORDS = "application/x-ndjson", "text/x-word2vec"
UUID = "01234567-89ab-cdef-0123-456789abcdef"
NAMES = (f"/collections/text-{n}" for n in itertools.count())
A, B = [0.5, -1.25, 3.0], [0.125, 2.0, 1e-05]
BARE = [(0, A, {}), (1, B, {})]
WITH_IDS = [(7, A, {}), (9, B, {})]
FULL = [(7, A, {"name": "café", "price": 1.5}), (9, B, {"name": "b c", "price": 20})]
TABLE = "id,v0,v1,v2,name,price\n7,0.5,-1.25,3,café,1.5\n9,0.125,2,1e-05,b c,20\n"


class Collection:
    def __init__(self, akin, vectors):
        self.akin, self.path = akin, next(NAMES)
        akin.put(self.path, {"vectors": vectors})

    def send(self, body, media_type=CSV, **params):
        body = body.encode() if isinstance(body, str) else body
        route = f"{self.path}/points/import"
        return self.akin.send(
            "POST", route, body, headers={"Content-Type": media_type}, params=params
        )

    def points(self):
        found = self.akin.post(f"{self.path}/points/scroll", {"limit": 10**6, "with_vector": True})
        return [(point["id"], point["vector"], point["payload"]) for point in found["points"]]

    def load(self, body, media_type=CSV, **params):
        reply = self.send(body, media_type, **params)
        assert reply.status_code == 200, reply.text
        return self.points()

    def refusal(self, body, media_type=CSV, **params):
        before = self.points()
        reply = self.send(body, media_type, **params)
        assert reply.status_code == 400, reply.text
        assert self.points() == before
        return reply.json()["status"]["error"]


@pytest.fixture
def table(akin):
    return Collection(akin, {"size": 3, "distance": "Dot"})


def each_line(change, text=TABLE):
    return "".join(change(line) + "\n" for line in text.splitlines())


def european(text):
    return text.replace(",", ";").replace(".", ",")


FORMS = {
    "clean": TABLE,
    "no last break": TABLE.rstrip(),
    "bom and crlf": "\ufeff" + TABLE.replace("\n", "\r\n"),
    "cr": TABLE.replace("\n", "\r"),
    "utf-16": TABLE.replace(",", "\t").encode("utf-16"),
    "pipes": TABLE.replace(",", "|"),
    "semicolons": TABLE.replace(",", ";"),
    "decimal commas": european(TABLE),
    "quoted decimal commas": each_line(
        lambda s: '"' + s.replace(";", '","') + '"', european(TABLE)
    ),
    "sep line": "sep=;\n" + european(TABLE),
    "padding": TABLE.replace(",", " , "),
    "trailing commas": each_line(lambda line: line + ",,"),
    "margin": each_line(lambda line: "," + line),
    "titles": "Embeddings, spring 2024\nRows:,2\n\n" + TABLE,
    "padded title": "Export,,,,,\n,,,,,\n" + TABLE,
    "empty rows": TABLE.replace("\n", "\n\n,,,,,\n  \n"),
    "index": ",id,0,1,2,name,price\n4,7,0.5,-1.25,3,café,1.5\n2,9,0.125,2,1e-05,b c,20\n",
    "shuffled": "price,v2,ID,v0,name,v1\n1.5,3,7.0,0.5,café,-1.25\n20,1e-05,9.0,0.125,b c,2\n",
    "xyz": TABLE.replace("v0,v1,v2", "x,y,z"),
    "list": 'id,vector,name,price\n7,"[0.5, -1.25, 3]",café,1.5\n9,"[0.125,2,1e-05]",b c,20\n',
    "unquoted list": "id,e,name,price\n7,[0.5, -1.25, 3],café,1.5\n9,[0.125,2,1e-05],b c,20\n",
    "printed arrays": 'id;e;name;price\n7;"[ 0.5  -1.25\n  3. ]";café;1,5\n'
    "9;[np.float32(0.125), np.float32(2.0), np.float32(1e-05)];b c;20\n",
}


@pytest.mark.parametrize("form", FORMS)
def test_forms_of_one_table(table, form):
    assert table.load(FORMS[form]) == FULL


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("0.5,-1.25,3\n0.125,2,1e-05", BARE),
        ("0,5;-1,25;3\n0,125;2;1e-05", BARE),
        ("# made by savetxt\n5.0e-01 -1.25  3\n  0.125 2 1e-05 \n", BARE),
        ("My vectors\n\n0.5,-1.25,3\n0.125,2,1e-05", BARE),
        ("width,height,depth\n0.5,-1.25,3\n0.125,2,1e-05", BARE),
        ("0,1,2\n0.5,-1.25,3.0\n0.125,2.0,1e-05", BARE),
        (",0,1,2\n0,0.5,-1.25,3\n1,0.125,2,1e-05", BARE),
        ('My vectors\nvector\n"[0.5, -1.25, 3]"\n"[0.125, 2, 1e-05]"', BARE),
        ("[0.5, -1.25, 3]\n[0.125, 2, 1e-05]", BARE),
        ("7,0.5,-1.25,3\n9,0.125,2,1e-05", WITH_IDS),
        ('7\t[0.5, -1.25, 3]\n9\t"{0.125,2,1e-05}"', WITH_IDS),
        (f"{UUID},0.5,-1.25,3", [(UUID, A, {})]),
    ],
)
def test_tables_without_payloads(table, text, expected):
    assert table.load(text) == expected


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (TABLE + "3,1,2", "line 4: expected 6 cells"),
        (TABLE + "3,1,2,3,x,1,extra", "line 4: expected 6 cells"),
        (TABLE + "3,1,,3,x,1", "line 4, column 3 (v1)"),
        (TABLE + "3,1,nan,3,x,1", "line 4, column 3 (v1)"),
        (TABLE + "3,1,1e39,3,x,1", "1e39"),
        (TABLE + "1.23E+17,1,2,3,x,1", "line 4, column 1"),
        (TABLE + ",1,2,3,x,1", "id is missing"),
        (TABLE + '3,1,2,3,"x,1\n', "line 4: a quote is never closed"),
        (TABLE.encode("cp1252"), "encoding=windows-1252"),
        (TABLE.replace("price", "name"), "two columns are named `name`"),
        (european(TABLE) + "3;1.500;2;3;x;1", "line 4, column 2"),
        ("1.500;2;3\n4;5;6", "decimal=point"),
        ("0,1,2\n4,5,6", "header=true"),
        ("1,2\n4,5,6\n7,8,9", "line 1: expected 3 cells"),
        ("NA,NA,NA\n4,5,6", "line 1, column 1"),
        ("oops,2,3\n4,5,6", "line 1, column 1"),
        ("1,2,3,4\n5,6,7,8", "id_column"),
        ("0.5,1,2,cat\n0.5,1,2,dog", "column 4"),
        ("a,b,c,d\n0.5,1.5,2.5,3.5", "vector_columns"),
        ("id,v0,v1,year\n1,0.5,1.5,2020", "expected 3 numbered columns, got 2"),
        (",a,b,c\n5,1,2,3\n8,4,5,6", "id_column=1"),
        ('id,vector\n1,"[1, 2]"', "line 2, column 2 (vector): expected 3 values, got 2"),
        ('id,vector\n1,"[1 ... 2]"', "left out"),
        ('p,q\n"[1,2,3]","[4,5,6]"', "both hold vectors"),
        (TABLE.replace("\n", ""), "--data-binary"),
        ("\n\n", "no rows"),
        ("", "empty"),
        (b"\x1f\x8b\x08\x00", "Content-Encoding: gzip"),
        ("tree\nversion=v4\nnum_class=1", "LightGBM model: store it with PUT"),
        (b"{L\0\0\0\0\0\0\0\x07learner", "XGBoost model (UBJSON): store it with PUT"),
        ("0.1 0.2 0.3\n0.1,0.2,0.3\n0.4,0.5,0.6", "line 1: expected 3 cells"),
        ("1;2;3\n1,2,3\n4,5,6", "line 1: expected 3 cells"),
        ("3,1,2,3,x,1\n" + TABLE, "skip_rows=1"),
        ("vector\noops\n[1, 2, 3]", "line 2"),
        ("red 0.5\nblue 0.5 1 2\ngreen 0.5 1 2", "column 1"),
    ],
)
def test_doubt_is_refused(table, text, words):
    assert words in table.refusal(text)


@pytest.mark.parametrize(
    ("text", "options", "expected"),
    [
        (TABLE.encode("cp1252"), {"encoding": "windows-1252"}, FULL),
        ("0,1,2\n4,5,6", {"header": "true"}, [(0, [4, 5, 6], {})]),
        ("0,1,2\n4,5,6", {"header": "false"}, [(0, [0, 1, 2], {}), (1, [4, 5, 6], {})]),
        ("1.500;2;3", {"decimal": "point", "first_id": 5}, [(5, [1.5, 2, 3], {})]),
        ("1,2,3\n4:5\n4 5 6", {"skip_rows": 2, "delimiter": "space"}, [(0, [4, 5, 6], {})]),
        ('x,y,z,a\n1,2,3,"b', {"quotes": "false"}, [(0, [1, 2, 3], {"a": '"b'})]),
        ("1,2,3,4", {"id_column": 4}, [(4, [1, 2, 3], {})]),
        ("id,a,b,c\nk,1,2,3", {"id_column": ""}, [(0, [1, 2, 3], {"id": "k"})]),
        ("a,b,c,d\n1,2,3,4", {"vector_columns": "d,a:b"}, [(0, [4, 1, 2], {"c": 3})]),
    ],
)
def test_options_settle_doubt(table, text, options, expected):
    assert table.load(text, **options) == expected


@pytest.mark.parametrize("names", ["x,y,z,w", "length,width,height,mass"])
def test_a_label_is_no_part_of_the_vector(akin, names):
    four = Collection(akin, {"size": 4, "distance": "Dot"})
    assert four.load(f"{names},label\n1,2,3,4,5") == [(0, [1, 2, 3, 4], {"label": 5})]
    assert "vector_columns" in four.refusal("a,b,c,label\n1,2,3,4")


def test_payload_types(table):
    text = (
        "x,y,z,zip,hash,big,flag,score,tags,note,payload\n"
        '1,2,3,01234,12e4,18446744073709551615,TRUE,.5,"[""a""]","a ""b""\nc","{""k"": 1}"\n'
        "1,2,3,99999,12f4,1,false,NA,[],NA,\n"
    )
    assert [payload for _, _, payload in table.load(text)] == [
        {"zip": "01234", "hash": "12e4", "big": 2**64 - 1, "flag": True, "score": 0.5}
        | {"tags": ["a"], "note": 'a "b"\nc', "k": 1},
        {"zip": "99999", "hash": "12f4", "big": 1, "flag": False, "tags": [], "note": "NA"},
    ]


@pytest.mark.parametrize(
    ("cells", "delimiter"),
    [
        (['"1,234.5"', "56", '"-7,000,000"'], ","),
        (["1.234,5", "56", "-7.000.000"], ";"),
        (["1'234.5", "56", "-7'000'000"], ","),
        (["1\u202f234,5", "56", "-7 000 000"], ";"),
    ],
)
def test_thousands_separators_never_make_text_unasked(table, cells, delimiter):
    text = "".join(
        delimiter.join(row) + "\n" for row in ["xyzn", *(["1", "2", "3", c] for c in cells)]
    )
    if " " not in text:
        assert "line 2, column 4 (n)" in table.refusal(text)
    as_text = [cell.strip('"') for cell in cells]
    for answer, values in ("true", [1234.5, 56, -7e6]), ("false", as_text):
        assert [p["n"] for _, _, p in table.load(text, thousands=answer, first_id=0)] == values


def test_thousands_in_vectors_and_what_only_resembles_them(table):
    text = "x\ty\tz\tphone\tlist\n1,000.5\t2\t3\t612 345 678\t1,234\n1\t2\t3.5\t612 345 679\t1,2\n"
    assert "thousands=true" in table.refusal(text)
    assert table.load(text, thousands="true")[0][1] == [1000.5, 2, 3]
    assert table.load(text.replace("1,000.5", "1"))[2][2] == {
        "phone": "612 345 678",
        "list": "1,234",
    }


def test_merging_payloads(table):
    table.load(TABLE)
    table.load("id,year,rank,price\n9,2020,1,21\n", mode="merge")
    table.load("family,label\nelk,big one\n", mode="merge", first_id=7)
    merged = table.load('{"id": 7, "seen": true}', LINES, mode="merge")
    assert merged == [
        (7, A, FULL[0][2] | {"family": "elk", "label": "big one", "seen": True}),
        (9, B, {"name": "b c", "price": 21, "year": 2020, "rank": 1}),
    ]
    assert "line 2: empty cells" in table.refusal("a,b\n,\n1,2", mode="merge", first_id=7)
    assert table.send("id,year\n7,1\n8,2", mode="merge").status_code in (400, 404)
    assert table.points() == merged


def merged(table, text, media_type=CSV, **params):
    table.load("1,2,3\n" * 3)
    return [payload for _, _, payload in table.load(text, media_type, mode="merge", **params)]


@pytest.mark.parametrize(
    "cells",
    [
        ["label", "cat", "dog", "3"],
        ["label", "cat", "dog", "owl"],
        ["city", "New York", "San Diego", "Los Angeles"],
        ["home city", "New York", "San Diego", "Los Angeles"],
        ["room", "Hall B", "Room 1", "Room 2"],
        ["language", "en", "id", "3"],
        ["genres", "Action|Comedy", "Drama", "War|Drama|Romance"],
    ],
)
def test_one_column_of_labels(table, cells):
    assert merged(table, "\n".join(cells)) == [{cells[0]: cell} for cell in cells[1:]]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("cat\ndog\ncat", "header=true"),
        ("label\ncat\n\nowl", "line 3: empty cells"),
        ("name\nSmith, John\nDoe, Jane\nLee, Ann", "line 2: expected 1 cell"),
        ("Labels\nkind;size\nelk;big\nowl;small", "skip_rows=1"),
        ("model name\nBoeing 747\nAirbus 320", "delimiter=space"),
        ("language,name\nid,Budi\n3,Ann", "skip_rows=0"),
        ("Spring labels\nlabel\n1\n2", "skip_rows"),
        ("# by hand\nlabel\ncat\ndog", "skip_rows"),
        ("Details,Values\nkind,n\nelk,1\nowl,2\nelk,3", "skip_rows"),
        ("rgb\n1,2,3\n4,5,6", "line 2: expected 1 cell"),
    ],
)
def test_a_merge_never_takes_a_row_for_a_title(table, text, words):
    table.load("1,2,3\n" * 4)
    assert words in table.refusal(text, mode="merge")


@pytest.mark.parametrize(
    "text",
    [
        "Labels\n\nkind,n\nelk,1\nowl,2\nelk,3",
        "Labels,\nkind,n\nelk,1\nowl,2\nelk,3",
        "Labels, spring 2024\nid,kind,n\n0,elk,1\n1,owl,2\n2,elk,3",
        'Labels\n"kind";"n"\n"elk";1\n"owl";2\n"elk";3',
        "Labels\nkind,n,note\nelk,1,\nowl,2,\nelk,3,",
        "id kind n\n0 elk 1\n1 owl 2\n2 elk 3",
    ],
)
def test_a_merge_finds_a_table_that_shows_itself(table, text):
    kinds = ["elk", "owl", "elk"]
    assert merged(table, text) == [{"kind": kind, "n": i + 1} for i, kind in enumerate(kinds)]


def test_parameters_and_the_content_type_are_obeyed(table):
    mixed = "0.1 0.2 0.3\n0.1,0.2,0.3\n0.4,0.5,0.6"
    assert table.refusal(mixed, header="false", delimiter="comma").startswith("line 1:")
    assert "line 1" in table.refusal("a,b,c\n1,2,3", f"{CSV}; header=absent")
    assert "delimiter=tab" in table.refusal(TABLE, TSV)
    assert "encoding" in table.refusal(TABLE, encoding="utf-8//IGNORE")
    assert merged(table, "a,b\nc,d\ne,f\ng,h", TSV)[0] == {"a,b": "c,d"}
    assert table.load(TABLE.encode("mac_roman"), f'{CSV}; charset="macintosh"')[-2:] == FULL


@pytest.mark.parametrize(("delimiter", "media_type"), [("\t", TSV), (",", CSV)])
def test_lone_quotes_do_not_fuse_rows(table, delimiter, media_type):
    text = 'mark,n\n",1\na,2\n",3\n'.replace(",", delimiter)
    assert "quotes=false" in table.refusal(text, media_type, mode="merge")
    payloads = merged(table, text, media_type, quotes="false")
    assert [payload["mark"] for payload in payloads] == ['"', "a", '"']


def test_random_tables_come_back_whole_or_are_refused(akin):
    collections = {size: Collection(akin, {"size": size, "distance": "Dot"}) for size in (2, 3, 6)}
    seeds, refused = range(400), 0
    for seed in seeds:
        made = random_table(seed)
        target, blank = collections[made.size], [0.0] * made.size
        akin.post(f"{target.path}/points/delete", {"filter": {}})
        # One point too many, so that a row too many would show.
        spare = [(len(made.points), blank, {})] * made.is_merge
        if made.is_merge:
            akin.post(f"{target.path}/points/import", np.zeros((len(made.points) + 1, made.size)))
        mode = "merge" if made.is_merge else "replace"
        reply = target.send(made.body, made.media_type, mode=mode, first_id=0)
        if reply.status_code == 400:
            refused += 1
            continue
        expected = [(i, vector or blank, payload) for i, vector, payload in made.points]
        assert (reply.status_code, target.points()) == (200, expected + spare), (seed, made.body)
    assert refused < len(seeds) / 20


GLOVE = 'the 0.5 -1.25 3\n" 0.125 2 1e-05\n'
TOKENS = [(0, A, {"word": "the"}), (1, B, {"word": '"'})]


@pytest.mark.parametrize("text", [GLOVE, "2 3\n" + GLOVE.replace("\n", " \r\n")])
def test_word_vectors(table, text):
    assert table.load(text, WORDS) == TOKENS


def test_any_token_is_a_word(table):
    words = [",", "1990", "nan", ". . .", "#", "a\u00a0b", "null"]
    points = table.load("".join(f"{word} 1 2 3\n" for word in words), WORDS)
    assert [payload["word"] for _, _, payload in points] == words


def test_word_vectors_sent_as_csv(table):
    points = table.load(GLOVE.replace('"', "of"))
    assert points == [TOKENS[0], (1, B, {"word": "of"})]


@pytest.mark.parametrize(
    ("text", "words"),
    [
        (GLOVE + "a 1 2", "line 3: expected a token and 3 values, got 2"),
        (GLOVE + "a 1 2 3 4", "line 3: expected a token and 3 values, got 4"),
        (GLOVE + "1 2 3", "line 3: expected a token and 3 values, got 2"),
        (GLOVE + "a 1 nan 3", "`nan`"),
        ("3 3\n" + GLOVE, "says 3 rows, and the file has 2"),
        ("2 300\n" + GLOVE, "says 300"),
        (b"1 3\nthe " + np.float32(A).tobytes(), "binary"),
        (b"caf\xe9 1 2 3", "encoding="),
    ],
)
def test_bad_word_vectors(table, text, words):
    assert words in table.refusal(text, WORDS)


@pytest.mark.parametrize("encoding", ["utf-8", "utf-16"])
def test_a_file_of_many_windows_and_slices(table, encoding):
    vectors = np.random.default_rng(1).integers(-999, 999, (34_000, 3)) / 8
    expected = [(i, v, {"note": f'🎸"{i}",\r\n'}) for i, v in enumerate(vectors.tolist())]
    stream = io.StringIO()
    csv.writer(stream).writerows([["x", "y", "z", "note"]])
    csv.writer(stream).writerows([*vector, payload["note"]] for _, vector, payload in expected)
    assert "line 68002," in table.refusal((stream.getvalue() + "1,?,3,x").encode(encoding))
    assert table.load(stream.getvalue().encode(encoding)) == expected


def test_rows_longer_than_a_window(akin):
    rows = np.random.default_rng(2).integers(-(10**6), 10**6, (3, 30_000)) / 1024
    wide = Collection(akin, {"size": 30_000, "distance": "Dot"})
    wide.load("\n".join(",".join(map(str, row)) for row in rows.tolist()))
    points = wide.load("\n".join(map(json.dumps, rows.tolist())), LINES)
    found = np.array([vector for _, vector, _ in points], np.float32)
    np.testing.assert_array_equal(found, np.vstack([rows, rows]))


@pytest.mark.parametrize(
    ("records", "expected"),
    [
        ([{"id": i, "vector": v, "payload": p} for i, v, p in FULL], FULL),
        ([{"id": str(i), "embedding": v, **p} for i, v, p in FULL], FULL),
        ([{"id": i, "vector": str(v), "payload": None} for i, v, _ in FULL], WITH_IDS),
        ([A, {"vector": B}], BARE),
        ([{"vector": A, "gap": float("nan")}], [(0, A, {"gap": None})]),
    ],
)
def test_json_lines(table, records, expected):
    text = "\ufeff" + "\r\n\r\n".join(map(json.dumps, records))
    assert table.load(text, LINES) == expected


def test_json_lines_name_their_vectors(akin):
    shape = {"size": 3, "distance": "Dot"}
    named = Collection(akin, {"a": shape, "b": shape})
    records = [{"vector": {"a": A, "b": B}}, {"b": A}]
    assert named.load("\n".join(map(json.dumps, records)), LINES) == [
        (0, {"a": A, "b": B}, {}),
        (1, {"b": A}, {}),
    ]
    assert "using" in named.refusal(json.dumps(A), LINES)
    assert "`c`" in named.refusal(json.dumps({"vector": {"c": A}}), LINES)


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ('{"vector": [1, 2]}', "expected 3 values, got 2"),
        ('{"vector": [1, null, 3]}', "vector[1]"),
        ('{"vector": [1, 2, 3]', "invalid JSON"),
        ('[{"vector": [1, 2, 3]}]', "on each line"),
        ('{"vectro": [1, 2, 3]}', "no vector"),
        ('{"id": -1, "vector": [1, 2, 3]}', "-1"),
        ('{"id": 0, "vector": [1, 2, 3]}', "counted out"),
        ('{"vector": [1, 2, 3], "a": [Infinity]}', "finite"),
    ],
)
def test_bad_json_lines(table, line, words):
    message = table.refusal(f"[1, 2, 3]\n\n{line}\n", LINES)
    assert message.startswith("line 3: ")
    assert words in message
