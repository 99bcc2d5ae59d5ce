"""What the comparisons with Qdrant's engine leave out."""

import pytest

from tests.http.test_filters import create, scrolled


def matching(akin, points, **match):
    return scrolled(akin, points, {"must": {"key": "t", "match": match}})


def test_without_an_index_whole_words_match_in_any_case(akin):
    texts = ["ΟΔΟΣ", "İzmir", ["hello", "world"], "a a a b, c", "Hello, World"]
    points = create(akin, "plain", [{"t": text} for text in texts])
    for word, id in [("οδος", 0), ("οδοσ", 0), ("izmir", 1), ("world hello", 4)]:
        assert matching(akin, points, text=word) == [id]
    assert matching(akin, points, phrase="hello world") == [4]
    assert matching(akin, points, phrase="a a b") == [3]
    assert matching(akin, points, phrase="b a") == matching(akin, points, text="hell") == []


def test_changing_an_index_changes_the_answer_at_once(akin):
    points = create(akin, "changing", [{"t": "running"}, {"t": "runs"}, {"t": "rung"}])
    index = points.replace("points", "index")
    query = {"query": [1], "using": "a", "filter": {"must": {"key": "t", "match": {"text": "run"}}}}

    def found():
        return [hit["id"] for hit in akin.post(f"{points}/query", query)["points"]]

    assert found() == []
    stemmer = {"type": "snowball", "language": "english"}
    for options, expected in [({"stemmer": stemmer}, [0, 1]), ({"tokenizer": "prefix"}, [0, 1, 2])]:
        akin.put(index, {"field_name": "t", "field_schema": {"type": "text"} | options})
        assert found() == expected
    akin.delete(f"{index}/t")
    assert found() == []


@pytest.mark.parametrize(
    ("schema", "words"),
    [
        ({"type": "text", "tokenizer": "code"}, "tokenizer"),
        ({"type": "text", "stopwords": "klingon"}, "klingon"),
        ({"type": "text", "stopwords": {"custom": [1]}}, "stopwords.custom"),
        ({"type": "text", "min_token_len": -1}, "min_token_len"),
        ({"type": "text", "phrase_matching": "yes"}, "phrase_matching"),
        ({"type": "text", "scoring": {"type": "tfidf"}}, "bm25"),
        ({"type": "integer", "lookup": False, "range": False}, "both disabled"),
        ({"type": "keyword", "nested": "a"}, "not supported"),
    ],
)
def test_a_bad_index_is_named(akin, schema, words):
    akin.send("PUT", "/collections/c", {"vectors": {"size": 1, "distance": "Dot"}})
    body = {"field_name": "t", "field_schema": schema}
    assert words in akin.refused(400, "PUT", "/collections/c/index", body)
    assert akin.get("/collections/c")["payload_schema"] == {}
