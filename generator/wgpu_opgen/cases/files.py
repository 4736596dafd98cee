"""Reads the test.json and bench.json beside a manifest."""

import json
import random
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any

from jinja2 import StrictUndefined, TemplateError
from jinja2.sandbox import ImmutableSandboxedEnvironment

from ..model import Manifest
from ..problems import Place, Problem, SourceError, fatal
from ..reading.validation import violations
from ..runtime.language.wording import unknown
from ..runtime.planning.definition import Definition, Parameter
from . import schema
from .case import TOLERANCES, Case, CaseTensor, Tolerance
from .data import RECIPES, values

Json = Mapping[str, Any]

_EXPRESSIONS = ImmutableSandboxedEnvironment(undefined=StrictUndefined)


@dataclass(frozen=True)
class Benchmarks:
    cases: tuple[Case, ...]
    tunable_space: Mapping[str, Sequence[Any]]


def read_tests(manifest: Manifest, definition: Definition) -> tuple[Case, ...]:
    """The op's test cases; none if it has no test.json."""
    file = _CaseFile(manifest, definition, "test.json", schema.TESTS)
    return file.cases(lambda entry, place: iter([_test_case(file, entry, place)]))


def read_benchmarks(manifest: Manifest, definition: Definition, seed: int = 0) -> Benchmarks:
    """The op's benchmark cases, with the sizes that `seed` draws; none if it has no bench.json."""
    file = _CaseFile(manifest, definition, "bench.json", schema.BENCHMARKS)
    cases = file.cases(lambda entry, place: _bench_cases(file, entry, place, seed))
    space = file.document.get("tunableSpace", {})
    return Benchmarks(cases, file.settings("tunable", space, file.place.key("tunableSpace")))


class _CaseFile:
    """What the two files have in common: cases that go by the manifest's names."""

    def __init__(
        self, manifest: Manifest, definition: Definition, name: str, form: schema.Schema
    ) -> None:
        self.manifest = manifest
        self.place = Place(manifest.place.file.with_name(name))
        self.document: Json = {"cases": []}
        if self.place.file.is_file():
            try:
                self.document = json.loads(self.place.file.read_bytes())
            except ValueError as error:
                raise fatal(self.place, f"not valid JSON: {error}") from None
        if found := violations(self.document, form, self.place):
            raise SourceError(violation.problem for violation in found)

        def paired(declared: Sequence[Any], generated: Sequence[Any]) -> dict[str, str]:
            return {a.key: b.name for a, b in zip(declared, generated, strict=True)}

        self._names = {
            "input": paired(manifest.inputs, definition.inputs),
            "output": paired(manifest.outputs, definition.outputs),
            "attribute": paired(manifest.attributes, definition.attributes),
            "argument": paired(manifest.args, definition.args),
            "tunable": {tunable.name: tunable.name for tunable in definition.tunables},
        }
        self._parameters = {
            "attribute": definition.attributes,
            "argument": definition.args,
            "tunable": definition.tunables,
        }

    def cases(self, read: Callable[[Json, Place], Iterator[Case]]) -> tuple[Case, ...]:
        cases: list[Case] = []
        problems: list[Problem] = []
        for entry in self.document["cases"]:
            try:
                cases += read(entry, self.place.key(f"cases[{entry['name']}]"))
            except SourceError as error:
                problems += error.problems
        if problems:
            raise SourceError(problems)
        return tuple(cases)

    def renamed(self, what: str, entries: Json, place: Place) -> dict[str, Any]:
        names = self._names[what]
        for key in entries:
            if key not in names:
                raise fatal(place, unknown(what, key, names))
        return {names[key]: value for key, value in entries.items()}

    def settings(self, what: str, entries: Json, place: Place) -> dict[str, Any]:
        parameters = {parameter.name: parameter for parameter in self._parameters[what]}
        renamed = self.renamed(what, entries, place)
        return {name: _decoded(value, parameters[name]) for name, value in renamed.items()}

    def case(self, entry: Json, place: Place, tensor: Callable[[Json, Place], CaseTensor]) -> Case:
        inputs, outputs = (
            {key: tensor(t, place.key(side).key(key)) for key, t in entry.get(side, {}).items()}
            for side in ("inputs", "outputs")
        )
        settled = {port.dtype for port in self.manifest.inputs if port.key in inputs}
        for port in self.manifest.outputs:
            open_dtype = (
                port.dtype not in settled and len(self.manifest.types.get(port.dtype, ())) > 1
            )
            if port.key in outputs and port.key not in inputs and (not port.shape or open_dtype):
                outputs[port.key] = replace(outputs[port.key], stated=True)
        return Case(
            name=entry["name"],
            inputs=self.renamed("input", inputs, place),
            outputs=self.renamed("output", outputs, place),
            attributes=self.settings("attribute", entry.get("attrs", {}), place),
            args=self.settings("argument", entry.get("args", {}), place),
            tunables=self.settings("tunable", entry.get("tunables", {}), place),
        )


