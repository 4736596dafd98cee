"""Reads the test.json and bench.json beside a manifest."""

import random
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

from jinja2 import StrictUndefined, TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from ..model import Manifest
from ..problems import Place, SourceError, fatal
from ..runtime.language.dtypes import DTYPES
from ..runtime.language.values import plain
from ..runtime.language.wording import unknown
from ..runtime.planning.definition import Definition
from . import schema
from .case import TOLERANCES, Case, CaseTensor, Tolerance
from .case_file import CaseFile, Json, check, first_fault
from .data import APPROXIMATED, RECIPES, ZEROS

_DISTRIBUTIONS = (*RECIPES, "randint", "q4pair", "empty")
_EXPRESSIONS = ImmutableSandboxedEnvironment(undefined=StrictUndefined)


@dataclass(frozen=True)
class Benchmarks:
    cases: tuple[Case, ...]
    tunable_space: Mapping[str, Sequence[Any]]
    skipped: tuple[tuple[str, str], ...]
    """The name of each case or tunable that cannot be used, and why."""


def read_tests(manifest: Manifest, definition: Definition) -> tuple[Case, ...]:
    """The op's test cases, those to skip among them; none if it has no test.json."""
    file = CaseFile(manifest, definition, "test.json")
    return tuple(file.cases(schema.TEST, lambda entry, place: [_test_case(file, entry, place)]))


def read_benchmarks(manifest: Manifest, definition: Definition, seed: int = 0) -> Benchmarks:
    """The op's benchmark cases, with the sizes that `seed` draws; none if it has no bench.json."""
    file = CaseFile(manifest, definition, "bench.json")
    cases = list(file.cases(schema.BENCHMARK, partial(_bench_cases, file, seed)))
    skipped = [(case.name, case.skip) for case in cases if case.skip]
    space: dict[str, Any] = {}
    for name, candidates in file.document.get("tunableSpace", {}).items():
        try:
            check(candidates, schema.CANDIDATES, file.place)
            space |= file.settings("tunable", {name: list(map(plain, candidates))}, file.place)
        except SourceError as error:
            skipped.append((f"tunableSpace.{name}", first_fault(error, file.place)))
    return Benchmarks(tuple(case for case in cases if not case.skip), space, tuple(skipped))


def _test_case(file: CaseFile, entry: Json, place: Place) -> Case:
    def tensor(description: Json, at: Place, default: Json | None = None) -> CaseTensor:
        stated = {**entry, **description}
        tolerance = TOLERANCES.get(description["dtype"], Tolerance())
        if "tolerance" in stated or "relTolerance" in stated:
            tolerance = Tolerance(stated.get("tolerance", 0), stated.get("relTolerance", 0))
        shape = tuple(map(int, description["shape"]))
        made = CaseTensor(shape, description["dtype"], tolerance=tolerance)
        recipe = description.get("data", default)
        return file.with_data(made, recipe, at) if recipe else made

    case = file.case(entry, place, partial(tensor, default=ZEROS), tensor)
    if any(t.data and t.data["kind"] in APPROXIMATED for t in case.tensors):
        case = replace(case, outputs={k: replace(t, data=None) for k, t in case.outputs.items()})
    return replace(case, variant=entry.get("variant"))


def _bench_cases(file: CaseFile, seed: int, entry: Json, place: Place) -> Iterator[Case]:
    # Seeded by name, so that a filter on ops or cases does not change what is drawn.
    draws = random.Random(f"{seed} {file.manifest.id} {entry['name']}")
    variables = plain(entry.get("vars", {}))
    for name, bounds in entry.get("draw", {}).items():
        low, high, step = map(int, bounds)
        variables[name] = draws.randrange(low, max(low, high) + 1, step)

    def read_output(dtype: str, description: Json, at: Place) -> CaseTensor:
        shape = tuple(int(_number(size, variables, at)) for size in description["shape"])
        if any(size < 0 for size in shape):
            raise fatal(at, f"a size cannot be negative, got {list(shape)}")
        return CaseTensor(shape, dtype if description["dtype"] == "T" else description["dtype"])

    def read_input(dtype: str, description: Json, at: Place) -> CaseTensor:
        tensor = read_output(dtype, description, at)
        recipe = description.get("data") or {
            **_distribution(description, tensor.dtype, variables, at),
            "seed": random.Random(f"{seed} {at.path}").getrandbits(32),
        }
        return file.with_data(tensor, recipe, at)

    for dtype in entry.get("dtypes", ["float32"]):
        case = file.case(entry, place, partial(read_input, dtype), partial(read_output, dtype))
        stated_bytes = None
        for metric in entry.get("bench", {}).get("metrics", ()):
            # Only a case with a speed target is held to its count of bytes.
            if metric.get("type") == "bandwidth" and "target" in entry:
                variables["bytes"] = DTYPES[dtype].bits / 8
                stated_bytes = _number(metric.get("value"), variables, place.key("bench"))
        chosen = dtype if "dtypes" in entry else None
        yield replace(
            case, target=entry.get("target"), stated_bytes=stated_bytes, chosen_dtype=chosen
        )


def _distribution(description: Json, dtype: str, variables: Json, place: Place) -> Json:
    """The recipe for a benchmark input's `dist`."""
    is_float = dtype in TOLERANCES
    kind = description.get("dist", "normal" if is_float else "integers")
    if kind not in _DISTRIBUTIONS:
        raise fatal(place, unknown("dist", kind, _DISTRIBUTIONS))
    recipe = {"kind": kind} | ({} if is_float and kind != "randint" else {"low": 0, "high": 2})
    for key, value in description.items():
        if key in ("low", "high", "min", "max"):
            recipe[{"min": "low", "max": "high"}.get(key, key)] = _number(value, variables, place)
        elif key not in ("shape", "dtype", "dist", "kind"):
            recipe[key] = value
    match recipe:
        case {"kind": "empty"}:
            return ZEROS
        case {"kind": "q4pair"}:
            return {"kind": "integers", "low": 0, "high": 256}
        case {"kind": "randint", "low": low, "high": high} if low == high:
            return {"kind": "constant", "value": low}
        case {"kind": "randint"}:
            # Whether `max` is included is unpublished. Without it, indices are in range either way.
            return recipe | {"kind": "integers"}
    return recipe


def _number(expression: Any, variables: Json, place: Place) -> Any:
    if not isinstance(expression, str):
        return expression
    try:
        evaluate: Callable[..., Any] = _EXPRESSIONS.compile_expression(
            expression, undefined_to_none=False
        )
        return round(float(evaluate({**variables, "args": variables})))
    except (TemplateError, ArithmeticError, TypeError, ValueError) as error:
        raise fatal(place, f"cannot compute {expression!r}: {error}") from None
