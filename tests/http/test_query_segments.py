"""Query trees over several segments, with gaps, dead rows, edited payloads and a tail."""

import collections

import numpy as np
import pytest

from tests.support.segments import Segmented


def payload(n):
    return {"rank": n * 37 % 101, "tag": f"t{n % 29}", "text": f"w{n % 7} " * (1 + n % 3) + "x"}


@pytest.fixture(scope="module")
def c(akin):
    c = Segmented(akin, "spread", 3, "Dot")
    akin.put(
        f"{c.path}/index", {"field_name": "text", "field_schema": {"type": "text", "scoring": True}}
    )
    random = np.random.default_rng(1)
    for first, count in [(0, 700), (650, 300), (900, 90)]:
        c.write(np.arange(first, first + count)[::-1], np.float32(random.normal(size=(count, 3))))
        c.delete(c.ids[3::17])
        edits = [
            {"set_payload": {"points": [n], "payload": payload(n)}}
            for n in c.ids.tolist()
            if n >= first or n % 10 == 0
        ]
        akin.post(f"{c.path}/points/batch", {"operations": edits})
        if count > 100:
            c.seal()
    assert c.segments == 2
    return c


def ids(c, **body):
    return [hit["id"] for hit in c.akin.post(f"{c.path}/points/query", body)["points"]]


@pytest.mark.parametrize("below", [40, 800, 1000])
def test_examples_in_many_tiles(c, below):
    """So many examples make a tile shorter than the collection."""
    examples = np.float32(np.random.default_rng(2).normal(size=(4000, 3)))
    query = {"recommend": {"positive": examples, "strategy": "sum_scores"}}
    wanted = {"must": {"key": "n", "range": {"lt": below}}}
    ranking = c.ids[np.argsort(-(np.float64(c.rows) @ np.float64(examples).sum(axis=0)))]
    assert ids(c, query=query, filter=wanted, limit=30) == ranking[ranking < below][:30].tolist()


def test_payload_order_facets_and_samples(c):
    live = c.ids.tolist()
    rising = sorted(live, key=lambda n: (payload(n)["rank"], n))
    assert ids(c, query={"order_by": "rank"}, limit=25) == rising[:25]
    falling = {"order_by": {"key": "rank", "direction": "desc"}}
    assert ids(c, query=falling, limit=25) == rising[::-1][:25]
    hits = c.akin.post(f"{c.path}/facet", {"key": "tag", "limit": 99})["hits"]
    counts = collections.Counter(payload(n)["tag"] for n in live)
    assert {hit["value"]: hit["count"] for hit in hits} == counts
    assert sorted(ids(c, query={"sample": "random"}, limit=9999)) == sorted(live)
    assert set(ids(c, query={"text": "w3"}, using="text", limit=9999)) == {
        n for n in live if n % 7 == 3
    }


def test_groups_rescoring_and_formulas(c):
    first, second = (c.ids[np.argsort(-c.rows[:, axis])].tolist() for axis in (0, 1))
    prefetch = {"query": [1, 0, 0], "limit": 50}
    assert ids(c, prefetch=prefetch, query=[0, 1, 0]) == [n for n in second if n in first[:50]][:10]
    tagged = {"formula": {"mult": [{"key": "rank", "range": {"gt": 50}}, "n"]}}
    expected = sorted((n for n in first[:50] if payload(n)["rank"] > 50), reverse=True)
    assert ids(c, prefetch=prefetch, query=tagged) == expected[:10]

    members = collections.defaultdict(list)
    for n in first:
        members[payload(n)["tag"]].append(n)
    body = {"query": [1, 0, 0], "group_by": "tag", "limit": 4, "group_size": 6}
    groups = c.akin.post(f"{c.path}/points/query/groups", body)["groups"]
    assert [(group["id"], [hit["id"] for hit in group["hits"]]) for group in groups] == [
        (tag, own[:6]) for tag, own in members.items()
    ][:4]