def _decoded(value: Any, parameter: Parameter) -> Any:
    """NaN, the infinities and large integers are written as strings."""
    if isinstance(value, list):
        return [_decoded(item, parameter) for item in value]
    takes_text = parameter.kind in ("string", "strings") or isinstance(parameter.default, str)
    if takes_text or not isinstance(value, str):
        return value
    if value in ("NaN", "Infinity", "-Infinity"):
        return float(value)
    return int(value) if parameter.kind != "any" and re.fullmatch(r"-?\d{1,20}", value) else value


def _test_case(file: _CaseFile, entry: Json, place: Place) -> Case:
    unknown_kinds = []

    def tensor(description: Json, at: Place) -> CaseTensor:
        stated = {**entry, **description}
        tolerance = TOLERANCES.get(description["dtype"], Tolerance())
        if "tolerance" in stated or "relTolerance" in stated:
            tolerance = Tolerance(stated.get("tolerance", 0), stated.get("relTolerance", 0))
        recipe = description.get("data")
        if recipe and isinstance(recipe.get("values"), dict):
            arrays = file.document.get("fixtureArrays", {})
            name = str(recipe["values"].get("$ref")).removeprefix("#/fixtureArrays/")
            if name not in arrays:
                raise fatal(at, unknown("fixture array", name, arrays))
            recipe = recipe | {"values": arrays[name]}
        made = CaseTensor(tuple(description["shape"]), description["dtype"], recipe, tolerance)
        if recipe and recipe["kind"] not in RECIPES:
            unknown_kinds.append(recipe["kind"])
        elif recipe:
            _check_recipe(made, at)
        return made

    case = file.case(entry, place, tensor)
    if any(t["data"]["kind"] == "fillFloat32" for t in entry["inputs"].values()):
        case = replace(case, outputs={k: replace(t, data=None) for k, t in case.outputs.items()})
    skip = entry["skipGpu"].get("reason", "skipGpu") if "skipGpu" in entry else None
    return replace(
        case,
        variant=entry.get("variant"),
        features=tuple(entry.get("requires", {}).get("features", ())),
        skip=unknown("kind of data", unknown_kinds[0], RECIPES) if unknown_kinds else skip,
    )


def _check_recipe(tensor: CaseTensor, place: Place) -> None:
    assert tensor.data is not None
    for key in RECIPES[tensor.data["kind"]]:
        if key not in tensor.data:
            raise fatal(place, f"data of kind {tensor.data['kind']!r} needs the key {key!r}")
    try:
        values(tensor if tensor.data["kind"] == "values" else replace(tensor, shape=(1,)))
    except (TypeError, ValueError, OverflowError) as error:
        raise fatal(place, f"cannot make the data: {error}") from None


def _bench_cases(file: _CaseFile, entry: Json, place: Place, seed: int) -> Iterator[Case]:
    # Seeded by name, so that a filter on ops or cases does not change what is drawn.
    draws = random.Random(f"{seed} {file.manifest.id} {entry['name']}")
    variables = dict(entry.get("vars", {}))
    for name, (low, high, step) in entry.get("draw", {}).items():
        variables[name] = draws.randrange(low, max(low, high) + 1, step)

    def number(expression: Any, at: Place) -> Any:
        if not isinstance(expression, str):
            return expression
        try:
            evaluate: Callable[..., Any] = _EXPRESSIONS.compile_expression(
                expression, undefined_to_none=False
            )
            return round(float(evaluate({**variables, "args": variables})))
        except (TemplateError, ArithmeticError, TypeError, ValueError) as error:
            raise SourceError([Problem(at, str(error), expression)]) from None

    for dtype in entry.get("dtypes", ["float32"]):

        def tensor(description: Json, at: Place, dtype: str = dtype) -> CaseTensor:
            shape = tuple(number(size, at) for size in description["shape"])
            if any(size < 0 for size in shape):
                raise fatal(at, f"a size cannot be negative, got {list(shape)}")
            dtype = dtype if description["dtype"] == "T" else description["dtype"]
            recipe = {"low": 0, "high": 2} if dtype not in TOLERANCES else {}
            recipe |= {k: number(description[k], at) for k in ("low", "high") if k in description}
            kind = description.get("dist", "normal" if dtype in TOLERANCES else "integers")
            if kind == "empty":
                return CaseTensor(shape, dtype)
            if kind not in RECIPES:
                raise fatal(at, unknown("dist", kind, RECIPES))
            extras = {k: v for k, v in description.items() if k not in ("shape", "dtype", "dist")}
            data_seed = random.Random(f"{seed} {at.path}").getrandbits(32)
            made = CaseTensor(shape, dtype, {**extras, **recipe, "kind": kind, "seed": data_seed})
            _check_recipe(made, at)
            return made

        case = file.case(entry, place, tensor)
        stated_bytes = None
        for metric in entry.get("bench", {}).get("metrics", ()):
            # Only a case with a speed target is held to its count of bytes.
            if metric["type"] == "bandwidth" and "target" in entry:
                variables["bytes"] = 2 if dtype == "float16" else 4
                stated_bytes = number(metric.get("value"), place.key("bench"))
        outputs = {name: replace(t, data=None) for name, t in case.outputs.items()}
        yield replace(case, outputs=outputs, target=entry.get("target"), stated_bytes=stated_bytes)
