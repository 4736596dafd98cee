"""The runtime's names that generated modules may import, each with its module."""

from importlib import import_module

_MODULES = (
    *("bindings", "buffers", "call", "definition", "device_info", "filters", "helpers"),
    *("plan", "rendering", "selection", "shader", "values"),
)

RUNTIME_NAMES: dict[str, str] = {
    name: module
    for module in _MODULES
    for name, member in vars(import_module(f"..runtime.{module}", __package__)).items()
    if name[0] != "_" and getattr(member, "__module__", "").endswith(f".runtime.{module}")
}
RUNTIME_NAMES |= dict.fromkeys(("INFINITY", "NAN", "NULL", "UNDEFINED"), "values")
RUNTIME_NAMES |= {"OMITTED": "rendering", "REQUIRED": "definition", "Explanation": "explanation"}
# Listed by hand because importing this module would load wgpu.
RUNTIME_NAMES |= dict.fromkeys(
    ("Destination", "DeviceLike", "Op", "SpecLike", "Tensor", "TensorLike", "Tunables"), "op"
)
