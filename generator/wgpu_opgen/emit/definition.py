"""The op's `Definition`: its interface as data, which the runtime checks calls against."""

from ..analysis import resolved
from . import python
from .expressions import Expressions
from .literals import string
from .python import Module, Node, call


def definition(op: resolved.Unit, module: Module) -> Node:
    value = Expressions(module, None).value
    interface, manifest = op.interface, op.manifest

    def record(kind: str, *arguments: str, **options: object) -> Node:
        stated = {
            k: v if isinstance(v, Node) else value(v) for k, v in options.items() if v is not None
        }
        return call(module.use(kind), *map(string, arguments), keywords=stated)

    def port(kind: str, port: resolved.Port, **options: object) -> Node:
        source = port.source
        common = {"optional": source.optional or None, "storage": source.storage}
        common |= {"packed": source.packed or None, "variadic": source.variadic or None}
        options |= {key: python.attribute("Call", s.name) for key, (s, _) in port.methods.items()}
        return record(kind, port.symbol.name, source.dtype, **common, **options)

    def parameter(parameter: resolved.Parameter) -> Node:
        source, member = parameter.source, parameter.symbol.name
        return record(
            "Parameter",
            parameter.name,
            parameter.kind,
            default=source.default,
            required=source.required or None,
            values=source.values,
            member=member if member != parameter.name else None,
        )

    # The format reads a dtype that nothing else settles from ONNX's conventional attribute.
    dtype_attributes = (
        a.name for a in interface.attributes if a.source.key == "to" and a.source.required
    )
    dtype_attribute = next(dtype_attributes, None) if manifest.domain == "ai.onnx" else None

    def is_open(output: resolved.Port) -> bool:
        return output.source.dtype in manifest.types and not output.source.dtype_code

    inputs = (
        port(
            "Input",
            p,
            narrowing=p.source.narrowing,
            host=p.source.host or None,
            range_check=p.source.range_check,
        )
        for p in interface.inputs
    )
    outputs = (
        port(
            "Output",
            p,
            dtype_attribute=dtype_attribute if is_open(p) else None,
            view=p.source.view and interface.ports[p.source.view].symbol.name,
            counted_by=p.source.counted and (p.source.counted.by, p.source.counted.at),
        )
        for p in interface.outputs
    )
    fields: dict[str, Node] = {
        "name": string(manifest.id),
        **({"since_version": value(manifest.since_version)} if manifest.since_version else {}),
        "inputs": python.tuple_of(inputs, spread=True),
        "outputs": python.tuple_of(outputs, spread=True),
    }
    if manifest.types:
        fields["types"] = python.dict_of((string(k), value(v)) for k, v in manifest.types.items())
    for group in ("attributes", "args"):
        if parameters := getattr(interface, group):
            fields[group] = python.tuple_of(map(parameter, parameters), spread=True)
    variants = (
        (string(variant.source.id), module.member_of(unit.module, variant.name))
        for unit in op.lineage
        for variant in unit.variants
    )
    fields["variants"] = python.dict_of(variants, spread=True)
    fields |= {"call": python.name("Call"), "select": python.name("select")}
    return call(module.use("Definition"), keywords=fields, spread=True)
