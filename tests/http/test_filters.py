import json
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from tests.support.filters import HUGE_INTEGERS, INTEGERS, Generator, passes

VECTORS = {name: {"size": 1, "distance": "Dot"} for name in "ab"}


def create(akin, name, payloads=()):
    path = f"/collections/{name}"
    akin.put(path, {"vectors": VECTORS})
    points = [{"id": i, "vector": {"a": [1]}, "payload": p} for i, p in enumerate(payloads)]
    akin.put(f"{path}/points", {"points": points})
    return f"{path}/points"


def scrolled(akin, points, wanted):
    page = akin.post(f"{points}/scroll", {"filter": wanted, "limit": 10**6, "with_payload": False})
    return [point["id"] for point in page["points"]]


def random_points(make, count):
    return [
        {
            "id": make.random.randrange(300),
            "vector": {name: [1] for name in make.pick(["a", "b", "ab", ""])},
            "payload": make.payload(),
        }
        for _ in range(count)
    ]


@pytest.mark.parametrize("seed", range(3))
def test_random_filters_agree_with_a_plain_evaluator_as_points_change(akin, seed):
    make = Generator(seed, INTEGERS + HUGE_INTEGERS)
    points, model, telling = create(akin, f"random{seed}"), {}, 0
    for _ in range(4):
        fresh = random_points(make, 90)
        akin.put(points, {"points": fresh})
        model |= {point["id"]: point for point in fresh}
        gone = make.random.sample(sorted(model), 10)
        akin.post(f"{points}/delete", {"points": gone})
        model = {id: model[id] for id in sorted(model) if id not in gone}
        for _ in range(50):
            wanted = make.filter()
            expected = [id for id, point in model.items() if passes(point, wanted)]
            assert scrolled(akin, points, wanted) == expected, wanted
            query = {"query": [1], "using": "b", "filter": wanted, "limit": 300}
            hits = akin.post(f"{points}/query", query)["points"]
            with_vector = [id for id in expected if "b" in model[id]["vector"]]
            assert sorted(hit["id"] for hit in hits) == with_vector, wanted
            telling += 0 < len(expected) < len(model)
    assert telling > 100


def test_update_filter_agrees_with_a_plain_evaluator(akin):
    make = Generator(7, INTEGERS + HUGE_INTEGERS)
    points = create(akin, "conditional")
    model = {point["id"]: point for point in random_points(make, 40)}
    akin.put(points, {"points": list(model.values())})
    for _ in range(60):
        wanted = make.filter()
        offered = [{**p, "id": id} for id, p in zip(model, random_points(make, 25), strict=False)]
        akin.put(points, {"points": offered, "update_filter": wanted})
        model |= {point["id"]: point for point in offered if passes(model[point["id"]], wanted)}
        stored = akin.post(points, {"ids": list(model)})
        assert [p["payload"] for p in stored] == [p["payload"] for p in model.values()], wanted


def test_neighbouring_large_integers_stay_apart(akin):
    numbers = [2**53, 2**53 + 1, 2**63 - 1, 2**63, 2**64 - 2, 2**64 - 1]
    points = create(akin, "large", [{"n": n} for n in numbers])
    for id, n in enumerate(numbers):
        assert scrolled(akin, points, {"must": {"key": "n", "match": {"value": n}}}) == [id]
        between = {"must": {"key": "n", "range": {"gt": n - 1, "lte": n}}}
        assert scrolled(akin, points, between) == [id]


def test_values_longer_than_a_word_of_bits(akin):
    points = create(akin, "long", [{"n": list(range(length))} for length in (200, 0, 64, 63, 65)])
    for n, expected in [(62, [0, 2, 3, 4]), (63, [0, 2, 4]), (64, [0, 4]), (199, [0])]:
        assert scrolled(akin, points, {"must": {"key": "n", "match": {"value": n}}}) == expected


