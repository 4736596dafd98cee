"""`python -m PACKAGE`: looks at ops and plans from a shell."""

import argparse
import ast
import re
import sys
from collections.abc import Sequence
from dataclasses import replace
from types import ModuleType
from typing import Any

from ..gpu.webgpu import wgpu
from ..language.device_info import (
    ANY_SUBGROUP_SIZE,
    FEATURES,
    AdapterInfo,
    DeviceInfo,
    language_features,
)
from ..language.errors import ArgumentError, Error
from ..language.wording import listed, unknown
from ..planning.explanation import Explanation
from ..planning.spec import TensorSpec
from .op import device_info

_SPEC = re.compile(r"(\w+)\[((?:\d(?:\.0+(?![\d.]))?|[, ])*)\]")


def main(package: ModuleType, argv: Sequence[str] | None = None) -> int:
    arguments = _parser(package.__name__).parse_args(argv)
    try:
        if arguments.command in (None, "ops"):
            _list_ops(package)
        elif arguments.command == "adapters":
            _list_adapters()
        else:
            explanation = _explain(package, arguments)
            if arguments.command == "explain" or explanation.plan is None:
                print(
                    explanation, file=sys.stdout if arguments.command == "explain" else sys.stderr
                )
                return int(explanation.plan is None)
            for step in explanation.plan.passes:
                print(f"// {step.name}: {step.shader.template}, grid {step.dispatch}\n{step.wgsl}")
    except Error as error:
        print(f"error: {error}", file=sys.stderr)
        return 1
    return 0


def _parser(package: str) -> argparse.ArgumentParser:
    parser = argparse.ArgumentParser(prog=f"python -m {package}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND")
    commands.add_parser("ops", help="list the ops (the default)")
    commands.add_parser("adapters", help="list the adapters that wgpu finds")
    for name, summary in (
        ("explain", "show a request's plan, and why other variants declined"),
        ("wgsl", "print the shaders of a request's plan"),
    ):
        add = commands.add_parser(name, help=summary, description=summary).add_argument
        add("op", help="a class name or an op's id")
        add(
            "values",
            nargs="*",
            metavar="NAME=VALUE",
            help="a tensor (x=float32[8,768]), attribute (axis=1), argument or tunable",
        )
        add("--outputs", nargs="+", default=[], metavar="NAME", help="optional outputs to compute")
        add("--exact-sizes", action="store_true", help="plan as for a request that recurs")
        add("--variant", metavar="ID", help="force this variant")
        add(
            "--features",
            nargs="*",
            choices=FEATURES,
            metavar="NAME",
            help="plan for WebGPU's default limits with these features, not for this machine",
        )
    return parser


def _list_ops(package: ModuleType) -> None:
    for op_id in package.OPS:
        definition = package.load(op_id).definition
        inputs, outputs = (
            ", ".join(port.name + "..." * port.variadic + "?" * port.optional for port in ports)
            for ports in (definition.inputs, definition.outputs)
        )
        since = f"  since opset {definition.since_version}" if definition.since_version else ""
        print(f"{op_id}({inputs}) -> {outputs}{since}")


def _list_adapters() -> None:
    adapters = wgpu.gpu.enumerate_adapters_sync()
    for adapter in adapters:
        names = {"shader-f16": "float16", "subgroup": "subgroups"}
        features = [name for feature, name in names.items() if feature in adapter.features]
        print(f"{adapter.summary}: {listed(features or ['no float16', 'no subgroups'], 'and')}")
    if not adapters:
        print("wgpu finds no adapter")


def _value(text: str) -> Any:
    """A tensor's spec, a Python literal, or else the text itself."""
    if spec := _SPEC.fullmatch(text):
        return TensorSpec(map(int, re.findall(r"(\d+)(?:\.0+)?", spec[2])), spec[1])
    try:
        return ast.literal_eval(text)
    except (SyntaxError, TypeError, ValueError):
        return text


def _any_device_with(features: Sequence[str]) -> DeviceInfo:
    least, most = ANY_SUBGROUP_SIZE if "subgroups" in features else (None, None)
    return DeviceInfo(
        features=features,
        wgsl_language_features=language_features(features),
        adapter_info=AdapterInfo(subgroup_min_size=least, subgroup_max_size=most),
    )


def _explain(package: ModuleType, arguments: argparse.Namespace) -> Explanation:
    ids = [op_id for op_id, name in package.OPS.items() if arguments.op in (op_id, name)]
    if len(ids) > 1:
        raise ArgumentError(f"{arguments.op} could be {listed(ids)}")
    if not ids:
        raise ArgumentError(unknown("op", arguments.op, package.OPS.values()))
    op_class = package.load(ids[0])
    definition = op_class.definition
    groups: dict[str, dict[str, Any]] = {
        group: dict.fromkeys(member.name for member in getattr(definition, group))
        for group in ("inputs", "args", "attributes", "tunables", "outputs")
    }
    for assignment in arguments.values:
        name, equals, text = assignment.partition("=")
        if not equals:
            raise ArgumentError(
                f"expected NAME=VALUE, such as x=float32[8,768], got {assignment!r}"
            )
        group = next((group for group in groups.values() if name in group), None)
        if group is None:
            raise ArgumentError(unknown("name", name, (n for g in groups.values() for n in g)))
        is_list = any(p.variadic for p in definition.inputs + definition.outputs if p.name == name)
        group[name] = [*map(_value, re.split(r"(?<=\]), *", text))] if is_list else _value(text)
    device = None if arguments.features is None else _any_device_with(arguments.features)
    if arguments.exact_sizes:
        device = replace(device_info(device), exact_sizes=True)
    op = op_class(**groups["attributes"], tunables=groups["tunables"], variant=arguments.variant)
    explanation: Explanation = op.explain(
        **groups["inputs"],
        **groups["args"],
        outputs=arguments.outputs,
        out={name: spec for name, spec in groups["outputs"].items() if spec} or None,
        device=device,
    )
    return explanation
