"""Reads one manifest into the model."""

from pathlib import Path

from ..model import Manifest
from ..problems import Problem
from ..runtime.language.dtypes import DTYPES
from ..runtime.language.wording import unknown
from .bindings import BindingReader
from .document import Document
from .files import PackageFiles
from .interface import read_args, read_attributes, read_ports
from .values import ValueReader
from .variants import VariantReader


def read_manifest(path: Path, files: PackageFiles, problems: list[Problem]) -> Manifest:
    """Adds to `problems` what it can read past, and raises `SourceError` for the rest."""
    known_problems = len(problems)
    document = Document(path, files, problems)
    complete = len(problems) == known_problems
    reader = ValueReader(problems)
    root = document.root
    types = {}
    for name, (dtypes, place) in document.maps["typeConstraints"].items():
        types[name] = tuple(dict.fromkeys(dtypes))
        if name in DTYPES or not (name.isascii() and name.isidentifier() and name[0].isalpha()):
            reader.report(place, "a type variable needs a name such as T")
    inputs, outputs = read_ports(reader, document, types)
    args = read_args(document)
    bindings = BindingReader(
        reader,
        handles=document.maps["bindings"],
        ports={port.key: port for port in (*outputs, *inputs)},
        outputs=frozenset(port.key for port in outputs),
        args=frozenset(arg.key for arg in args),
        intermediates={},
    )
    variants = VariantReader(reader, bindings)
    manifest = Manifest(
        domain=root.get("domain", "ai.onnx"),
        name=root["name"],
        description=root.get("description", ""),
        inputs=inputs,
        outputs=outputs,
        types=types,
        attributes=read_attributes(reader, document),
        args=args,
        tunables=reader.tunables(document.maps["tunables"]),
        derives=reader.derives(document.maps["derive"]),
        guards=reader.requirements(root, document.place) + reader.guards(document.guards),
        variants=tuple(variants.variant(entry, i) for i, entry in enumerate(document.variants)),
        place=document.place,
    )
    reader.unique("variant id", ((variant.id, variant.place) for variant in manifest.variants))
    if complete:
        _check_superseded_by(reader, manifest)
    return manifest


def _check_superseded_by(reader: ValueReader, manifest: Manifest) -> None:
    order = [variant.id for variant in manifest.selection_order]
    for variant in manifest.variants:
        place = variant.place.key("supersededBy")
        for other in variant.superseded_by:
            if other not in order:
                reader.report(place, unknown("variant", other, order))
            elif order.index(other) >= order.index(variant.id):
                reader.report(place, f"{other} must be tried before {variant.id}")