def test_more_keys_and_filters_than_are_kept_at_once(akin):
    points = create(akin, "wide", [{f"k{i}": i} for i in range(150)])
    each = [{"key": f"k{i}", "match": {"value": i}} for i in range(150)]
    assert scrolled(akin, points, {"should": each}) == list(range(150))
    searches = [{"query": [1], "using": "a", "filter": {"must": one}} for one in each]
    answers = akin.post(f"{points}/query/batch", {"searches": searches})
    assert [[hit["id"] for hit in a["points"]] for a in answers] == [[i] for i in range(150)]


def test_a_refused_batch_leaves_no_trace_in_the_columns(akin):
    points = create(akin, "undone", [{"n": 0, "in": [{"n": 0}]}])
    flat = {"key": "n", "match": {"value": 1}}
    wanted = {"should": [flat, {"nested": {"key": "in", "filter": {"must": flat}}}]}
    doomed = [{"id": 1, "vector": {}, "payload": {"n": 1}}]
    doomed += [{"id": 2, "vector": {}, "payload": {"in": [{"n": 1}]}}]
    operations = [
        {"upsert": {"points": doomed}},
        {"set_payload": {"payload": {"seen": True}, "filter": wanted}},
        {"set_payload": {"payload": {"seen": True}, "points": [99]}},
    ]
    assert "99" in akin.refused(404, "POST", f"{points}/batch", {"operations": operations})
    others = [{"id": id, "vector": {}, "payload": {"n": 2, "in": [{"n": 2}]}} for id in (3, 4)]
    akin.put(points, {"points": others})
    assert scrolled(akin, points, wanted) == []


@pytest.mark.concurrent
def test_readers_see_whole_writes_while_columns_grow(akin):
    points = create(akin, "growing")

    def write():
        for round in range(60):
            tags = [f"round{round}", "any"]
            ids = range(round * 50, round * 50 + 50)
            batch = [
                {"id": i, "vector": {"a": [1]}, "payload": {"t": tags, "n": i % 2}} for i in ids
            ]
            akin.put(points, {"points": batch})

    def read(writer):
        odd = [{"key": "t", "match": {"value": "any"}}, {"key": "n", "range": {"gt": 0}}]
        query = {"query": [1], "using": "a", "filter": {"must": odd}, "limit": 3000}
        while True:
            finished = writer.done()
            ids = [hit["id"] for hit in akin.post(f"{points}/query", query)["points"]]
            assert ids == list(range(1, 2 * len(ids), 2)) and len(ids) % 25 == 0
            if finished:
                return len(ids)

    with ThreadPoolExecutor(4) as pool:
        writer = pool.submit(write)
        assert list(pool.map(read, [writer] * 3)) == [1500] * 3
        writer.result()


@pytest.fixture(scope="module")
def guarded(akin):
    return create(akin, "guarded", [{"a": 1}])


