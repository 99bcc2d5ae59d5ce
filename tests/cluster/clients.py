"""Concurrent clients, and the plain model that their history is checked against.

Each writer owns some points of one collection, so its writes are one sequence of states. Anyone may
read them, and a read must be one of those states, whole: not older than a write or a read that had
ended when it began. Vectors are small integers, so that scores are exact and ties are common.
"""

import itertools
import json
import random
import time
from dataclasses import dataclass, field

import requests

C = "/collections/shared"
IDS, SIZE = 12, 4
NDJSON = {"Content-Type": "application/x-ndjson"}


class InDoubt(Exception):
    """The request may have taken effect."""


class Refused(Exception):
    """It has not."""


def attempt(node, method, path, body=None, **options):
    try:
        reply = node.send(method, path, body, **options)
    except requests.RequestException as error:
        raise InDoubt from error
    if reply.status_code == 503:
        raise InDoubt if "Akin-Outcome" in reply.headers else Refused(reply.text)
    assert reply.status_code == 200, f"{method} {path}: {reply.status_code} {reply.text}"
    return reply.json()["result"]


@dataclass
class State:
    # From id to (vector, stamp, version), in the order that the vectors were written.
    points: dict
    began: float
    ended: float = 0


@dataclass
class Read:
    query: list
    hits: list
    began: float
    ended: float


def expected_hits(state, query):
    scored = [
        (sum(a * b for a, b in zip(vector, query, strict=True)), point, vector, stamp, version)
        for point, (vector, stamp, version) in state.points.items()
    ]
    return sorted(scored, key=lambda hit: -hit[0])


def is_answer(state, read):
    """A write whose reply was lost, or an import, has no known version."""
    expected = expected_hits(state, read.query)
    return len(expected) == len(read.hits) and all(
        mine[:4] == got[:4] and mine[4] in (None, got[4])
        for mine, got in zip(expected, read.hits, strict=True)
    )


def check_reads(states, reads):
    """Each read takes the oldest state it may have seen, which leaves the most to later ones."""
    seen = []
    for read in sorted(reads, key=lambda read: read.began):
        acknowledged = [i for i, state in enumerate(states) if state.ended < read.began]
        oldest = max(acknowledged[-1:] + [i for ended, i in seen[-200:] if ended < read.began])
        possible = [i for i in range(oldest, len(states)) if states[i].began < read.ended]
        fitting = [i for i in possible if is_answer(states[i], read)]
        assert fitting, (
            f"{read} is none of {[expected_hits(states[i], read.query) for i in possible]}"
        )
        seen.append((read.ended, fitting[0]))


@dataclass
class Client:
    """`pick` gives a node to ask."""

    pick: object
    number: int
    seed: int
    acknowledged: int = 0
    doubted: int = 0

    def __post_init__(self):
        self.random = random.Random(f"{self.seed}/{self.number}")

    def ask(self, *request, **options):
        return attempt(self.pick(self.random), *request, **options)

    def insist(self, *request, **options):
        while True:
            try:
                return self.ask(*request, **options)
            except (InDoubt, Refused):
                time.sleep(0.05)


@dataclass
class PointClient(Client):
    everyone: list = field(default_factory=list)
    states: list = field(default_factory=lambda: [State({}, 0)])
    reads: list = field(default_factory=list)

    def owned(self):
        return {"must": [{"key": "owner", "match": {"value": self.number}}]}

    def new_points(self, points, stamp, count):
        chosen = self.random.sample(range(self.number * IDS, (self.number + 1) * IDS), count)
        for point in chosen:
            points.pop(point, None)
            points[point] = ([self.random.randrange(3) for _ in range(SIZE)], stamp, "new")
        payload = {"owner": self.number, "stamp": stamp}
        return [{"id": point, "vector": points[point][0], "payload": payload} for point in chosen]

    def upsert(self, points, stamp):
        return {"upsert": {"points": self.new_points(points, stamp, self.random.randint(1, 6))}}

    def delete_old(self, points, stamp):
        for point in [point for point, held in points.items() if held[1] < stamp - 5]:
            del points[point]
        older = {"key": "stamp", "range": {"lt": stamp - 5}}
        return {"delete": {"filter": {"must": [*self.owned()["must"], older]}}}

    def stamp_all(self, points, stamp):
        points.update({point: (held[0], stamp, "new") for point, held in points.items()})
        return {"set_payload": {"filter": self.owned(), "payload": {"stamp": stamp}}}

    def edit(self, points, stamp):
        kinds = [self.upsert, self.upsert, self.delete_old, self.stamp_all]
        chosen = self.random.choices(kinds, k=self.random.randint(1, 3))
        body = {"operations": [operation(points, stamp) for operation in chosen]}
        return self.ask("POST", f"{C}/points/batch", body)[0]["operation_id"]

    def import_file(self, points, stamp):
        """The padding makes it an import of several slices, and leaves waste to compact."""
        lines = self.new_points(points, stamp, IDS)
        for line in lines:
            line["payload"] = {**line["payload"], "padding": "x" * 600_000}
        body = "\n".join(map(json.dumps, lines)).encode()
        self.ask("POST", f"{C}/points/import", body, headers=NDJSON)
        self.insist(
            "POST", f"{C}/points/payload/delete", {"filter": self.owned(), "keys": ["padding"]}
        )

    def read(self, owner, ask):
        query = [self.random.randrange(3) for _ in range(SIZE)]
        body = {"query": query, "filter": owner.owned(), "limit": IDS, "params": {"exact": True}}
        began = time.monotonic()
        found = ask(
            "POST", f"{C}/points/query", body | {"with_vector": True, "with_payload": ["stamp"]}
        )
        hits = [
            (hit["score"], hit["id"], hit["vector"], hit["payload"]["stamp"], hit["version"])
            for hit in found["points"]
        ]
        owner.reads.append(read := Read(query, hits, began, time.monotonic()))
        return read

    def has_happened(self, state):
        """Once a later write has counted, one that was in doubt never can."""
        self.doubted += 1
        self.insist("PUT", f"{C}/points", {"points": [{"id": 10**6, "vector": {}}]})
        return is_answer(state, self.read(self, self.insist))

    def write(self):
        points = dict(self.states[-1].points)
        began = time.monotonic()
        is_doubted = False
        try:
            change = self.import_file if self.random.random() < 0.005 else self.edit
            version = change(points, len(self.states))
        except Refused:
            return
        except InDoubt:
            version, is_doubted = None, True
        known = {
            i: (*held[:2], version) if held[2] == "new" else held for i, held in points.items()
        }
        state = State(known, began)
        if not is_doubted or self.has_happened(state):
            state.ended = time.monotonic()
            self.states.append(state)
            self.acknowledged += not is_doubted

    def step(self):
        self.write()
        try:
            self.read(self.random.choice(self.everyone), self.ask)
        except (InDoubt, Refused):
            time.sleep(0.05)

    def check(self, nodes):
        for node in nodes:
            self.read(self, lambda *request, node=node: attempt(node, *request))
        check_reads(self.states, self.reads)


