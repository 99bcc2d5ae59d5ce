"""Qdrant's own engine (qdrant-edge-py), asked in the JSON of the REST API."""

from pathlib import Path
from typing import Any

import qdrant_edge as edge

from tests.support.filters import Json, as_list

MATCHES = {
    "value": edge.MatchValue,
    "any": edge.MatchAny,
    "except": edge.MatchExcept,
    "prefix": edge.MatchPrefix,
    "substring": edge.MatchSubstring,
    "text": edge.MatchText,
    "text_any": edge.MatchTextAny,
    "phrase": edge.MatchPhrase,
}


def member(enumeration: Any, name: str) -> Any:
    return getattr(enumeration, name.capitalize())


def index_params(schema: Json) -> Any:
    if isinstance(schema, str):
        return member(edge.PayloadSchemaType, schema)
    options = {name: value for name, value in schema.items() if name != "type"}
    if "tokenizer" in options:
        options["tokenizer"] = member(edge.TokenizerType, options["tokenizer"])
    if "stemmer" in options:
        language = member(edge.SnowballLanguage, options["stemmer"]["language"])
        options["stemmer"] = edge.SnowballParams(language)
    if isinstance(options.get("stopwords"), str):
        options["stopwords"] = member(edge.Language, options["stopwords"])
    elif "stopwords" in options:
        options["stopwords"] = edge.StopwordsSet(custom=set(options["stopwords"]["custom"]))
    return getattr(edge, f"{schema['type'].capitalize()}IndexParams")(**options)


def field_test(name: str, test: Json) -> Any:
    if name == "match":
        ((kind, operand),) = test.items()
        return MATCHES[kind](operand)
    if name == "range":
        is_datetime = any(isinstance(bound, str) for bound in test.values())
        return (edge.RangeDateTime if is_datetime else edge.RangeFloat)(**test)
    return edge.ValuesCount(**test) if name == "values_count" else test


def condition(node: Json) -> Any:
    if "key" in node:
        tests = {name: field_test(name, test) for name, test in node.items() if name != "key"}
        return edge.FieldCondition(node["key"], **tests)
    if "nested" in node:
        return edge.NestedCondition(node["nested"]["key"], condition(node["nested"]["filter"]))
    clauses = {name: [condition(each) for each in as_list(body)] for name, body in node.items()}
    return edge.Filter(**clauses)  # type: ignore[arg-type]


class Engine:
    """Points whose ids are the positions of their payloads."""

    def __init__(self, folder: Path, payloads: list[Json], schemas: dict[str, Json]) -> None:
        config = edge.EdgeConfig(edge.EdgeVectorParams(1, edge.Distance.Dot))
        folder.mkdir()
        self.shard = edge.EdgeShard.create(str(folder), config)
        self.count = len(payloads)
        points = [edge.Point(id, [1.0], payload) for id, payload in enumerate(payloads)]
        self.shard.update(edge.UpdateOperation.upsert_points(points))
        for key, schema in schemas.items():
            self.shard.update(edge.UpdateOperation.create_field_index(key, index_params(schema)))

    def passing(self, wanted: Json) -> list[Any]:
        request = edge.ScrollRequest(limit=self.count, filter=condition(wanted), with_payload=False)
        return [record.id for record in self.shard.scroll(request)[0]]
