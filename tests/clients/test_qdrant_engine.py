"""Filters and text analysis against Qdrant's own engine, on seeded random payloads."""

import random
import uuid

import pytest

from tests.support.engine import Engine
from tests.support.filters import Generator

pytestmark = pytest.mark.heavy

UUIDS = [str(uuid.UUID(int=n * 0x123456789ABCDEF0FEDCBA987654321)) for n in (1, 2, 3)]
UUIDS += [UUIDS[0].upper(), UUIDS[0].replace("-", ""), f"{{{UUIDS[1]}}}", f"urn:uuid:{UUIDS[2]}"]
KEYWORDS = ["", "red", "Red", "reddish", "7", "größe"]
INTEGERS = [-3, 0, 7, 1999]
DATES = ["2024-1-2", "2024-01-02 3:04", "2024-01-02T03:04:05+01", "1999-12-31T23:59:59.5Z"]
VALUES = [UUIDS, KEYWORDS, INTEGERS, [1999.0, 7.0, 7.5, -0.0], DATES, [True, False, None, [7], {}]]
TYPED = {name: name for name in ["keyword", "integer", "float", "bool", "uuid", "datetime"]} | {
    "lookup": {"type": "integer", "lookup": True, "range": False},
    "range": {"type": "integer", "lookup": False, "range": True},
    "items[].integer": "integer",
}

VOCABULARY = """
the The and of und hello Hello HELL world worlds running runs ran
connection connected café Cafe Straße strasse Œuvre naïve für Häuser haus ΟΔΟΣ οδος
Привет книги книга İzmir it's e-mail a b2 42 हिन्दी كَتَبَ
"""
WORDS = VOCABULARY.split()
ENGLISH = {"type": "snowball", "language": "english"}
ANALYSES = [
    {},
    {"lowercase": False},
    {"ascii_folding": True, "stopwords": "german"},
    {"tokenizer": "whitespace", "min_token_len": 2, "max_token_len": 5},
    {"tokenizer": "prefix"},
    {"tokenizer": "prefix", "min_token_len": 2, "max_token_len": 4, "stopwords": "english"},
    {"tokenizer": "multilingual"},
    {"tokenizer": "multilingual", "stopwords": "english", "stemmer": ENGLISH},
    {"stopwords": {"custom": ["HELLO", "Café"]}, "stemmer": ENGLISH, "ascii_folding": True},
    {"stemmer": {"type": "snowball", "language": "german"}},
    {"stemmer": {"type": "snowball", "language": "russian"}, "phrase_matching": False},
]


class Pair:
    """The same payloads and indexes, in akin and in the engine."""

    def __init__(self, akin, folder, payloads, schemas):
        self.akin, self.path = akin, f"/collections/{folder.name}"
        self.engine = Engine(folder / "engine", payloads, schemas)
        self.payloads, self.telling = payloads, 0
        akin.put(self.path, {"vectors": {"size": 1, "distance": "Dot"}})
        points = [{"id": i, "vector": [1], "payload": p} for i, p in enumerate(payloads)]
        akin.put(f"{self.path}/points", {"points": points})
        for key, schema in schemas.items():
            akin.put(f"{self.path}/index", {"field_name": key, "field_schema": schema})

    def passing(self, wanted):
        body = {"filter": wanted, "limit": len(self.payloads), "with_payload": False}
        return [p["id"] for p in self.akin.post(f"{self.path}/points/scroll", body)["points"]]

    def compare(self, condition):
        # For a condition that no index serves, the engine's planner can wrongly answer nothing
        # from another type's index. Under must_not it tests each point.
        wanted = {"must_not": condition}
        ours, theirs = self.passing(wanted), self.engine.passing(wanted)
        assert ours == theirs, (condition, self.payloads[min(set(ours) ^ set(theirs))])
        self.telling += 0 < len(ours) < len(self.payloads)


