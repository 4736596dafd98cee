"""Gives workgroup memory its first value.

WGSL promises zeros. wgpu's compiler can write them, but wgpu-native turns that off and has no
option for it. So `main` gets a first statement in which all invocations share the stores.
"""

import re
from collections.abc import Iterator, Sequence
from typing import NamedTuple

from .wgsl import Function, Module, Variable, split, without_comments

_UNINITIALIZED = re.compile(r"[ \t]*//[ \t]*@uninitialized\b")
_DECLARATION = re.compile(r"\bvar\s*<\s*workgroup\b[^;]*;")
_LOCAL_INDEX = re.compile(r"@\s*builtin\s*\(\s*local_invocation_index\b")
_SHAPED = re.compile(r"(?:vec|mat([234])x)([234])([fhiu]?)")
_SUFFIXES = {"f": "f32", "h": "f16", "i": "i32", "u": "u32"}

# Every name that is added starts with this, so that it hides none of the shader's.
_OWN = "wgpu_ops_"
_THREAD, _INDEX, _BITS = f"{_OWN}thread", f"{_OWN}index", f"{_OWN}bits"


def zeroed(source: str) -> str:
    """Zeroes every workgroup variable that is not marked `// @uninitialized`."""
    return _filled(source, "zero", "0u", marked=False)


def poisoned(source: str) -> str:
    """Fills the marked variables with NaN bits, so that a test notices a mark that is untrue."""
    # Not a constant, which may not be NaN.
    return _filled(source, "poison", f"0xffffffffu | {_THREAD}", marked=True)


def _filled(source: str, action: str, bits: str, *, marked: bool) -> str:
    def is_chosen(end: int) -> bool:
        return marked == bool(_UNINITIALIZED.match(source, end))

    if not any(is_chosen(found.end()) for found in _DECLARATION.finditer(without_comments(source))):
        return source
    module = Module(source)
    if (main := module.functions.get("main")) is None:
        return source
    # A variable that nothing uses takes no memory, and must not come to.
    used = module.names_used(main)
    variables = [v for v in module.workgroup_variables if v.name in used and is_chosen(v.end)]
    if not variables:
        return source

    function = f"{_OWN}{action}_workgroup"
    thread = _local_index(module, main)
    parameter = "" if thread else f"@builtin(local_invocation_index) {_THREAD}: u32, "
    # No line is added above the end, so wgpu's errors keep their line numbers.
    return "".join(
        [
            source[: main.parameters],
            parameter,
            source[main.parameters : main.statements],
            f" {function}({thread or _THREAD});",
            source[main.statements :],
            f"\n\nfn {function}({_THREAD}: u32) {{\n  let {_BITS} = {bits};\n",
            *_loops(module, main, variables),
            "  workgroupBarrier();\n}\n",
        ]
    )


def _local_index(module: Module, main: Function) -> str | None:
    """How `main` reads the built-in value, which it may declare only once."""
    for parameter in module.parameters(main):
        if _LOCAL_INDEX.search(parameter.attributes):
            return parameter.name
        for member in module.structs.get(module.resolved(parameter.type), ()):
            if _LOCAL_INDEX.search(member.attributes):
                return f"{parameter.name}.{member.name}"
    return None


class _Leaf(NamedTuple):
    """The scalars, vectors or atomics that one path into a variable reaches."""

    path: str
    """Has `{}` for each index."""
    extents: tuple[str, ...]
    scalar: str
    wrapper: str = ""
    """Such as "vec4" or "atomic"."""


def _leaves(module: Module, kind: str, path: str, extents: tuple[str, ...] = ()) -> Iterator[_Leaf]:
    name, _, rest = module.resolved(kind).partition("<")
    name, arguments = name.strip(), split(rest.removesuffix(">"))
    if name in module.structs:
        for member in module.structs[name]:
            yield from _leaves(module, member.type, f"{path}.{member.name}", extents)
    elif name == "array" and len(arguments) == 2:
        yield from _leaves(module, arguments[0], path + "[{}]", (*extents, f"u32({arguments[1]})"))
    elif shaped := _SHAPED.fullmatch(name):
        columns, rows, suffix = shaped.groups()
        scalar = module.resolved(arguments[0]) if arguments else _SUFFIXES.get(suffix, "")
        if columns:
            path, extents = path + "[{}]", (*extents, f"{columns}u")
        yield _Leaf(path, extents, scalar, f"vec{rows}")
    elif arguments:
        yield _Leaf(path, extents, module.resolved(arguments[0]), name)
    else:
        yield _Leaf(path, extents, name)


def _loops(module: Module, main: Function, variables: list[Variable]) -> Iterator[str]:
    """One loop for each leaf, over all of its indices at once."""
    threads = _product([f"u32({size})" for size in module.workgroup_size(main)])
    for variable in variables:
        for leaf in _leaves(module, variable.type, variable.name):
            indices = (
                f"{_INDEX} / ({_product(leaf.extents[axis + 1 :])}) % {extent}"
                for axis, extent in enumerate(leaf.extents)
            )
            store = _store(leaf, leaf.path.format(*indices))
            yield (
                f"  for (var {_INDEX} = {_THREAD}; {_INDEX} < {_product(leaf.extents)};"
                f" {_INDEX} += {threads}) {{\n    {store}\n  }}\n"
            )


def _store(leaf: _Leaf, place: str) -> str:
    bits = f"bitcast<f32>({_BITS})" if leaf.scalar.startswith("f") else _BITS
    value = f"{leaf.scalar}({bits})"
    if leaf.wrapper == "atomic":
        return f"atomicStore(&{place}, {value});"
    return f"{place} = {leaf.wrapper}({value});"


def _product(factors: Sequence[str]) -> str:
    return " * ".join(factors) or "1u"
