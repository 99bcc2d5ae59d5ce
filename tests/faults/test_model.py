"""Random writes, queries, training and restarts from several threads, against a plain model.

Each thread owns some ids of one shared collection, and so knows exactly what they hold. Vectors
are small integers: scores are exact and ties are common. AKIN_MODEL_ROUNDS makes a longer run, and
AKIN_MODEL_SEED another one.
"""

import itertools
import json
import os
import random
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

pytestmark = pytest.mark.concurrent

ROUNDS = int(os.environ.get("AKIN_MODEL_ROUNDS", "3"))
SEED = int(os.environ.get("AKIN_MODEL_SEED", "1"))
THREADS, STEPS, IDS, SIZE = 4, 50, 40, 4
C = "/collections/model"
SCORES = {
    "dense": lambda a, b: sum(x * y for x, y in zip(a, b, strict=True)),
    "leaves": lambda a, b: sum(x == y for x, y in zip(a, b, strict=True)),
}


class Client:
    def __init__(self, akin, owner):
        self.akin, self.owner = akin, owner
        self.random = random.Random(f"{SEED}/{owner}")
        self.ids = range(owner * IDS, (owner + 1) * IDS)
        self.payloads = {}
        # For each vector, a dict in the order of writing.
        self.vectors = {name: {} for name in SCORES}

    def new_vector(self):
        return [self.random.randrange(3) for _ in range(SIZE)]

    def new_point(self):
        names = self.random.choice([["dense"], ["leaves"], [*SCORES], [*SCORES]])
        payload = {"owner": self.owner, "group": self.random.randrange(3)}
        # The padding makes enough waste for compaction to run often.
        payload["padding"] = "x" * self.random.choice([0, 30_000])
        vector = {name: self.new_vector() for name in names}
        return {"id": self.random.choice(self.ids), "vector": vector, "payload": payload}

    def some_ids(self):
        return self.random.sample(sorted(self.payloads), min(3, len(self.payloads)))

    def some_filter(self):
        groups = self.random.sample(range(3), self.random.randint(1, 2))
        must = [
            {"key": "owner", "match": {"value": self.owner}},
            {"key": "group", "match": {"any": groups}},
        ]
        return {"must": must}, {i for i, p in self.payloads.items() if p.get("group") in groups}

    def forget(self, ids):
        for table, point in itertools.product([self.payloads, *self.vectors.values()], ids):
            table.pop(point, None)

    def remember_vector(self, point, name, vector):
        self.vectors[name].pop(point, None)
        self.vectors[name][point] = vector

    def remember(self, points):
        for point in points:
            self.forget([point["id"]])
            self.payloads[point["id"]] = point["payload"]
            for name, vector in point["vector"].items():
                self.remember_vector(point["id"], name, vector)

    def upsert(self):
        points = [self.new_point() for _ in range(self.random.randint(1, 8))]
        self.akin.put(f"{C}/points", {"points": points})
        self.remember(points)

    def import_points(self):
        points = [self.new_point() for _ in range(self.random.randint(1, 12))]
        self.send_lines("replace", points)
        self.remember(points)

    def merge_points(self):
        points = [self.new_point() | {"id": point} for point in self.some_ids() * 2]
        if points:
            self.send_lines("merge", points)
        for point in points:
            self.payloads[point["id"]] = self.payloads[point["id"]] | point["payload"]
            for name, vector in point["vector"].items():
                self.remember_vector(point["id"], name, vector)

    def send_lines(self, mode, points):
        """Some imports are too large for the log, by a line that the next one overwrites."""
        if self.random.random() < 0.2:
            points = [points[0] | {"payload": {"padding": "x" * (4 << 20)}}, *points]
        lines = "\n".join(map(json.dumps, points)).encode()
        headers = {"Content-Type": "application/x-ndjson"}
        self.akin.post(f"{C}/points/import?mode={mode}", lines, headers=headers)

    def merge_vectors(self):
        for point in self.some_ids()[:1]:
            name, vector = self.random.choice([*SCORES]), self.new_vector()
            options = {"mode": "merge", "using": name, "first_id": point}
            self.akin.post(f"{C}/points/import", np.array([vector]), params=options)
            self.remember_vector(point, name, vector)

    def update_vectors(self):
        name = self.random.choice([*SCORES])
        points = [{"id": i, "vector": {name: self.new_vector()}} for i in self.some_ids()]
        if points:
            self.akin.put(f"{C}/points/vectors", {"points": points})
        for point in points:
            self.remember_vector(point["id"], name, point["vector"][name])

    def delete_vectors(self):
        name, ids = self.random.choice([*SCORES]), self.some_ids()
        self.akin.post(f"{C}/points/vectors/delete", {"points": ids, "vector": [name]})
        for point in ids:
            self.vectors[name].pop(point, None)

    def delete(self):
        if self.random.random() < 0.2:
            condition, ids = self.some_filter()
            self.akin.post(f"{C}/points/delete", {"filter": condition})
        else:
            ids = self.random.sample(self.ids, 3)
            self.akin.post(f"{C}/points/delete", {"points": ids})
        self.forget(ids)

    def set_payload(self):
        condition, ids = self.some_filter()
        fields = {"group": self.random.randrange(3), "mark": self.random.randrange(2**64)}
        self.akin.post(f"{C}/points/payload", {"filter": condition, "payload": fields})
        for point in ids:
            self.payloads[point] = self.payloads[point] | fields

    def delete_payload(self):
        ids, key = self.some_ids(), self.random.choice(["group", "padding"])
        self.akin.post(f"{C}/points/payload/delete", {"points": ids, "keys": [key]})
        for point in ids:
            self.payloads[point] = {k: v for k, v in self.payloads[point].items() if k != key}

    def fail_midway(self):
        operations = [
            {"upsert": {"points": [self.new_point() for _ in range(4)]}},
            {"delete": {"filter": self.some_filter()[0]}},
            {"clear_payload": {"points": [10**9]}},
        ]
        self.akin.refused(404, "POST", f"{C}/points/batch", {"operations": operations})

    def query(self):
        condition, ids = self.some_filter()
        name, vector = self.random.choice([*SCORES]), self.new_vector()
        limit = self.random.choice([1, 5, 100])
        asked = {"query": vector, "using": name, "filter": condition, "limit": limit}
        hits = self.akin.post(f"{C}/points/query", asked | {"params": {"exact": True}})["points"]
        scored = [(i, SCORES[name](vector, v)) for i, v in self.vectors[name].items() if i in ids]
        assert [(h["id"], h["score"]) for h in hits] == sorted(scored, key=lambda s: -s[1])[:limit]

        # An index may find other points, but as many, each passing the filter and rightly scored.
        hits = self.akin.post(f"{C}/points/query", asked)["points"]
        found = {(h["id"], h["score"]) for h in hits}
        assert len(hits) == len(found) == min(limit, len(scored))
        assert found <= set(scored)

    def train(self):
        if self.owner == 0 and self.vectors["dense"]:
            asked = {
                "using": "dense",
                "type": self.random.choice(["graph", "ivf_flat", "ivf_pq", "pq"]),
            }
            assert self.akin.put(f"{C}/vector-index?wait=true", asked)["state"] == "ready"

    def scroll(self):
        asked = {"offset": self.ids[0], "limit": IDS, "with_vector": True}
        asked["filter"] = {"must": [{"key": "owner", "match": {"value": self.owner}}]}
        points = self.akin.post(f"{C}/points/scroll", asked)["points"]
        assert [p["id"] for p in points] == sorted(self.payloads)
        for p in points:
            assert p["payload"] == self.payloads[p["id"]]
            assert p["vector"] == {n: v[p["id"]] for n, v in self.vectors.items() if p["id"] in v}

    def run(self):
        steps = [self.upsert] * 4 + [self.query] * 5
        steps += [self.import_points, self.merge_vectors, self.update_vectors, self.delete_vectors]
        steps += [self.delete, self.set_payload, self.delete_payload, self.fail_midway, self.scroll]
        steps += [self.merge_points, self.train]
        for _ in range(STEPS):
            self.random.choice(steps)()


def whole_order(akin):
    """Every point of every thread, with its version, in an order that is mostly ties."""
    asked = {"query": [0] * SIZE, "limit": THREADS * IDS, "params": {"exact": True}}
    return [akin.post(f"{C}/points/query", asked | {"using": name}) for name in SCORES]


def test_the_daemon_agrees_with_the_model(start_akin):
    akin = start_akin("--log-level", "debug")
    distances = {"dense": "Dot", "leaves": "Leaf"}
    akin.put(C, {"vectors": {n: {"size": SIZE, "distance": d} for n, d in distances.items()}})
    clients = [Client(akin, owner) for owner in range(THREADS)]
    compactions = 0
    for number in range(ROUNDS):
        with ThreadPoolExecutor(THREADS) as pool:
            list(pool.map(Client.run, clients))
        before = whole_order(akin)
        compactions += akin.log().count("compacted in")
        (akin.stop if number % 2 else akin.kill)()
        akin.start()
        assert whole_order(akin) == before
        for client in clients:
            client.scroll()
    assert compactions >= ROUNDS
