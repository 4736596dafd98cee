"""Reads a manifest, a strategy or a family's common part into the model."""

from collections.abc import Iterator, Mapping
from difflib import get_close_matches
from pathlib import Path

from ..model import PART_KINDS, Import, Kernel, Manifest, Part
from ..problems import Place, Problem, fatal
from ..runtime.language.dtypes import DTYPES
from ..runtime.language.wording import listed, unknown
from .bindings import BindingReader
from .document import Document, Entry
from .interface import Ports, outstanding_ports, read_args, read_attributes, read_ports
from .values import ValueReader, entries
from .variants import VariantReader


def read_manifest(
    document: Document,
    problems: list[Problem],
    *,
    role: str,
    name: str,
    folder: Path,
    uses: tuple[Kernel, ...],
    imports: tuple[Import, ...],
) -> Manifest:
    """Adds to `problems` what it can read past, and raises `SourceError` for the rest."""
    complete = not problems
    reader = ValueReader(problems, in_strategy=role != "op")
    root, place = document.root, document.place
    strategies = [strategy.manifest for strategy in uses]
    bases = [s for s in strategies if not any(s in other.lineage[1:] for other in strategies)]
    family = next((base for base in bases if base.role == "family"), None)

    types = _types(reader, document, bases)
    own = (family.inputs, family.outputs) if family else read_ports(reader, document, types, role)
    aliases = entries(root, "portAliases", place)
    inputs, outputs = _with_needed_ports(reader, own, bases, aliases, place, role)
    args = family.args if family else read_args(document)

    needs = entries(root, "needs", place)
    _refuse_misspelt_kinds(needs, imports)
    needed_parts = {name: need for name, need in needs.items() if _needed_kind(need)}
    own_parts = entries(root, "parts", place)
    kinds = {part.name: part.kind for strategy in strategies for part in strategy.parts}
    kinds |= {name: _needed_kind(need) for name, need in needed_parts.items()}
    kinds |= {name: _kind(part) for name, part in own_parts.items()}
    bindings = BindingReader(
        reader,
        handles=document.maps["bindings"],
        ports={port.key: port for port in (*outputs, *inputs)},
        outputs=frozenset(port.key for port in outputs),
        args=frozenset(arg.key for arg in args),
        intermediates={item.id: item for strategy in strategies for item in strategy.intermediates},
        parts=kinds,
    )
    variants, intermediates = VariantReader(reader, bindings).with_intermediates(root, place)
    written = document.variants
    if not (written or family) and role != "strategy" and all(port.view for port in outputs):
        written = [Entry({"id": "view", "passes": []}, place)]
    manifest = Manifest(
        domain=root.get("domain", family.domain if family else "ai.onnx"),
        name=name,
        since_version=int(root["sinceVersion"]) if "sinceVersion" in root else None,
        serves={name: entry.value for name, entry in entries(root, "serves", place).items()},
        top_level=root.get("topLevel", False),
        description=root.get("description", ""),
        uses=uses,
        imports=imports,
        inputs=inputs,
        outputs=outputs,
        aliases={key: alias.value for key, alias in aliases.items()},
        types=types,
        attributes=read_attributes(reader, document, (a for b in bases for a in b.attributes)),
        args=args,
        tunables=reader.tunables(document.maps["tunables"]),
        needs=reader.declarations({k: v for k, v in needs.items() if k not in needed_parts}),
        derives=reader.derives(document.maps["derive"]),
        guards=reader.requirements(root, place) + reader.guards(document.guards),
        intermediates=intermediates,
        parts=(
            *(_needed_part(reader, name, need) for name, need in needed_parts.items()),
            *(variants.part(name, part, kinds[name]) for name, part in own_parts.items()),
        ),
        variants=tuple(variants.variant(entry, i) for i, entry in enumerate(written)),
        unlisted_bindings={
            k: v.place for k, v in bindings.handles.items() if k not in bindings.listed
        },
        role=role,
        folder=folder,
        place=place,
    )
    every_variant = (variant for other in manifest.lineage[::-1] for variant in other.variants)
    reader.unique("variant id", ((variant.id, variant.place) for variant in every_variant))
    if complete:
        if role == "op" and not manifest.selection_order:
            raise fatal(place, "neither the manifest nor what it includes or uses has a variant")
        problems += [*_misplaced_rivals(manifest), *_unknown_served_attributes(manifest)]
    return manifest