@pytest.mark.parametrize(
    ("condition", "words"),
    [
        ({"similar_to": 1}, "similar_to"),
        ({"has_id": None}, "has_id"),
        ({"key": None, "match": None}, "a complete condition"),
        ({"has_id": [0], "has_vector": "a"}, "has_vector"),
        ({"has_id": [-1]}, "-1"),
        (5, "an object"),
        ({"key": "a"}, "a key and one of"),
        ({"key": "a", "matches": {"value": 1}}, "matches"),
        ({"key": "a", "match": {}}, "one of value"),
        ({"key": "a", "match": {"value": 1, "any": [2]}}, "one of value"),
        ({"key": "a", "match": {"value": 1.5}}, "1.5"),
        ({"key": "a", "match": {"any": [None]}}, "match.any"),
        ({"key": "a", "match": {"phrase": 1}}, "match.phrase"),
        ({"slice": {"total": 2, "index": 2}}, "below the total"),
        ({"key": "a", "range": {"min": 1}}, "min"),
        ({"key": "a", "range": {"gt": "2023-02-29"}}, "2023-02-29"),
        ({"key": "a", "range": {"gt": "2023-02-28", "lt": 5}}, "all date-times"),
        ({"key": "a", "range": {"gt": float("nan")}}, "NaN"),
        ({"key": "a..b", "range": {"gt": 1}}, "a..b"),
        ({"key": "a[x]", "range": {"gt": 1}}, "a[x]"),
        ({"key": "", "range": {"gt": 1}}, "payload key"),
        ({"key": "a" + ".a" * 40, "range": {"gt": 1}}, "32 parts"),
        ({"key": "a", "geo_radius": {"center": {"lat": 91, "lon": 0}, "radius": 1}}, "91"),
        ({"key": "a", "geo_polygon": {"exterior": {"points": []}}}, "4 or more"),
        ({"nested": {"key": "a"}}, "filter"),
        ({"min_should": {"conditions": [], "min_count": 0}}, "min_count"),
    ],
)
def test_a_bad_condition_is_named_and_deletes_nothing(akin, guarded, condition, words):
    message = akin.refused(400, "POST", f"{guarded}/delete", {"filter": {"must": [{}, condition]}})
    assert words in message and "must[1]" in message
    assert akin.post(f"{guarded}/count") == {"count": 1}


@pytest.mark.concurrent
def test_a_column_long_enough_to_be_shared_among_threads(akin):
    ids = np.arange(140_001)
    points = akin.load("threads", np.ones((len(ids), 1)), "Dot") + "/points"
    lines = (f'{{"id":{i},"payload":{{"n":{i % 97},"a":[{i % 89},{i % 83}]}}}}\n' for i in ids)
    headers = {"Content-Type": "application/x-ndjson"}
    akin.post(f"{points}/import?mode=merge", "".join(lines).encode(), headers=headers)
    wanted = {"must": [{"key": "n", "range": {"lt": 30}}, {"key": "a", "match": {"value": 5}}]}
    expected = ids[(ids % 97 < 30) & ((ids % 89 == 5) | (ids % 83 == 5))]
    assert scrolled(akin, points, wanted) == expected.tolist()


def test_a_column_of_small_keys_takes_a_large_one(akin):
    points = create(akin, "widening", [{"n": n % 4} for n in range(128)])
    ones = {"must": {"key": "n", "match": {"value": 1}}}
    assert scrolled(akin, points, ones) == list(range(1, 128, 4))
    akin.put(points, {"points": [{"id": 0, "vector": {}, "payload": {"n": 2**32 + 1}}]})
    assert scrolled(akin, points, ones) == list(range(1, 128, 4))
    assert scrolled(akin, points, {"must": {"key": "n", "range": {"gt": 3}}}) == [0]


@pytest.mark.concurrent
def test_columns_and_masks_give_way_when_memory_is_short(start_akin):
    akin = start_akin("--backend", "cpu", "--max-memory", "24M")
    path = akin.load("c", np.ones((1, 1), np.float32), "Dot")
    keyed = {f"key{key}": 1 for key in range(128)}
    points = [{"id": n, "vector": [1], "payload": keyed if n == 0 else {}} for n in range(100_000)]
    lines = "".join(json.dumps(point) + "\n" for point in points).encode()
    akin.post(f"{path}/points/import", lines, headers={"Content-Type": "application/x-ndjson"})

    def search(key):
        empty = {"must": {"is_empty": {"key": f"key{key}"}}}
        return len(akin.post(f"{path}/points/query", {"query": [1], "filter": empty})["points"])

    def column_bytes():
        return akin.get("/stats")["collections"]["c"]["column_bytes"]

    assert search(0) == 10
    keys = (24 << 20) // column_bytes() + 1
    assert keys < 128, "the table of columns must not be what drops them"
    with ThreadPoolExecutor(2) as pool:
        assert set(pool.map(search, range(keys))) == {10}
    before = column_bytes()
    akin.load("d", np.ones((1000, 256), np.float32), "Dot")
    assert column_bytes() < before
