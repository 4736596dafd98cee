"""Validates JSON against a schema, and words the errors for a manifest's author."""

import json
from collections.abc import Iterator
from typing import Any, NamedTuple

from jsonschema import Draft202012Validator, ValidationError

from ..problems import Place, Problem
from ..runtime.language.wording import listed, suggestion
from .schema import Schema

_TYPE_WORDS = {"array": "a list", "object": "an object", "integer": "an integer"}
_BOUNDS = {"minItems": "at least", "maxItems": "at most"}
_BOUNDS |= {"minProperties": "at least", "maxProperties": "at most"}


class Violation(NamedTuple):
    path: tuple[str | int, ...]
    problem: Problem
    is_extra_key: bool


def violations(document: Any, schema: Schema, place: Place) -> list[Violation]:
    found = []
    for error in Draft202012Validator(schema).iter_errors(document):
        at, value = place, document
        for step in error.absolute_path:
            value = value[step]
            at = at.key(step) if isinstance(step, str) else at.item(step, value)
        is_extra_key = error.validator == "additionalProperties"
        found += [
            Violation(tuple(error.absolute_path), p, is_extra_key) for p in _problems(error, at)
        ]
    return found


def _problems(error: ValidationError, place: Place) -> Iterator[Problem]:
    value: Any = error.instance
    rule: Any = error.validator_value
    schema: Any = error.schema
    got = json.dumps(value, ensure_ascii=False)
    got = f"got {got if len(got) <= 60 else got[:57] + '...'}"
    match error.validator:
        case "additionalProperties":
            for key in value:
                if key not in schema["properties"]:
                    hint = suggestion(key, schema["properties"])
                    yield Problem(place.key(key), f"unknown key {key!r}{hint}")
        case "required":
            yield from (Problem(place, f"the key {k!r} is missing") for k in rule if k not in value)
        case "type":
            names = [rule] if isinstance(rule, str) else rule
            expected = listed(_TYPE_WORDS.get(name, f"a {name}") for name in names)
            yield Problem(place, f"expected {expected}, {got}")
        case "enum":
            hint = suggestion(value, map(str, rule)) if isinstance(value, str) else ""
            yield Problem(place, f"expected {listed(map(json.dumps, rule))}, {got}{hint}")
        case "pattern":
            yield Problem(place, f"must be {schema['title']}, {got}")
        case str(keyword) if keyword in _BOUNDS:
            entries = "entry" if rule == 1 else "entries"
            yield Problem(place, f"must have {_BOUNDS[keyword]} {rule} {entries}")
        case _:
            yield Problem(place, error.message)