def _types(
    reader: ValueReader, document: Document, bases: list[Manifest]
) -> dict[str, tuple[str, ...]]:
    """A manifest's own constraint takes the place of a strategy's."""
    types = {}
    for name, (dtypes, place) in document.maps["typeConstraints"].items():
        types[name] = tuple(dict.fromkeys(dtypes))
        if name in DTYPES or not (name.isascii() and name.isidentifier() and name[0].isalpha()):
            reader.report(place, "a type variable needs a name such as T")
    for base in bases:
        for name, dtypes in base.types.items():
            is_own = name in document.maps["typeConstraints"]
            if types.setdefault(name, dtypes) != dtypes and not is_own:
                message = f"its strategies allow different dtypes for {name}: state them here"
                reader.report(document.place, message)
    return types


def _with_needed_ports(
    reader: ValueReader,
    own: Ports,
    bases: list[Manifest],
    aliases: Mapping[str, Entry],
    place: Place,
    role: str,
) -> Ports:
    """A strategy passes on the need for a port that it does not have."""
    needed = tuple(p for b in bases for p in b.inputs), tuple(p for b in bases for p in b.outputs)
    inputs, outputs = outstanding_ports(reader, own, needed, aliases)
    for port in (*inputs, *outputs) if role != "strategy" else ():
        advice = "declare it, or name another under portAliases"
        reader.report(place, f"{port.place.file} needs the port {port.key}: {advice}")
    return own[0] + inputs, own[1] + outputs


def _kind(part: Entry) -> str:
    stated = [kind for kind in PART_KINDS if kind in part.value]
    if len(stated) != 1:
        raise fatal(part.place, f"a part has exactly one of {listed(PART_KINDS)}")
    return stated[0]


def _stated_type(need: Entry) -> str:
    return str(need.value if isinstance(need.value, str) else need.value["type"])


def _needed_kind(need: Entry) -> str:
    """Empty for the need of a value."""
    return _stated_type(need) if _stated_type(need) in PART_KINDS else ""


def _refuse_misspelt_kinds(needs: Mapping[str, Entry], imports: tuple[Import, ...]) -> None:
    """Such a need would pass for a value's, and each use of the part would be blamed."""
    known = [*PART_KINDS, *(name for entry in imports for name in entry.names)]
    for need in needs.values():
        kind = _stated_type(need)
        # Nearer than a suggestion has to be, to leave a slip in a value's type to the analysis.
        if kind not in known and get_close_matches(kind, PART_KINDS, cutoff=0.75):
            raise fatal(need.place, unknown("type", kind, known))


def _needed_part(reader: ValueReader, name: str, need: Entry) -> Part:
    value = need.value if isinstance(need.value, dict) else {}
    if value.get("optional") and _needed_kind(need) == "shader":
        reader.report(need.place, "a pass cannot do without its shader")
    return Part(
        name=name,
        kind=_needed_kind(need),
        description=value.get("description", ""),
        parameters=reader.declarations(entries(value, "parameters", need.place)),
        place=need.place,
        is_need=True,
        optional=value.get("optional", False),
    )


def _unknown_served_attributes(manifest: Manifest) -> Iterator[Problem]:
    known = [attribute.key for attribute in manifest.attributes]
    for operator, attributes in manifest.serves.items():
        place = manifest.place.key("serves").key(operator)
        for key in attributes:
            if key not in known:
                yield Problem(place, unknown("attribute", key, known))


def _misplaced_rivals(manifest: Manifest) -> Iterator[Problem]:
    order = [variant.id for variant in manifest.selection_order]
    for variant in manifest.variants:
        place = variant.place.key("supersededBy")
        for other in variant.superseded_by:
            if other not in order:
                yield Problem(place, unknown("variant", other, order))
            elif order.index(other) >= order.index(variant.id):
                yield Problem(place, f"{other} must be tried before {variant.id}")