def typed_test(make, key):
    values = make.pick([UUIDS, KEYWORDS, INTEGERS])
    listed = make.some(lambda: make.pick(values))
    part = make.pick(["", "red", "d", "ö", UUIDS[0][:4]])
    # Its Python binding takes a boolean for an integer, so none is asked for.
    matches = [{"value": make.pick(values)}, {"any": listed}, {"except": listed}]
    tests = [{"match": match} for match in [*matches, {make.pick(["prefix", "substring"]): part}]]
    tests.append(make.pick([{"values_count": {"gte": 2}}, {"is_empty": True}, {"is_null": True}]))
    # A numeric index of the engine compares date-times with its numbers, and the other way round.
    if key != "datetime":
        tests.append({"range": make.bounds([-3, 7, 7.25, 1999])})
    if key not in ("integer", "float", "range", "items[].integer"):
        tests.append({"range": make.bounds(DATES)})
    return {"key": key} | make.pick(tests)


def test_typed_indexes_match_as_the_engine_does(akin, tmp_path):
    make = Generator(1, INTEGERS)

    def value():
        return make.one_or_some(lambda: make.pick(make.pick(VALUES)))

    keys = [*TYPED, "undeclared"]
    payloads = [
        {key: value() for key in keys if "[" not in key and make.random.random() < 0.9}
        | {"items": make.some(lambda: {"integer": value()})}
        for _ in range(150)
    ]
    pair = Pair(akin, tmp_path, payloads, TYPED)
    for _ in range(500):
        pair.compare(typed_test(make, make.pick(keys)))
    for _ in range(50):
        pair.compare({"nested": {"key": "items", "filter": {"must": typed_test(make, "integer")}}})
    assert pair.telling > 450
    described = akin.get(pair.path)["payload_schema"]
    counted = pair.engine.shard.info().payload_schema
    assert {k: v["points"] for k, v in described.items()} == {
        str(k): v.points for k, v in counted.items()
    }


@pytest.mark.parametrize("analysis", ANALYSES, ids=range(len(ANALYSES)))
def test_text_is_analysed_as_the_engine_does(akin, tmp_path, analysis):
    make = Generator(ANALYSES.index(analysis), [])

    def sentence(most=8):
        return make.pick([" ", ", ", "_"]).join(make.some(lambda: make.pick(WORDS), most))

    def query():
        words = make.pick(texts).split(" ")
        start = make.random.randrange(len(words))
        quoted = " ".join(words[start : start + 3])
        text = make.pick([sentence(2), quoted, quoted, quoted[:-1], quoted.upper()])
        return {make.pick(["text", "text_any", "phrase"]): text}

    texts = [sentence() for _ in range(150)]
    payloads = [
        {"t": make.one_or_some(lambda: make.pick(texts)), "in": [{"t": texts[i : i + 2]}]}
        for i in range(100)
    ]
    schema = {"type": "text", "phrase_matching": True} | analysis
    pair = Pair(akin, tmp_path, payloads, {"t": schema, "in[].t": schema})
    for _ in range(100):
        pair.compare({"key": "t", "match": query()})
    for _ in range(30):
        pair.compare({"nested": {"key": "in", "filter": {"must": {"key": "t", "match": query()}}}})
    assert pair.telling > 30


def test_words_are_found_in_scripts_without_spaces(akin, tmp_path):
    texts = ["今天是星期一", "我们明天去北京", "これはテストです", "มาทำงานกันเถอะ", "안녕 세계"]
    schema = {"type": "text", "tokenizer": "multilingual", "phrase_matching": True}
    pair = Pair(akin, tmp_path, [{"t": text} for text in texts], {"t": schema})
    for word in ["今天", "星期", "北京", "明天", "テスト", "ทำงาน", "세계", "是星期一"]:
        pair.compare({"key": "t", "match": {"text": word}})
        pair.compare({"key": "t", "match": {"phrase": word}})
    assert pair.telling == 16


def test_slices_are_those_of_the_client(akin, clients):
    from qdrant_client import models

    draw = random.Random(0)
    ids = [*range(50), 2**63, *(str(uuid.UUID(int=draw.getrandbits(128))) for _ in range(50))]
    wanted = models.Filter(must=models.SliceCondition(slice=models.Slice(total=3, index=1)))
    found = []
    for client in clients:
        client.create_collection("s", models.VectorParams(size=1, distance="Dot"))
        client.upsert("s", [models.PointStruct(id=id, vector=[1]) for id in ids])
        found.append({point.id for point in client.scroll("s", wanted, limit=200)[0]})
    assert found[0] == found[1] and 20 < len(found[0]) < 50
