"""What test.json and bench.json have in common: cases that go by the manifest's names."""

import re
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from typing import Any

from ..model import Manifest, Port
from ..problems import Place, SourceError, fatal
from ..reading.files import decode_json
from ..reading.forms import Schema
from ..reading.validation import violations
from ..runtime.language.values import plain
from ..runtime.language.wording import unknown
from ..runtime.planning.definition import Definition, Parameter
from ..runtime.planning.variadic import itemized, port_name
from . import schema
from .case import Case, CaseTensor
from .data import RECIPES, values

Json = Mapping[str, Any]
TensorReader = Callable[[Json, Place], CaseTensor]


def dtype_is_open(manifest: Manifest, output: Port, inputs: Iterable[Port]) -> bool:
    """Whether a call with these inputs leaves a choice of the output's dtype."""
    is_settled = output.dtype_code or any(port.dtype == output.dtype for port in inputs)
    return not is_settled and len(manifest.types.get(output.dtype, ())) > 1


class CaseFile:
    """Raises `SourceError` only for a file in which no case can be found."""

    def __init__(self, manifest: Manifest, definition: Definition, name: str) -> None:
        self.manifest = manifest
        self.place = Place(path := manifest.folder / name)
        self.document: Json = {"cases": []}
        if path.is_file():
            # Not a manifest's strict JSON: data may be long, and hold NaN and 64-bit integers.
            self.document = decode_json(path.read_bytes(), path, object_hook=_without_comment)
        check(self.document, schema.FILE, self.place)

        def paired(declared: Sequence[Any], generated: Sequence[Any]) -> dict[str, str]:
            return {a.key: b.name for a, b in zip(declared, generated, strict=True)}

        self._names = {
            "input": paired(manifest.inputs, definition.inputs),
            "output": paired(manifest.outputs, definition.outputs),
            "attribute": paired(manifest.attributes, definition.attributes),
            "argument": paired(manifest.args, definition.args),
            "tunable": {tunable.name: tunable.name for tunable in definition.tunables},
        }
        self._required = {
            "input": {port.name for port in definition.inputs if not port.optional},
            "attribute": {each.name for each in definition.attributes if each.required},
            "argument": {each.name for each in definition.args if each.required},
        }
        self._parameters = {
            "attribute": definition.attributes,
            "argument": definition.args,
            "tunable": definition.tunables,
        }

    def cases(self, form: Schema, read: Callable[[Json, Place], Iterable[Case]]) -> Iterator[Case]:
        """One that cannot be read comes with only its name and the reason to skip it."""
        for index, entry in enumerate(self.document["cases"]):
            given = entry if isinstance(entry, dict) else {}
            name = str(given.get("name", f"cases[{index}]"))
            place = self.place.key(f"cases[{given.get('name', index)}]")
            try:
                check(entry, form, place)
                yield from tuple(read({**entry, "name": name}, place))
            except SourceError as error:
                meant = _reason_to_skip(given)
                fault = first_fault(error, place)
                yield Case(name=name, inputs={}, skip=meant or fault, is_unreadable=not meant)

    def case(
        self, entry: Json, place: Place, read_input: TensorReader, read_output: TensorReader
    ) -> Case:
        inputs = self._tensors(entry, "inputs", read_input, place)
        outputs = self._tensors(entry, "outputs", read_output, place)
        given = [port for port in self.manifest.inputs if port.key in entry.get("inputs", {})]
        for port in self.manifest.outputs:
            for key in (k for k in outputs if port.key in (k, port_name(k)) and k not in inputs):
                output = outputs[key]
                outputs[key] = replace(
                    output,
                    # An input may keep its storage type, but a result is widened.
                    dtype="int64" if output.dtype == port.storage else output.dtype,
                    stated=not port.shape or dtype_is_open(self.manifest, port, given),
                )
        return Case(
            name=entry["name"],
            inputs=self._ports_renamed("input", inputs),
            outputs=self._ports_renamed("output", outputs),
            attributes=self.settings("attribute", entry.get("attrs", {}), place),
            args=self.settings("argument", entry.get("args", {}), place),
            tunables=self.settings("tunable", entry.get("tunables", {}), place),
            features=tuple(entry.get("requires", {}).get("features", ())),
            skip=_reason_to_skip(entry),
        )

    def settings(self, what: str, entries: Json, place: Place) -> dict[str, Any]:
        parameters = {parameter.name: parameter for parameter in self._parameters[what]}
        renamed = self._renamed(what, entries, place)
        return {name: _decoded(value, parameters[name]) for name, value in renamed.items()}

    def with_data(self, tensor: CaseTensor, recipe: Json, place: Place) -> CaseTensor:
        """`tensor` with the recipe, once that is seen to work."""
        if (kind := recipe["kind"]) not in RECIPES:
            raise fatal(place, unknown("kind of data", kind, RECIPES))
        for key in RECIPES[kind]:
            if key not in recipe:
                raise fatal(place, f"data of kind {kind!r} needs the key {key!r}")
        # Seeds, bounds and counts may be written 4.0. A value keeps its form, which may be -0.0.
        recipe = {key: item if key == "value" else plain(item) for key, item in recipe.items()}
        if isinstance(recipe.get("values"), dict):
            arrays = self.document.get("fixtureArrays", {})
            name = str(recipe["values"].get("$ref")).removeprefix("#/fixtureArrays/")
            if name not in arrays:
                raise fatal(place, unknown("fixture array", name, arrays))
            recipe = {**recipe, "values": arrays[name]}
        tensor = replace(tensor, data=recipe)
        try:
            values(tensor if kind == "values" else replace(tensor, shape=(1,)))
        except (TypeError, ValueError, ArithmeticError) as error:
            raise fatal(place, f"cannot make the data: {error}") from None
        return tensor

    def _tensors(
        self, entry: Json, side: str, read: TensorReader, place: Place
    ) -> dict[str, CaseTensor]:
        self._renamed(side.removesuffix("s"), entry.get(side, {}), place)  # Checks the keys.
        variadic = {port.key: port.variadic for port in getattr(self.manifest, side)}
        tensors: dict[str, CaseTensor] = {}
        for key, stated in entry.get(side, {}).items():
            at, is_list = place.key(side).key(key), isinstance(stated, list)
            if variadic[key] != is_list:
                raise fatal(at, "a port has a list of tensors if, and only if, it is variadic")
            if is_list:
                tensors |= itemized(key, (read(t, at.item(i)) for i, t in enumerate(stated)))
            else:
                tensors[key] = read(stated, at)
        return tensors

    def _ports_renamed(self, what: str, tensors: Json) -> dict[str, CaseTensor]:
        renamed = {}
        for key, tensor in tensors.items():
            port = key if key in self._names[what] else key.rpartition("[")[0]
            renamed[self._names[what][port] + key.removeprefix(port)] = tensor
        return renamed

    def _renamed(self, what: str, entries: Json, place: Place) -> dict[str, Any]:
        names = self._names[what]
        for key in entries:
            if key not in names:
                raise fatal(place, unknown(what, key, names))
        for key, name in names.items():
            if name in self._required.get(what, ()) and key not in entries:
                raise fatal(place, f"lacks the {what} {key!r}")
        return {names[key]: value for key, value in entries.items()}


def check(value: object, form: Schema, place: Place) -> None:
    if found := violations(value, form, place):
        raise SourceError(violation.problem for violation in found)


def first_fault(error: SourceError, within: Place) -> str:
    """On one line, with the rest of its path from `within`."""
    problem = error.problems[0]
    path = problem.place.path.removeprefix(within.path).lstrip(".")
    return f"{path}: {problem.message}" if path else problem.message


def _without_comment(entries: dict[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in entries.items() if key != "$comment"}


def _reason_to_skip(entry: Json) -> str | None:
    match entry.get("skipGpu"):
        case None | False:
            return None
        case {"reason": str(reason)} | str(reason) if reason:
            return reason
    return "skipGpu"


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
