"""The JSON Schemas of test.json and bench.json. Published files have other keys, which may stay."""

from typing import Any

from ..runtime.language.dtypes import DTYPES

Schema = dict[str, Any]

TARGETS = ("row", "odd_row", "two_reads", "any", "compute")


def _object(*required: str, **properties: Schema) -> Schema:
    return {"type": "object", "required": list(required), "properties": properties}


def _map(values: Schema) -> Schema:
    return {"type": "object", "additionalProperties": values}


def _list(items: Schema, least: int = 0) -> Schema:
    return {"type": "array", "items": items, "minItems": least}


_TEXT: Schema = {"type": "string"}
_NUMBER: Schema = {"type": "number"}
_COUNT: Schema = {"type": "integer", "minimum": 0}
_DTYPE: Schema = {"enum": list(DTYPES)}
_SIZE: Schema = {"type": ["integer", "string"]}
_TOLERANCES = {"tolerance": _NUMBER, "relTolerance": _NUMBER}
_SETTINGS = {"name": _TEXT, "attrs": _object(), "args": _object(), "tunables": _object()}

_TEST_TENSOR = {"dtype": _DTYPE, "shape": _list(_COUNT), "data": _object("kind", kind=_TEXT)}
TESTS = _object(
    "cases",
    fixtureArrays=_map(_list({})),
    cases=_list(
        _object(
            "name",
            "inputs",
            inputs=_map(_object("dtype", "shape", "data", **_TEST_TENSOR)),
            outputs=_map(_object("dtype", "shape", **_TEST_TENSOR, **_TOLERANCES)),
            variant=_TEXT,
            skipGpu=_object(reason=_TEXT),
            requires=_object(features=_list(_TEXT)),
            **_SETTINGS,
            **_TOLERANCES,
        )
    ),
)

_BENCH_TENSOR = _object(
    "dtype", "shape", dtype={"enum": [*DTYPES, "T"]}, shape=_list(_SIZE), dist=_TEXT
)
BENCHMARKS = _object(
    "cases",
    tunableSpace=_map(_list({"type": ["number", "string", "boolean"]}, least=1)),
    cases=_list(
        _object(
            "name",
            "inputs",
            inputs=_map(_BENCH_TENSOR),
            outputs=_map(_BENCH_TENSOR),
            dtypes=_list(_DTYPE, least=1),
            vars=_object(),
            draw=_map(_list({"type": "integer", "minimum": 1}, least=3) | {"maxItems": 3}),
            target={"enum": list(TARGETS)},
            bench=_object(metrics=_list(_object("type"))),
            **_SETTINGS,
        )
    ),
)
