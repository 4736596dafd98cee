"""The JSON Schemas of test.json and bench.json. Published files have other keys, which may stay.

Each case has its own, so that one of another form spoils no other.
"""

from ..reading.forms import TEXT, Schema, list_of, map_of
from ..runtime.language.dtypes import DTYPES

TARGETS = (
    *("row", "odd_row", "two_reads", "any", "memory", "matrix_vector"),
    *("compute", "conv", "odd_product"),
)


def _object(*required: str, **properties: Schema) -> Schema:
    return {"type": "object", "required": list(required), "properties": properties}


def _ports(tensor: Schema) -> Schema:
    """A variadic port has a list."""
    return map_of({"if": {"type": "array"}, "then": list_of(tensor), "else": tensor})


FILE = _object("cases", cases=list_of({}, 0), fixtureArrays=_object(), tunableSpace=_object())
CANDIDATES = list_of({"type": ["number", "string", "boolean"]})

_DTYPE: Schema = {"enum": list(DTYPES)}
_DATA = _object("kind", kind=TEXT)
_TOLERANCES: dict[str, Schema] = {key: {"type": "number"} for key in ("tolerance", "relTolerance")}
_CASE = {
    "name": TEXT,
    "attrs": _object(),
    "args": _object(),
    "tunables": _object(),
    "requires": _object(features=list_of(TEXT, 0)),
}

_TEST_TENSOR = {
    "dtype": _DTYPE,
    "shape": list_of({"type": "integer", "minimum": 0}, 0),
    "data": _DATA,
}
TEST = _object(
    inputs=_ports(_object("dtype", "shape", **_TEST_TENSOR)),
    outputs=_ports(_object("dtype", "shape", **_TEST_TENSOR, **_TOLERANCES)),
    variant=TEXT,
    **_CASE,
    **_TOLERANCES,
)

_BENCH_TENSOR: dict[str, Schema] = {
    "dtype": {"enum": [*DTYPES, "T"]},
    "shape": list_of({"type": ["integer", "string"]}, 0),
}
BENCHMARK = _object(
    inputs=_ports(_object("dtype", "shape", **_BENCH_TENSOR, dist=TEXT, data=_DATA)),
    outputs=_ports(_object("dtype", "shape", **_BENCH_TENSOR)),
    dtypes=list_of(_DTYPE),
    vars=_object(),
    draw=map_of(list_of({"type": "integer", "minimum": 1}, 3) | {"maxItems": 3}),
    target={"enum": list(TARGETS)},
    bench=_object(metrics=list_of(_object(), 0)),
    **_CASE,
)
