"""Joins a node to the op of the same id."""

from collections.abc import Callable, Collection, Sequence
from typing import Any

import onnx_ir as ir

import wgpu_ops as ops

from .nodes import attributes, op_id


def spelling(name: str) -> str:
    """Equal for ONNX's `transA` and Python's `trans_a`."""
    return name.replace("_", "").lower()


class Kernel:
    """Raises `ops.ArgumentError` for a node that its op does not take."""

    def __init__(self, node: ir.Node, wanted: Collection[ir.Value]) -> None:
        """Optional outputs are computed only if they are `wanted`."""
        op_class: Any = ops.load(op_id(node))
        definition = op_class.definition
        names = {spelling(each.name): each.name for each in definition.attributes}
        stated = attributes(node)
        if strays := [name for name in stated if spelling(name) not in names]:
            raise ops.ArgumentError(f"the attribute {strays[0]} is not supported")
        self.op = op_class(**{names[spelling(name)]: value for name, value in stated.items()})

        self._ports = definition.inputs
        self.ports = _by_position(definition.inputs, node.inputs, "input")
        """That of each of the node's inputs."""
        results = _by_position(definition.outputs, node.outputs, "output")
        self._optional = [
            port.name
            for port, value in zip(results, node.outputs, strict=False)
            if port.optional and value in wanted
        ]
        self.writable = {
            value: port.name
            for port, value in zip(results, node.outputs, strict=False)
            if not (port.variadic or port.counted_by)
        }
        """The port of each output that may be given a destination."""
        self._has_list = any(port.variadic for port in definition.outputs)
        self.is_counted = any(port.counted_by for port in definition.outputs)
        """Whether a call waits for the GPU, to learn the size of an output."""

    def call(self, run: Callable[..., Any], inputs: Sequence[Any], out: Any) -> Sequence[Any]:
        """`run` takes the op and its arguments, as `Graph.call` does. Gives outputs by position."""
        given = list(inputs[: len(self._ports)])
        if self._ports and self._ports[-1].variadic:
            given[len(self._ports) - 1 :] = [inputs[len(self._ports) - 1 :]]
        results = run(self.op, *given, outputs=self._optional, out=out)
        return [*results[:-1], *results[-1]] if self._has_list else list(results)


def _by_position(ports: Sequence[Any], values: Sequence[ir.Value | None], what: str) -> list[Any]:
    """A variadic port, which comes last, takes the rest."""
    extra = values[len(ports) :]
    if ports and ports[-1].variadic:
        return [*ports, *[ports[-1]] * len(extra)]
    if any(value is not None and value.name for value in extra):
        raise ops.ArgumentError(
            f"only {len(ports)} {what}s are supported, and it has {len(values)}"
        )
    return list(ports)
