"""The reference pages of the library and of the helpers, made from their sources."""

import inspect
import json
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from .analysis import resolved, template_code
from .analysis.constants import value_of
from .analysis.declarations import Signature, type_name
from .analysis.functions import EXTRA_HELPERS, HELPERS, Function
from .compiler import Compiler
from .emit.scaffolding import render
from .reading import library
from .reading.discovery import FAMILY_SUFFIX

NOTICE = "<!-- Written by `wgpu-opgen reference`. To change it, edit the sources. -->"

_PYTHONS_OWN = {
    "abs": ("abs(value: number) -> number", "The value without its sign."),
    "all": ("all(entries: list) -> bool", "Whether every entry holds."),
    "any": ("any(entries: list) -> bool", "Whether some entry holds."),
    "sum": ("sum(entries: list) -> number", "The sum of the entries, and 0 of none."),
}
_KINDS = {"float": "number", "Number": "number", "int": "int", "bool": "bool", "str": "string"}


class Entry(NamedTuple):
    kind: str
    signature: str
    description: str


def pages() -> dict[str, str]:
    compiler = Compiler(library.SHADERS)

    def read(folder: Path, pattern: str) -> list[resolved.Unit | template_code.Library]:
        return [compiler.shared(path) for path in sorted(folder.glob(pattern), key=Path.as_posix)]

    page = render(
        "library.md",
        notice=NOTICE,
        families=read(library.MANIFESTS, f"*{FAMILY_SUFFIX}"),
        strategies=read(library.MANIFESTS, "strategies/*.json"),
        libraries=read(library.SHADERS, "lib/**/*.jinja"),
        needs_of=_needs,
        definitions_of=_definitions,
    )
    helpers = [_helper(*entry) for entry in sorted(HELPERS.items())]
    return {"library.md": page, "helpers.md": render("helpers.md", notice=NOTICE, helpers=helpers)}


def _needs(unit: resolved.Unit) -> Iterator[tuple[str, str, bool, str]]:
    """Its own, and those of its strategies that it leaves to its users."""
    for member in unit.members.values():
        if need := member.need:
            if member.signature:
                parameters = _parameters(member.signature)
                kind = unit.manifest.all_parts[member.key].kind + f"({parameters})" * bool(
                    parameters
                )
            else:
                kind = type_name(member.symbol.type)
            yield member.key, kind, need.is_required, need.description


def _definitions(module: template_code.Library) -> Iterator[Entry]:
    def head(signature: Signature) -> str:
        return f"{signature.symbol.source_name}({_parameters(signature)})"

    for record in module.records:
        yield Entry("record", head(record.signature), record.description)
        owner = record.signature.symbol.source_name
        for symbol, _, about in record.derived:
            yield Entry("member", f"{owner}.{symbol.source_name}: {type_name(symbol.type)}", about)
    for formula in module.formulas:
        result = type_name(formula.signature.result)
        yield Entry("function", f"{head(formula.signature)} -> {result}", formula.description)
    for macro in module.macros:
        yield Entry("macro", head(module.exports[macro.symbol.source_name]), macro.description)


def _parameters(signature: Signature) -> str:
    defaults = {key: f" = {json.dumps(value_of(v))}" for key, v in signature.defaults.items()}
    return ", ".join(
        f"{key}: {type_name(symbol.type)}{defaults.get(key, '')}"
        for key, symbol in signature.parameters.items()
    )


def _helper(name: str, function: Function) -> Entry:
    kind = "extension" if name in EXTRA_HELPERS else "format"
    if name in _PYTHONS_OWN:
        return Entry(kind, *_PYTHONS_OWN[name])
    signature = inspect.signature(function.python)
    parameters = ", ".join(
        f"{'*' * (p.kind is p.VAR_POSITIONAL)}{p.name}: {_kind(p.annotation)}"
        + ("" if p.default is p.empty else f" = {str(p.default).lower()}")
        for p in signature.parameters.values()
        if p.name != "device"
    )
    head = f"{name}({parameters}) -> {_kind(signature.return_annotation)}"
    return Entry(kind, head, inspect.getdoc(function.python) or "")


def _kind(annotation: object) -> str:
    """A Python annotation, in the words of manifests."""
    text = inspect.formatannotation(annotation).replace("~", "").removesuffix(" | None")
    return "list" if re.match(r"[\w.]*(Sequence|tuple)\[", text) else _KINDS.get(text, "any")
