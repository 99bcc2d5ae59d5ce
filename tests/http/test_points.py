import itertools

import pytest

UUID = "5c56c793-69f3-4fbf-87e6-c4bf54c28c26"
NAMES = (f"/collections/c{n}" for n in itertools.count())


def create(akin, vectors):
    path = next(NAMES)
    akin.put(path, {"vectors": vectors})
    return f"{path}/points"


@pytest.fixture
def points(akin):
    return create(akin, {"size": 2, "distance": "Dot"})


@pytest.fixture
def named(akin):
    return create(akin, {"a": {"size": 2, "distance": "Dot"}, "b": {"size": 1, "distance": "Leaf"}})


def point(id, payload=None, vector=(1, 0)):
    return {"id": id, "vector": vector, "payload": payload}


def payloads(akin, points):
    page = akin.post(f"{points}/scroll", {"limit": 100})
    return {record["id"]: record["payload"] for record in page["points"]}


def test_a_point_comes_back_as_it_was_written(akin, points):
    payload = {"html": "<script>alert(1)</script>", "nul": "a\0b", "deep": [{"é": None}]}
    reply = akin.put(points, {"points": [point(UUID.replace("-", "").upper(), payload, [0.1, -3])]})
    assert reply["status"] == "completed"
    assert akin.get(f"{points}/{UUID}") == point(UUID, payload, [0.1, -3])
    assert "7" in akin.refused(404, "GET", f"{points}/7")
    assert "seven" in akin.refused(400, "GET", f"{points}/seven")


def test_large_ids_and_payload_numbers_keep_their_digits(akin, points):
    numbers = [5000000000000001, 2**53, 2**53 + 1, 2**64 - 1]
    akin.put(points, {"points": [point(n, {"n": n, "drop": 1}) for n in numbers]})
    akin.post(f"{points}/payload", {"payload": {"m": 2**53 + 1}, "filter": {}})
    akin.post(f"{points}/payload/delete", {"keys": ["drop"], "points": numbers})
    assert payloads(akin, points) == {n: {"n": n, "m": 2**53 + 1} for n in numbers}
    assert [
        hit["id"] for hit in akin.post(f"{points}/query", {"query": [1, 0]})["points"]
    ] == numbers


def test_the_later_of_two_with_one_id_wins(akin, points):
    akin.put(points, {"points": [point(1, {"v": 1}, [1, 0]), point(1, {"v": 2}, [2, 0])]})
    assert akin.post(f"{points}/count", {"exact": True}) == {"count": 1}
    assert payloads(akin, points) == {1: {"v": 2}}
    assert [hit["score"] for hit in akin.post(f"{points}/query", {"query": [1, 0]})["points"]] == [
        2
    ]


@pytest.mark.parametrize(
    ("bad", "words"),
    [
        (point(42, vector=[1, None]), "null"),
        (point(42, vector=[1, 1e39]), "1e+39"),
        (point(42, vector=[1]), "expected 2, got 1"),
        (point(42, vector=[[1, 0]]), "vector"),
        (point(42, vector=None), "vector"),
        (point(42, vector={"other": [1, 0]}), "other"),
        (point(42, vector={"s": {"indices": [1], "values": [1]}}), "no vector named"),
        (point(42, vector={"features": [1, 0]}), "Leaf"),
        (point(42, [1]), "payload"),
        (point(42, {"x": [float("nan")]}), "NaN"),
        ({**point(42), "metadata": {}}, "metadata"),
    ],
)
def test_a_bad_last_point_is_named_and_nothing_is_stored(akin, points, bad, words):
    message = akin.refused(400, "PUT", points, {"points": [point(1), bad]})
    assert "point 42 (points[1])" in message and words in message
    assert payloads(akin, points) == {}


@pytest.mark.parametrize("id", [-1, 1.5, 2**64, "12x", None, True])
def test_a_bad_id_is_refused(akin, points, id):
    assert "points[0]" in akin.refused(400, "PUT", points, {"points": [point(id)]})


