"""Expands a variant into its passes, with their bindings and grids."""

from dataclasses import dataclass, field

from .expressions import evaluate, evaluate_all
from .helpers import DTYPES
from .parts import entered, flattened
from .scopes import as_shape, derived, fits, holds, ports, seen_by
from .values import UNDEFINED, Refused, is_whole


@dataclass(frozen=True)
class Scratch:
    shape: tuple[int, ...]
    dtype: str
    zeroed: bool


@dataclass(frozen=True)
class Binding:
    name: str
    access: str
    """One of "read", "read_write" and "uniform"."""
    element: str
    """The array's element type, or the struct's name."""
    source: str | None = None
    """The port's key or the intermediate's id."""
    is_scratch: bool = False
    length: int | None = None
    fields: dict = field(default_factory=dict)
    """A struct's field types by name."""
    item: int | None = None
    """Which tensor of a variadic port."""


@dataclass(frozen=True)
class Pass:
    id: str
    name: str
    template: str
    bindings: list[Binding]
    dispatch: tuple[int, int, int] | None
    """None, like `uniforms`, when every output is empty."""
    uniforms: dict | None
    """Field values by binding name and field name."""
    context: dict = field(repr=False)
    submit_after: bool = False
    view_alias: tuple[tuple[str, str], ...] = ()

    @property
    def runs(self):
        return self.dispatch is not None and 0 not in self.dispatch


def expand(manifest, entries, scope):
    """Yields each pass that exists, with its id and its scope."""
    for index, entry in enumerate(entries):
        if "repeat" in entry:
            count, name = evaluate(entry["repeat"]["count"], scope), entry["repeat"]["index"]
            if not is_whole(count) or not 0 <= count <= 65535:
                raise Refused(f"cannot repeat {count!r} times")
            for step in range(count):
                counters = {name: step, f"{name}_count": count, "index": step, "count": count}
                inner = scope | {"repeat": scope["repeat"] | counters}
                yield from expand(manifest, entry["passes"], inner)
        elif not holds(entry, scope):
            continue
        elif "part" in entry:
            part, inner = entered(manifest, entry, scope)
            yield from expand(manifest, part["passes"], with_scratch(inner, part))
        else:
            pass_scope = derived(scope | scope["dtypes"], entry.get("derive", {}))
            yield entry.get("id", f"pass_{index}"), entry, pass_scope


def with_scratch(scope, owner):
    """`scope` with the intermediates of a variant or part, each with the scope of its shape."""
    own = {entry["id"]: (entry, scope) for entry in owner.get("intermediates", [])}
    return scope | {"$scratch": scope["$scratch"] | own}


def intermediate(entry, scope):
    shape = evaluate_all(entry["shape"], scope)
    shape = as_shape(shape if isinstance(shape, list) else [shape])
    if not shape:
        raise Refused(f"intermediate {entry['id']} has no axes")
    return Scratch(shape, entry["dtype"], entry.get("zeroInit", False))


def build(manifest, scratch, pass_id, entry, scope, is_empty):
    """The pass. The intermediates that it binds are added to `scratch`."""
    bindings, structs = [], {}
    for item, inner in flattened(manifest, "bindings", entry["bindings"], scope):
        if "struct" in item:
            members = list(_numbered(flattened(manifest, "fields", item["struct"], inner)))
            structs[item["name"]] = members
            types = {member["name"]: member["type"] for member, _ in members}
            struct = item.get("structName", "Params")
            bindings.append(Binding(item["name"], "uniform", struct, fields=types))
        else:
            bindings.append(_buffer(manifest, scratch, item, inner))
    dispatch = uniforms = None
    if not is_empty:
        dispatch = _dispatch(entry["dispatch"], scope)
        uniforms = {
            name: {member["name"]: _field(member, inner) for member, inner in members}
            for name, members in structs.items()
        }
    name, prefix = entry.get("name", pass_id), scope["$file"]["$prefix"]
    if prefix or name[1:] in scope.get("$parameters", ()):
        name = prefix + _look_up(name, scope)
    template = entry["shader"]
    while isinstance(template, dict):
        part, scope = entered(manifest, template, scope)
        template = part["shader"]
    env = {"wgsl": {"resourceDeclarations": _declarations(bindings)}, "device": scope["device"]}
    return Pass(
        pass_id,
        name,
        template,
        bindings,
        dispatch,
        uniforms,
        {key: value for key, value in scope.items() if key[0] != "$"} | {"env": env},
        entry.get("submitAfter", False),
        tuple((pair["input"], pair["output"]) for pair in entry.get("viewAlias", [])),
    )


