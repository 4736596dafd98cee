"""Puts one request to generated code and to the interpreter, and compares what they plan."""

import re
from dataclasses import dataclass, field

import numpy as np

from support import interpreter
from wgpu_opgen.analysis.naming import snake_case
from wgpu_opgen.runtime.planning.shader import for_wgpu

F16 = {"features": ["shader-f16"]}
SUBGROUPS = {"features": ["shader-f16", "subgroups"], "wgslLanguageFeatures": ["subgroup_id"]}
DEVICES = [
    {},
    F16,
    SUBGROUPS,
    SUBGROUPS | {"adapterInfo": {"subgroupMinSize": 4, "subgroupMaxSize": 128}},
    SUBGROUPS | {"adapterInfo": {"subgroupMinSize": 16, "subgroupMaxSize": 32}},
    F16 | {"adapterInfo": {"subgroupMinSize": 8}, "limits": {"maxStorageBuffersPerShaderStage": 5}},
    F16 | {"limits": {"maxComputeInvocationsPerWorkgroup": 128, "maxComputeWorkgroupSizeX": 128}},
    SUBGROUPS
    | {
        "adapterInfo": {"vendor": "nvidia"},
        "limits": {
            "maxBufferSize": 2**33,
            "maxComputeInvocationsPerWorkgroup": 1024,
            "maxComputeWorkgroupSizeX": 1024,
            "maxComputeWorkgroupStorageSize": 49152,
            "maxStorageBufferBindingSize": 2**31 - 4,
            "maxStorageBuffersPerShaderStage": 32,
        },
    },
]
DEVICES += [device | {"exactSizes": True} for device in (F16, DEVICES[-1])]


@dataclass
class Request:
    """By the manifest's keys. Tensors are (shape, dtype), and host inputs have values too.

    A variadic input has a list of shapes.
    """

    inputs: dict
    outputs: dict = field(default_factory=dict)
    attrs: dict = field(default_factory=dict)
    args: dict = field(default_factory=dict)
    device: dict = field(default_factory=dict)


def device_info(package, device):
    def snake(entries):
        return {re.sub("[A-Z]", r"_\g<0>", key).lower(): value for key, value in entries.items()}

    return package.DeviceInfo(
        features=device.get("features", ()),
        wgsl_language_features=device.get("wgslLanguageFeatures", ()),
        limits=package.Limits(**snake(device.get("limits", {}))),
        adapter_info=package.AdapterInfo(**snake(device.get("adapterInfo", {}))),
        exact_sizes=device.get("exactSizes", False),
    )


def _argument(package, shape, dtype, values=None):
    if isinstance(shape, list) and shape and not isinstance(shape[0], int):
        return [package.TensorSpec(each, dtype) for each in shape]
    if values is None:
        return package.TensorSpec(shape, dtype)
    return np.array(values, dtype).reshape(shape)


def _items(port, shape):
    return [(f"[{i}]", s) for i, s in enumerate(shape)] if port.get("variadic") else [("", shape)]


def compare(package, manifest, request, folders=None):
    """Returns the variant that both chose, or None. With `folders`, the WGSL is compared too."""
    op_class = package.load(f"{manifest.get('domain', 'ai.onnx')}.{manifest['name']}")
    names = {
        group: {
            key: member.name
            for key, member in zip(
                manifest.get(group, {}), getattr(op_class.definition, group), strict=True
            )
        }
        for group in ("inputs", "outputs", "attributes", "args")
    }
    # The interpreter merges a strategy's attributes in another order.
    own = {name.rstrip("_"): name for name in names["attributes"].values()}
    names["attributes"] = {k: own.get(snake_case(k), v) for k, v in names["attributes"].items()}
    # The runtime takes a tensor of an int64 port's storage type for an int64 one.
    storage = {
        k: p.get("storage") for k, p in manifest["inputs"].items() if p.get("dtype") == "int64"
    }
    declared = {
        key: (shape, "int64" if dtype == storage.get(key) else dtype, *values)
        for key, (shape, dtype, *values) in request.inputs.items()
    }
    try:
        expected = interpreter.plan(
            manifest,
            declared,
            request.outputs,
            request.attrs,
            request.args,
            device=request.device,
        )
    except interpreter.Refused:
        expected = None
    try:
        op = op_class(**{names["attributes"][key]: value for key, value in request.attrs.items()})
        outputs = {names["outputs"][key]: spec for key, spec in request.outputs.items()}
        plan = op.plan(
            **{names["inputs"][key]: _argument(package, *s) for key, s in request.inputs.items()},
            **{names["args"][key]: value for key, value in request.args.items()},
            outputs=list(outputs),
            out={name: package.TensorSpec(*spec) for name, spec in outputs.items() if spec},
            device=device_info(package, request.device),
        )
    except package.Error as error:
        # The loader leaves the sizes of buffers to WebGPU, and so does the interpreter.
        about_sizes = re.search(r"binding limit|needs \d+ bytes", str(error))
        assert expected is None or about_sizes, f"{request} is refused: {error}"
        return None
    assert expected is not None, f"{request} should be refused"
    assert plan.variant == expected.variant, request
    assert {name: (port.shape, port.spec.dtype) for name, port in plan.outputs.items()} == {
        names["outputs"][key] + suffix: (each, dtype)
        for key, (shape, dtype) in expected.outputs.items()
        for suffix, each in _items(manifest["outputs"][key], shape)
    }, request
    ports = names["inputs"] | names["outputs"]
    for step, wanted in zip(plan.passes, expected.passes, strict=True):
        found = step.name, step.shader.template, step.runs
        assert found == (wanted.name, wanted.template, wanted.runs), request
        if step.runs:
            _compare_pass(step, wanted, ports, expected.scratch, request)
            if folders:
                assert step.wgsl == for_wgpu(interpreter.render(wanted, folders)), request
    return plan.variant


def _compare_pass(step, wanted, ports, scratch, request):
    assert step.dispatch == wanted.dispatch, request
    for binding, other in zip(step.bindings, wanted.bindings, strict=True):
        assert binding.name == other.name, request
        if other.access == "uniform":
            fields = {name: (value.type, value.value) for name, value in binding.fields.items()}
            values = wanted.uniforms[other.name]
            assert fields == {name: (other.fields[name], values[name]) for name in values}, request
            continue
        found = binding.source.name, binding.writable, binding.element, binding.length
        source = other.source if other.is_scratch else ports[other.source]
        source += "" if other.item is None else f"[{other.item}]"
        assert found == (source, other.access == "read_write", other.element, other.length), request
        if other.is_scratch:
            made = binding.source
            assert interpreter.Scratch(made.shape, made.dtype, made.zeroed) == scratch[source]
