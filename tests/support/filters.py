"""Random payloads and filters, and a plain evaluator to say which payloads pass."""

import math
import operator
import random
import re
from collections.abc import Callable
from datetime import UTC, datetime
from typing import Any

Json = Any

INTEGERS = [
    -(2**63),
    -(2**53) - 1,
    -7,
    -1,
    0,
    1,
    2,
    3,
    5,
    40,
    2**32 - 1,
    2**32,
    2**53,
    2**53 + 1,
    2**63 - 1,
]
HUGE_INTEGERS = [2**63, 2**64 - 1]
FLOATS = [-1e300, -2.5, -0.0, 1.0, 2.5, 3.0, 1e-300, 2.0**53, 1e19, 1e300]
KEYWORDS = ["", "red", "Red", "green", "1", "true", 'quo"te\\', "größe", "🎸", "a\nb"]
WORDS = ["good", "GOOD", "goodness", "cheap", "Größe", "Привет", "привет", "b2", "x"]
MOMENTS = [
    "1969-12-31T23:59:59.5Z",
    "2024-02-29",
    "2024-02-29T00:00:00Z",
    "2024-02-29 01:30",
    "2024-02-29T03:00:00+01:30",
    "2024-02-28T19:00:00.000001-0500",
    "2031-12-01T10:00:00",
]
NOT_MOMENTS = ["2023-02-29", "2024-02-29T25:00:00Z", "yesterday"]
COMPARISONS = {"gt": operator.gt, "gte": operator.ge, "lt": operator.lt, "lte": operator.le}
SHORT_VALUES = [0, 1, 2, 3, 5, 40, 2**32 - 1, True, False, None, *KEYWORDS]
VALUE_KEYS = [
    "short",
    "shorts",
    "plain",
    "mixed",
    "mixed[]",
    "mixed[1]",
    "née.inner",
    '"dotted.key"',
    "absent",
]
ITEM_KEYS = ["items[].v", "items[0].v", "items.v", "items[].parts[].v"]


