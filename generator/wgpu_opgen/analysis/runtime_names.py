"""The names that generated modules may import, each with its module."""

from importlib import import_module

_LAYERS = {
    "language": ("device_info", "filters", "helpers", "rendering", "values"),
    "planning": ("bindings", "buffers", "call", "definition", "plan", "selection", "shader"),
}
_MODULES = [f"{layer}.{module}" for layer, modules in _LAYERS.items() for module in modules]

STANDARD_NAMES = {"Any": "typing", "NamedTuple": "typing", "dataclass": "dataclasses"}
STANDARD_NAMES |= dict.fromkeys(
    ("Callable", "Collection", "Iterable", "Sequence"), "collections.abc"
)

RUNTIME_NAMES: dict[str, str] = {
    name: module
    for module in _MODULES
    for name, member in vars(import_module(f"..runtime.{module}", __package__)).items()
    if name[0] != "_" and getattr(member, "__module__", "").endswith(f".runtime.{module}")
}
RUNTIME_NAMES |= dict.fromkeys(("INFINITY", "NAN", "NULL", "UNDEFINED"), "language.values")
RUNTIME_NAMES |= {
    "OMITTED": "language.rendering",
    "REQUIRED": "planning.definition",
    **dict.fromkeys(("Bindings", "Fields"), "planning.bindings"),
    "Passes": "planning.plan",
    "Explanation": "planning.explanation",
}
# Listed by hand because importing this module would load wgpu.
RUNTIME_NAMES |= dict.fromkeys(
    ("Destination", "DeviceLike", "Op", "SpecLike", "Tensor", "TensorLike", "Tunables"), "api.op"
)