def _numbered(members):
    for member, scope in members:
        if "each" not in member:
            yield member, scope
            continue
        for index, value in enumerate(evaluate(member["each"], scope)):
            yield member | {"name": f"{member['name']}{index}", "value": value}, scope


def _buffer(manifest, scratch, entry, scope):
    name = entry.get("name") or entry.get("arg") or entry["scratch"]
    is_scratch = "arg" not in entry and entry.get("scratch", name) in scope["$scratch"]
    if is_scratch:
        source = entry.get("scratch", name)
        declared, owner = scope["$scratch"][source]
        scratch[source] = intermediate(declared, owner or seen_by(scope["$top"], declared["$file"]))
        writable, element = True, DTYPES[scratch[source].dtype][0]
    else:
        source = entry.get("arg", name)
        source = manifest["portAliases"].get(source, source)
        if source not in scope["shapes"]:
            raise Refused(f"{source} is bound but absent")
        port = ports(manifest)[source]
        dtype = port.get("storage", port.get("dtype", "float32"))
        writable = source in manifest["outputs"]
        element = DTYPES[dtype][0] if dtype in DTYPES else f"${dtype}"
    if "buffer" in entry:
        writable = entry["buffer"] == "storage"
    length = _look_up(entry.get("length"), scope)
    if "length" in entry and not (is_whole(length) and length > 0):
        raise Refused(f"{name} cannot have length {length!r}")
    element = _look_up(entry.get("elementType", element), scope)
    access = "read_write" if writable else "read"
    return Binding(name, access, element, source, is_scratch, length, item=entry.get("$item"))


def _look_up(value, scope):
    if not isinstance(value, str) or not value.startswith("$"):
        return value
    name = value[1:]
    found = (
        evaluate(name, scope) if name in scope["derive"] else scope["dtypes"].get(name, UNDEFINED)
    )
    if found is UNDEFINED:
        raise Refused(f"{value} is not defined")
    return found


def _field(member, scope):
    if "value" in member:
        value = evaluate(member["value"], scope)
    else:
        value = scope["args"].get(member["name"], member.get("default"))
    if not fits(member["type"], int(value) if isinstance(value, bool) else value):
        raise Refused(f"uniform {member['name']} cannot be {value!r}")
    return value


def _dispatch(entry, scope):
    balanced = entry.get("balanced")
    if "threads" in entry:
        entry = {"workgroups": f"ceilDiv(({entry['threads']}), ({entry['workgroupSize']}))"}
    if "workgroups" in entry:
        count = entry["workgroups"]
        rows = f"ceilDiv(({count}), 65535)"
        x = f"ceilDiv(({count}), max(1, {rows}))" if balanced else f"min(({count}), 65535)"
        entry = {"x": x, "y": rows}
    grid = tuple(evaluate(entry.get(axis, 1), scope) for axis in "xyz")
    limit = scope["device"]["limits"]["maxComputeWorkgroupsPerDimension"]
    if not all(is_whole(count) and 0 <= count <= limit for count in grid):
        raise Refused(f"cannot dispatch {grid}")
    return grid


def _declarations(bindings):
    structs, variables = [], []
    for index, binding in enumerate(bindings):
        if binding.access == "uniform":
            padding = {
                f"_pad{i}": "u32"
                for i in range(-len(binding.fields) % 4 or 4 * (not binding.fields))
            }
            members = ", ".join(f"{n}: {kind}" for n, kind in (binding.fields | padding).items())
            structs.append(f"struct {binding.element} {{ {members} }};")
            space, kind = "uniform", binding.element
        else:
            length = f", {binding.length}u" if binding.length else ""
            space, kind = f"storage, {binding.access}", f"array<{binding.element}{length}>"
        variables.append(f"@group(0) @binding({index}) var<{space}> {binding.name}: {kind};")
    return "\n".join([*dict.fromkeys(structs), *variables])