class Generator:
    def __init__(self, seed: int, integers: list[int]) -> None:
        self.random = random.Random(seed)
        self.pick: Callable[[Any], Json] = self.random.choice
        self.integers = integers

    def some(self, make: Any, most: int = 3) -> list[Json]:
        return [make() for _ in range(self.random.randint(0, most))]

    def one_or_some(self, make: Any) -> Json:
        return make() if self.random.random() < 0.5 else self.some(make)

    def scalar(self) -> Json:
        return self.pick(self.pick([self.integers, FLOATS, KEYWORDS, [True, False, None]]))

    def value(self) -> Json:
        return self.one_or_some(lambda: self.pick([self.scalar()] * 8 + [[1], {"v": 1}]))

    def sentence(self) -> str:
        return self.pick([" ", ", ", "_", "—"]).join(self.some(lambda: self.pick(WORDS)))

    def place(self) -> Json:
        return {"lat": self.random.randrange(-80, 81, 10), "lon": self.random.uniform(-180, 180)}

    def item(self, depth: int = 0) -> Json:
        fields = {"v": self.value(), "w": self.pick([1, 2])}
        if depth == 0:
            fields["parts"] = self.one_or_some(lambda: self.item(1))
        return self.pick([fields] * 6 + [{}, 3])

    def payload(self) -> Json:
        fields = {
            "short": self.pick(SHORT_VALUES),
            "shorts": self.some(lambda: self.pick(SHORT_VALUES)),
            "plain": self.scalar(),
            "mixed": self.value(),
            "née": {"inner": self.value()},
            "dotted.key": self.scalar(),
            "text": self.one_or_some(self.sentence),
            "when": self.one_or_some(lambda: self.pick(MOMENTS + NOT_MOMENTS)),
            "where": self.one_or_some(self.place),
            "items": self.one_or_some(self.item),
        }
        return {key: value for key, value in fields.items() if self.random.random() < 0.85}

    def bounds(self, values: list[Json]) -> Json:
        names = self.random.sample(sorted(COMPARISONS), self.pick([1, 1, 2, 3]))
        return {name: self.pick(values) for name in names}

    def ring(self) -> Json:
        corners = [self.place() for _ in range(self.random.randint(3, 6))]
        return {"points": [*corners, corners[0]]}

    def match(self) -> Json:
        values = self.pick([self.integers, self.integers[2:10], KEYWORDS])
        listed = self.some(lambda: self.pick(values), 6)
        single = self.pick([*values, True, False])
        return self.pick([{"value": single}, {"any": listed}, {"except": listed}])

    def area(self) -> Json:
        north, south = sorted([self.place(), self.place()], key=lambda place: -place["lat"])
        radius = self.random.uniform(0, 9e6)
        holes = self.some(self.ring, 1)
        return self.pick(
            [
                {"geo_bounding_box": {"top_left": north, "bottom_right": south}},
                {"geo_radius": {"center": north, "radius": radius}},
                {"geo_polygon": {"exterior": self.ring(), "interiors": holes}},
            ]
        )

    def condition(self, depth: int, nested: bool) -> Json:
        key = self.pick(["v", "w", "parts[].v"] if nested else VALUE_KEYS + ITEM_KEYS)
        choices = [
            lambda: {"key": key, "match": self.match()},
            lambda: {"key": key, "match": self.match()},
            lambda: {"key": key, "range": self.bounds(self.integers + FLOATS)},
            lambda: {"key": key, "values_count": self.bounds([0, 1, 2, 3])},
            lambda: {"key": key, self.pick(["is_empty", "is_null"]): self.pick([True, False])},
            lambda: {self.pick(["is_empty", "is_null"]): {"key": key}},
        ]
        if not nested:
            choices += [
                lambda: {
                    "key": "text",
                    "match": {self.pick(["text", "text_any"]): self.sentence()},
                },
                lambda: {"key": "when", "range": self.bounds(MOMENTS)},
                lambda: {"key": "where", **self.area()},
                lambda: {"has_id": self.some(lambda: self.random.randrange(300), 200)},
                lambda: {"has_vector": self.pick(["a", "b"])},
            ]
        if depth < 2:
            array = "parts" if nested else self.pick(["items", "items[]", "items[].parts"])
            choices += [
                lambda: self.filter(depth + 1, nested),
                lambda: {"nested": {"key": array, "filter": self.filter(depth + 1, True)}},
            ]
        return self.pick(choices)()

    def filter(self, depth: int = 0, nested: bool = False) -> Json:
        def condition() -> Json:
            return self.condition(depth, nested)

        clauses = {}
        names = ["must", "must_not", "should", "min_should"]
        for name in self.random.sample(names, self.pick([1, 1, 1, 2])):
            if name == "min_should":
                conditions = self.some(condition, 5)
                clauses[name] = {"conditions": conditions, "min_count": self.pick([1, 2, 3])}
            else:
                clauses[name] = self.one_or_some(condition)
        return clauses


def as_list(value: Json) -> list[Json]:
    return value if isinstance(value, list) else [value]


def values_at(payload: Json, path: str) -> list[Json]:
    found = [payload]
    for quoted, index, name in re.findall(r'"([^"]*)"|(\[\d*\])|([^.\[]+)', path):
        if index:
            part = slice(None) if index == "[]" else slice(int(index[1:-1]), int(index[1:-1]) + 1)
            found = [item for value in found if isinstance(value, list) for item in value[part]]
        else:
            key = quoted or name
            found = [value[key] for value in found if isinstance(value, dict) and key in value]
    return found


def moment(value: Json) -> datetime | None:
    if value not in MOMENTS:
        return None
    parsed = datetime.fromisoformat(value)
    return parsed if parsed.tzinfo else parsed.replace(tzinfo=UTC)


def within(value: Json, bounds: Json) -> bool:
    if any(isinstance(bound, str) for bound in bounds.values()):
        value, bounds = moment(value), {name: moment(bound) for name, bound in bounds.items()}
    if type(value) not in (int, float, datetime):
        return False
    return all(COMPARISONS[name](value, bound) for name, bound in bounds.items())