def test_columns_must_be_equally_long(akin, named):
    batch = {"ids": [1, 2], "vectors": {"a": [[1, 0], [0, 1]], "b": [[7], [8.0]]}}
    message = akin.refused(400, "PUT", named, {"batch": {**batch, "payloads": [{}]}})
    assert "batch.payloads: expected 2" in message
    akin.put(named, {"batch": {**batch, "payloads": [None, {"x": 1}]}})
    assert akin.get(f"{named}/2") == point(2, {"x": 1}, {"a": [0, 1], "b": [8]})


def test_retrieve_keeps_the_order_asked_and_skips_the_unknown(akin, points):
    akin.put(points, {"points": [point(1), point(2), point(3)]})
    found = akin.post(points, {"ids": [3, 9, 1, 3]})
    assert found == [{"id": 3, "payload": {}}, {"id": 1, "payload": {}}]


def test_scroll_pages_through_integers_and_then_uuids(akin, points):
    akin.put(points, {"points": [point(id, {"keep": id != 7}) for id in (UUID, 10, 7, 2**63, 2)]})
    body = {"limit": 2, "filter": {"must": {"key": "keep", "match": {"value": True}}}}
    first = akin.post(f"{points}/scroll", body)
    second = akin.post(f"{points}/scroll", {**body, "offset": first["next_page_offset"]})
    assert [p["id"] for p in first["points"] + second["points"]] == [2, 10, 2**63, UUID]
    assert second["next_page_offset"] is None


@pytest.mark.parametrize(
    "body", [{}, {"filter": None}, {"points": [1], "filter": {}}, {"ids": [1]}]
)
def test_a_delete_must_say_what_to_delete(akin, points, body):
    akin.put(points, {"points": [point(1)]})
    akin.refused(400, "POST", f"{points}/delete", body)
    akin.post(f"{points}/delete", {"points": []})
    assert list(payloads(akin, points)) == [1]


@pytest.mark.parametrize(
    ("selector", "expected"),
    [
        (False, None),
        ([], {}),
        (["a.b", "nowhere"], {"a": {"b": 1}}),
        ({"include": ["list[].x", '"p.q"']}, {"list": [{"x": 1}, {}], "p.q": 4}),
        ({"exclude": ["a.b", "list[].y", '"p.q"']}, {"a": {"c": 2}, "list": [{"x": 1}, {}]}),
    ],
)
def test_payload_selectors(akin, points, selector, expected):
    payload = {"a": {"b": 1, "c": 2}, "list": [{"x": 1, "y": 2}, {"y": 3}], "p.q": 4}
    akin.put(points, {"points": [point(1, payload)]})
    assert akin.post(points, {"ids": [1], "with_payload": selector})[0].get("payload") == expected


def test_payload_edits(akin, points):
    akin.put(points, {"points": [point(1, {"a": {"b": 1}, "é": 1, "old": 1}), point(2, {"z": 0})]})
    edit = f"{points}/payload"
    akin.post(edit, {"points": [1], "payload": {"é": 2, "old": None}})
    akin.post(edit, {"points": [1, 2], "payload": {"c": 3}, "key": "a"})
    assert payloads(akin, points) == {
        1: {"a": {"b": 1, "c": 3}, "é": 2},
        2: {"z": 0, "a": {"c": 3}},
    }
    akin.post(f"{edit}/delete", {"points": [1], "keys": ["a.b", "é"]})
    akin.put(edit, {"filter": {"must": {"has_id": [2]}}, "payload": {"new": 1}})
    assert "3" in akin.refused(404, "POST", f"{edit}/clear", {"points": [1, 3]})
    assert payloads(akin, points) == {1: {"a": {"c": 3}}, 2: {"new": 1}}
    akin.post(f"{edit}/clear", {"points": [1]})
    assert payloads(akin, points)[1] == {}


