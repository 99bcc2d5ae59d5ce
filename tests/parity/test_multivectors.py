"""MaxSim on every back end, against NumPy."""

import numpy as np
import pytest

from tests.support.segments import BALLAST_BYTES, usage
from tests.support.wire import eventually

SIZE = 5


def max_sim(distance, query, row):
    differences = query[:, None].astype(float) - row
    if distance == "Euclid":
        return np.sqrt((differences**2).sum(axis=2).min(axis=1).sum())
    if distance == "Manhattan":
        return np.abs(differences).sum(axis=2).min(axis=1).sum()
    return (query.astype(float) @ row.T).max(axis=1).sum()


@pytest.mark.parametrize("distance", ["Dot", "Euclid", "Manhattan"])
def test_max_sim_over_a_segment_and_the_tail(any_backend, distance):
    akin, path, random = any_backend, f"/collections/multi-{distance}", np.random.default_rng(0)
    rows = [random.normal(size=(n % 6 + 1, SIZE)).astype(np.float32) for n in range(40)]
    max_sim_config = {"multivector_config": {"comparator": "max_sim"}}
    akin.put(path, {"vectors": {"size": SIZE, "distance": distance, **max_sim_config}})

    def write(ids):
        points = [{"id": n, "vector": rows[n], "payload": {"odd": n % 2}} for n in ids]
        akin.put(f"{path}/points", {"points": points})

    write(range(30))
    ballast = {"id": 99, "vector": {}, "payload": {"x": "x" * BALLAST_BYTES}}
    akin.put(f"{path}/points", {"points": [ballast]})
    akin.post(f"{path}/points/delete", {"points": [99]})
    eventually(lambda: usage(akin, path)["segments"] == 1)
    write(range(25, 35))
    write(range(35, 40))

    query = random.normal(size=(3, SIZE)).astype(np.float32)
    odd = {"must": {"key": "odd", "match": {"value": 1}}}
    for wanted, ids in [(None, range(40)), (odd, range(1, 40, 2))]:
        body = {"query": query, "limit": 15, "filter": wanted}
        reply = akin.send("POST", f"{path}/points/query", body)
        assert reply.headers["Akin-Backend"] == akin.backend
        found = reply.json()["result"]["points"]
        expected = {n: max_sim(distance, query, rows[n]) for n in ids}
        best = sorted(expected, key=expected.get, reverse=distance == "Dot")[:15]
        assert [point["id"] for point in found] == best
        assert [point["score"] for point in found] == pytest.approx([expected[n] for n in best])