def matches(value: Json, match: Json) -> bool:
    ((kind, operand),) = match.items()
    if kind in ("text", "text_any"):
        present, wanted = (set(re.findall(r"[^\W_]+", text.lower())) for text in (value, operand))
        return bool(wanted & present) and (kind == "text_any" or wanted <= present)
    listed = any(type(value) is type(item) and value == item for item in as_list(operand))
    return value is not None and listed != (kind == "except")


def metres_between(a: Json, b: Json) -> float:
    def on_sphere(place: Json) -> tuple[float, float, float]:
        lat, lon = math.radians(place["lat"]), math.radians(place["lon"])
        return math.cos(lat) * math.cos(lon), math.cos(lat) * math.sin(lon), math.sin(lat)

    return 2 * math.asin(math.dist(on_sphere(a), on_sphere(b)) / 2) * 6371008.8


def ring_side(place: Json, ring: Json) -> str:
    x, y, crossings = place["lon"], place["lat"], 0
    for a, b in zip(ring["points"], ring["points"][1:], strict=False):
        if a["lat"] == b["lat"] == y and min(a["lon"], b["lon"]) <= x <= max(a["lon"], b["lon"]):
            return "border"
        if (a["lat"] > y) != (b["lat"] > y):
            crossings += x < a["lon"] + (y - a["lat"]) / (b["lat"] - a["lat"]) * (
                b["lon"] - a["lon"]
            )
    return "inside" if crossings % 2 else "outside"


def in_area(place: Json, kind: str, area: Json) -> bool:
    if kind == "geo_radius":
        return bool(metres_between(place, area["center"]) < area["radius"])
    if kind == "geo_polygon":
        outside_holes = all(ring_side(place, hole) == "outside" for hole in area["interiors"])
        return ring_side(place, area["exterior"]) == "inside" and outside_holes
    north_west, south_east = area["top_left"], area["bottom_right"]
    width = (south_east["lon"] - north_west["lon"]) % 360
    eastward = (place["lon"] - north_west["lon"]) % 360
    return bool(south_east["lat"] < place["lat"] < north_west["lat"] and 0 < eastward < width)


def field_passes(found: list[Json], test: str, operand: Json) -> bool:
    flat = [item for value in found for item in as_list(value)]
    counts = [0 if value is None else len(as_list(value)) for value in found] or [0]
    match test:
        case "is_empty":
            return bool((max(counts) == 0) == operand)
        case "is_null":
            return bool((None in flat) == operand)
        case "values_count":
            return any(within(count, operand) for count in counts)
        case "range":
            return any(within(value, operand) for value in flat)
        case "match":
            return any(matches(value, operand) for value in flat)
    return any(in_area(place, test, operand) for place in flat)


def passes(point: Json, condition: Json) -> bool:
    """Whether a point, as {id, vector, payload}, meets a filter or one condition of it."""
    if "key" in condition:
        found = values_at(point["payload"], condition["key"])
        return all(field_passes(found, *test) for test in condition.items() if test[0] != "key")
    return all(clause_holds(point, name, body) for name, body in condition.items())


def clause_holds(point: Json, name: str, body: Json) -> bool:
    match name:
        case "must":
            return all(passes(point, each) for each in as_list(body))
        case "must_not":
            return not any(passes(point, each) for each in as_list(body))
        case "should":
            return body == [] or any(passes(point, each) for each in as_list(body))
        case "min_should":
            return bool(
                sum(passes(point, each) for each in body["conditions"]) >= body["min_count"]
            )
        case "has_id":
            return point["id"] in body
        case "has_vector":
            return body in point["vector"]
        case "nested":
            arrays = values_at(point["payload"], body["key"].removesuffix("[]"))
            items = [item for array in arrays if isinstance(array, list) for item in array]
            objects = [item for item in items if isinstance(item, dict)]
            return any(passes({"payload": item}, body["filter"]) for item in objects)
    return passes(point, {"key": body["key"], name: True})