class CatalogClient(Client):
    """Fills a new collection, turns an alias to it, and drops the one before."""

    count = 0

    def settle(self, *request):
        """Doing it again would fail, so a later change of the catalog is what settles a doubt."""
        try:
            self.ask(*request)
            self.acknowledged += 1
        except Refused:
            time.sleep(0.05)
        except InDoubt:
            self.doubted += 1
            fence = {"create_alias": {"alias_name": "fence", "collection_name": "shared"}}
            self.insist("POST", "/collections/aliases", {"actions": [fence]})

    def step(self):
        self.count += 1
        name = f"made-{self.count}"
        while not self.insist("GET", f"/collections/{name}/exists")["exists"]:
            self.settle("PUT", f"/collections/{name}", {"vectors": {"size": 1, "distance": "Dot"}})
        points = [{"id": i, "vector": [self.count + i]} for i in range(5)]
        self.insist("PUT", f"/collections/{name}/points", {"points": points})
        self.insist(
            "PUT", f"/collections/{name}/vectors/more", {"dense": {"size": 2, "distance": "Dot"}}
        )
        turn = {"create_alias": {"alias_name": "latest", "collection_name": name}}
        self.insist("POST", "/collections/aliases", {"actions": [turn]})
        self.insist("DELETE", f"/collections/made-{self.count - 1}")
        self.expect(self.insist)
        time.sleep(0.2)

    def expect(self, ask):
        found = ask("POST", "/collections/latest/points/query", {"query": [1]})["points"]
        assert [hit["score"] for hit in found] == [self.count + i for i in reversed(range(5))]
        listed = ask("GET", "/collections")["collections"]
        assert listed == [{"name": f"made-{self.count}"}, {"name": "shared"}]

    def check(self, nodes):
        for node in nodes:
            self.expect(lambda *request, node=node: attempt(node, *request))


class DecoderClient(Client):
    """Appends one sample at a time. Applying one twice, or losing one, would change their count."""

    samples = 1
    PATH = "/decoders/rat"

    @staticmethod
    def recording():
        return {"position": [1.0], "electrodes": [{"positions": [1.0], "marks": [[1.0]]}]}

    @classmethod
    def create(cls, node):
        first = cls.recording() | {"position_bin_centers": [0.0, 1.0], "position_std": 1}
        first["electrodes"][0] |= {"mark_std": 1, "mean_rate": 1}
        node.put(cls.PATH, first)

    def step(self):
        doubts = 0
        while True:
            try:
                self.ask("POST", f"{self.PATH}/append", self.recording())
                break
            except (InDoubt, Refused) as error:
                doubts += isinstance(error, InDoubt)
                time.sleep(0.05)
        found = self.insist("GET", self.PATH)["n_position_samples"]
        assert self.samples + 1 <= found <= self.samples + 1 + doubts
        self.samples = found
        self.acknowledged += 1
        self.doubted += doubts
        time.sleep(0.2)

    def check(self, nodes):
        assert {attempt(node, "GET", self.PATH)["n_position_samples"] for node in nodes} == {
            self.samples
        }


def make_clients(node, pick, seed, writers=3):
    node.put(C, {"vectors": {"size": SIZE, "distance": "Dot"}})
    DecoderClient.create(node)
    numbers = itertools.count()
    owners = []
    owners += [PointClient(pick, next(numbers), seed, everyone=owners) for _ in range(writers)]
    return [
        *owners,
        CatalogClient(pick, next(numbers), seed),
        DecoderClient(pick, next(numbers), seed),
    ]
