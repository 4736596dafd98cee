"""The files of one op."""

import json
from dataclasses import dataclass

from ..analysis import resolved
from ..analysis.naming import Names, snake_case
from ..model import passes_in
from ..problems import Place
from .op_class import OpClassEmitter, outputs_class
from .page import page
from .python import Module
from .selectors import VariantEmitter, call_class, select_function
from .shaders import shader_class

_MANIFEST_SPEC = "2.1"


@dataclass(frozen=True)
class OpFiles:
    id: str
    class_name: str
    domain: str
    """The name of its domain's package."""
    module: str
    license: str | None
    files: dict[str, str]
    place: Place


def op_files(op: resolved.Op, package: str, package_names: Names) -> OpFiles:
    """`package_names` are those that the package's top level already has."""
    manifest = op.manifest
    domain = package_names.claim(snake_case(manifest.domain))
    module = Names().claim(snake_case(manifest.name))
    stem = f"{package}/{domain}/{module}"
    files = {
        f"{stem}.py": _op_module(op, f".{module}_shaders"),
        f"{package}/metadata/{manifest.id}/metadata.json": _metadata(op),
        f"docs/{manifest.id}.md": page(op, package, f"{domain}/{module}.py"),
    }
    if op.shaders:
        files[f"{stem}_shaders.py"] = _shader_module(op)
    if op.kernel.license_text:
        files[f"{package}/metadata/{manifest.id}/LICENSE"] = op.kernel.license_text
    return OpFiles(
        manifest.id, op.class_name, domain, module, op.kernel.license, files, manifest.place
    )


def _op_module(op: resolved.Op, shader_module: str) -> str:
    module = Module()
    variants = VariantEmitter(module, shader_module)
    body = [
        call_class(op, module),
        select_function(op, module),
        *map(variants.function, op.variants),
        outputs_class(op, module),
        OpClassEmitter(op, module).op_class(),
    ]
    return module.text(f"How {op.manifest.id} chooses and plans its kernels.", body)


def _shader_module(op: resolved.Op) -> str:
    module = Module()
    classes = [shader_class(shader, module) for shader in op.shaders]
    return module.text(f"The WGSL templates of {op.manifest.id}.", classes)


def _metadata(op: resolved.Op) -> str:
    kernel = op.kernel
    variants = {
        variant.id: sorted({step.shader for step in passes_in(variant.steps)})
        for variant in op.manifest.variants
    }
    metadata = {
        "name": op.manifest.id,
        **kernel.provenance,
        **({"license": kernel.license} if kernel.license else {}),
        "backend": {"type": "webgpu"},
        "digest": {"algorithm": "sha256", "files": kernel.digests},
        "webgpu": {"manifestSpec": _MANIFEST_SPEC, "variants": variants},
    }
    return json.dumps(metadata, indent=2) + "\n"