def test_a_long_list_of_keys_costs_its_length_and_not_its_square(akin, points):
    """Matching each of these keys with each member would take minutes, and pass the deadline."""
    payload = {f"key {n}": n for n in range(200_000)}
    listed = list(payload)[1:]
    akin.put(points, {"points": [point(1, payload)]})
    for choice, count in [(listed, len(listed)), ({"exclude": listed}, 1)]:
        [found] = akin.post(f"{points}?timeout=30", {"ids": [1], "with_payload": choice})
        assert len(found["payload"]) == count
    akin.post(f"{points}/payload/delete?timeout=30", {"keys": listed, "points": [1]})
    assert payloads(akin, points) == {1: {"key 0": 0}}


def test_a_key_counts_towards_the_nesting_limit(akin, points):
    deep = {"[{": 1}
    for _ in range(124):
        deep = {"d": deep}
    akin.put(points, {"points": [point(1, {"kept": 1})]})
    edit = {"payload": deep, "points": [1]}
    message = akin.refused(413, "POST", f"{points}/payload", edit | {"key": "a.a.a.a.a"})
    assert "`key`: 130 levels" in message and "max-nesting" in message
    assert payloads(akin, points) == {1: {"kept": 1}}
    akin.post(f"{points}/payload", edit | {"key": "a.a.a"})
    assert payloads(akin, points) == {1: {"kept": 1, "a": {"a": {"a": deep}}}}


def test_points_may_lack_vectors(akin, named):
    akin.put(named, {"points": [point(1, {"k": 1}, {"a": [1, 2]}), point(2, None, {})]})
    akin.put(f"{named}/vectors", {"points": [{"id": 1, "vector": {"b": [5]}}]})
    assert akin.get(f"{named}/1") == point(1, {"k": 1}, {"a": [1, 2], "b": [5]})
    chosen = akin.post(named, {"ids": [1, 2], "with_vector": ["b"]})
    assert [record["vector"] for record in chosen] == [{"b": [5]}, {}]
    akin.post(f"{named}/vectors/delete", {"points": [1], "vector": ["a"]})
    assert akin.post(f"{named}/query", {"query": [1, 1], "using": "a"}) == {"points": []}
    assert "no vector named `a`" in akin.refused(
        404, "POST", f"{named}/query", {"query": 1, "using": "a"}
    )
    akin.refused(404, "PUT", f"{named}/vectors", {"points": [{"id": 3, "vector": {"b": [5]}}]})
    akin.refused(400, "POST", f"{named}/vectors/delete", {"points": [1], "vector": ["c"]})


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ({"update_mode": "insert_only"}, {1: 1, 2: 2, 3: 9}),
        ({"update_mode": "update_only"}, {1: 9, 2: 9}),
        ({"update_filter": {"must": {"key": "v", "range": {"gt": 1}}}}, {1: 1, 2: 9, 3: 9}),
    ],
)
def test_conditional_upserts(akin, points, options, expected):
    akin.put(points, {"points": [point(1, {"v": 1}), point(2, {"v": 2})]})
    akin.put(points, {"points": [point(id, {"v": 9}) for id in (1, 2, 3)], **options})
    assert payloads(akin, points) == {id: {"v": v} for id, v in expected.items()}


def test_each_operation_of_a_batch_sees_those_before_it(akin, points):
    marked = {"must": {"key": "mark", "match": {"value": True}}}
    operations = [
        {"upsert": {"points": [point(1), point(2), point(3, {"x": 1})]}},
        {"set_payload": {"points": [2], "payload": {"mark": True}}},
        {"delete": {"filter": marked}},
        {"clear_payload": {"points": [3]}},
    ]
    message = akin.refused(400, "POST", f"{points}/batch", {"operations": [*operations, {"x": {}}]})
    assert "operations[4]" in message and payloads(akin, points) == {}
    assert len(akin.post(f"{points}/batch", {"operations": operations})) == 4
    assert payloads(akin, points) == {1: {}, 3: {}}
    assert akin.post(f"{points}/batch", {"operations": []}) == []
