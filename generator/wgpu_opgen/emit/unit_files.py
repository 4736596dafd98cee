"""The files of one op, strategy, family or shader library."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field

from .. import model
from ..analysis import resolved, template_code
from ..runtime.planning.origins import ModuleMap
from .call_class import CallClassEmitter
from .op_class import OpClassEmitter, outputs_class
from .page import page, page_path
from .python import Module, formatted
from .selectors import SelectorEmitter
from .shaders import library_module, shader_class
from .source_lines import unmarked

_MANIFEST_SPEC = "2.1"


@dataclass(frozen=True)
class OpEntry:
    """What the package's front says of an op."""

    id: str
    class_name: str
    domain: str
    """The name of its domain's package."""
    module: str
    license: str | None
    top_level: bool
    """Whether it takes its name at the top of the package from other domains' ops."""
    serves: Mapping[str, Mapping[str, object]]
    """By operator: the constructor's arguments."""


@dataclass(frozen=True)
class UnitFiles:
    source: str
    """The file that it comes from."""
    files: Mapping[str, str]
    op: OpEntry | None = None
    digests: Mapping[str, str] = field(default_factory=dict)
    """Of the sources of what is shared. An op's are in its own metadata."""
    source_lines: Mapping[str, ModuleMap] = field(default_factory=dict)
    """By the name in the package of each module that writes WGSL."""


@dataclass(frozen=True)
class Emitter:
    package: str
    for_reading: bool = True
    """False for a package that is only run: it needs no formatting and no pages."""

    def library(self, source: model.Library, library: template_code.Library) -> UnitFiles:
        files, lines = self._modules({library.module: library_module(library)})
        return UnitFiles(str(source.file), files, digests=source.digests, source_lines=lines)

    def unit(self, unit: resolved.Unit) -> UnitFiles:
        manifest, kernel = unit.manifest, unit.kernel
        modules = {unit.module: _dispatch_module(unit)}
        if unit.shaders:
            modules[f"{unit.module}_shaders"] = _shader_module(unit)
        files, lines = self._modules(modules)
        if self.for_reading:
            files[page_path(unit)] = page(unit, self.package)
        if manifest.role != "op":
            return UnitFiles(str(manifest.place), files, digests=kernel.digests, source_lines=lines)
        files[f"{self.package}/metadata/{manifest.id}/metadata.json"] = _metadata(kernel)
        if kernel.license_text:
            files[f"{self.package}/metadata/{manifest.id}/LICENSE"] = kernel.license_text
        domain, module = unit.module.split(".")
        names = {attribute.source.key: attribute.name for attribute in unit.interface.attributes}
        serves = {
            operator: {names[key]: value for key, value in attributes.items()}
            for operator, attributes in manifest.serves.items()
        }
        entry = OpEntry(
            manifest.id, unit.class_name, domain, module, kernel.license, manifest.top_level, serves
        )
        return UnitFiles(str(manifest.place), files, entry, source_lines=lines)

    def _modules(self, code: Mapping[str, str]) -> tuple[dict[str, str], dict[str, ModuleMap]]:
        files: dict[str, str] = {}
        maps: dict[str, ModuleMap] = {}
        for name, text in code.items():
            path = f"{self.package}/{name.replace('.', '/')}.py"
            files[path], lines = unmarked(formatted(text) if self.for_reading else text)
            maps |= {name: lines} if lines else {}
        return files, maps


def _title(manifest: model.Manifest) -> str:
    return manifest.id if manifest.role == "op" else f"the {manifest.role} {manifest.name}"


def _dispatch_module(unit: resolved.Unit) -> str:
    classes = (unit.call_name, unit.class_name, f"{unit.class_name}Outputs")
    module = Module(
        unit.module, ["c", "check", "select", *classes, *(v.name for v in unit.variants)]
    )
    body = [CallClassEmitter(unit, module).definition(), *SelectorEmitter(unit, module).functions()]
    role = unit.manifest.role
    if role != "strategy" and not unit.family:
        body.append(outputs_class(unit, module))
    if role != "strategy":
        emitter = OpClassEmitter(unit, module)
        body.append(emitter.op_class() if role == "op" else emitter.family_class())
    summary = f"How {_title(unit.manifest)} chooses and plans its kernels."
    return module.text(summary if role == "op" else f"The {role} in {unit.kernel.file.name}.", body)


def _shader_module(unit: resolved.Unit) -> str:
    module = Module(f"{unit.module}_shaders", (shader.class_name for shader in unit.shaders))
    classes = [shader_class(shader, module) for shader in unit.shaders]
    return module.text(f"The WGSL templates of {_title(unit.manifest)}.", classes)


def _metadata(kernel: model.Kernel) -> str:
    manifest = kernel.manifest
    variants = (variant for owner in manifest.lineage for variant in owner.variants)
    shared = sorted(name for unit in model.dependencies(kernel) for name in unit.digests)
    metadata = {
        "name": manifest.id,
        **kernel.provenance,
        **({"license": kernel.license} if kernel.license else {}),
        "backend": {"type": "webgpu"},
        "digest": {"algorithm": "sha256", "files": kernel.digests},
        **({"shared": shared} if shared else {}),
        "webgpu": {
            "manifestSpec": _MANIFEST_SPEC,
            "variants": {v.id: sorted(set(manifest.templates_of(v.steps))) for v in variants},
        },
    }
    return json.dumps(metadata, indent=2) + "\n"
