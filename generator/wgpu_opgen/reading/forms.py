"""The parts from which the JSON Schemas of manifests and of case files are built."""

from typing import Any

Schema = dict[str, Any]

TEXT: Schema = {"type": "string"}


def map_of(values: Schema) -> Schema:
    return {"type": "object", "properties": {"$comment": TEXT}, "additionalProperties": values}


def list_of(items: Schema, least: int = 1) -> Schema:
    return {"type": "array", "items": items, "minItems": least}
