"""Few shaders that between them hold all the code that an op is found to render.

The search starts from the op's cases. Each round keeps few requests that cover the code which is
new in it, and the next round tries their neighbours. It ends when a round finds nothing new.
"""

import re
from collections.abc import Hashable, Iterable, Iterator
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from types import ModuleType

from back_ends.variation import PROFILES, Request
from support.our_ops import benchmarks_of, cases_of
from support.refusals import unexplained
from wgpu_opgen.cases.case import Case

_FEATURES = {
    "shader-f16": re.compile(r"enable f16;"),
    "subgroups": re.compile(r"subgroup(?:[A-Z]\w*\(|s\)|_(?:size|id|invocation_id)\))"),
}
_WORD = re.compile(r"vec\d|mat\dx\d|[fiu]\d\d\b|[A-Za-z_]+|[^\w\s,]")
_FUNCTION = re.compile(r"^fn (\w+)\((?:.*\}$|.*(?:\n(?!\}).*)*\n\})", re.MULTILINE)
_ALIAS = re.compile(r"alias \w+ = [^;]+;")


@dataclass(frozen=True)
class Shader:
    variant: str
    pass_name: str
    wgsl: str
    request: Request = field(compare=False)

    @cached_property
    def features(self) -> frozenset[str]:
        """What a device needs for it."""
        return frozenset(name for name, use in _FEATURES.items() if use.search(self.wgsl))

    @cached_property
    def code(self) -> frozenset[Hashable]:
        """What it adds to a corpus: its pass, and each of its lines that can run.

        Both count again with other features, so that FXC, which has none, sees them all. For
        FXC a line also counts again under other aliases, since its faults depend on the types.
        """
        place = self.features, self.variant, self.pass_name
        setting = self.features or frozenset(_ALIAS.findall(self.wgsl))
        lines = (line for part in live_parts(self.wgsl) for line in part.splitlines())
        return frozenset([place, *((setting, _words(line)) for line in lines)])


def live_parts(wgsl: str) -> Iterator[str]:
    """All but the functions that `main` never reaches, which naga drops before FXC sees them."""
    functions = {match[1]: match[0] for match in _FUNCTION.finditer(wgsl)}
    waiting = [_FUNCTION.sub("", wgsl), functions.pop("main", "")]
    while waiting:
        yield (part := waiting.pop())
        waiting += [functions.pop(name) for name in [*functions] if f"{name}(" in part]


@cache
def _words(line: str) -> frozenset[str]:
    """Without numbers and repeats, which would make every size look like new code."""
    return frozenset(_WORD.findall(line))


def find_shaders(package: ModuleType, op_id: str) -> list[Shader]:
    """`package` is ours, or has published manifests of our ops, which then take our cases."""
    extremes = PROFILES[0], PROFILES[-1]
    requests = [Request(package, op_id, c, p) for c in _cases(package, op_id) for p in extremes]
    tried: set[str] = set()
    rendered: set[Hashable] = set()
    found: list[Shader] = []
    while requests:
        untried = {name: request for request in requests if (name := str(request)) not in tried}
        tried.update(untried)
        known = frozenset().union(*(shader.code for shader in found))
        with unexplained(package):
            shaders = [s for request in untried.values() for s in _new_shaders(request, rendered)]
        novel = list(_cover(shaders, known))
        found += novel
        requests = [neighbour for shader in novel for neighbour in shader.request.neighbours()]
    return list(_cover(found, frozenset()))


def _cases(package: ModuleType, op_id: str) -> Iterator[Case]:
    declared = {tunable.name for tunable in package.load(op_id).definition.tunables}
    for case in (*cases_of(op_id), *benchmarks_of(op_id).cases):
        yield replace(case, tunables={k: v for k, v in case.tunables.items() if k in declared})


def _new_shaders(request: Request, rendered: set[Hashable]) -> Iterator[Shader]:
    package = request.package
    try:
        plan = request.plan()
    # The values of a host input may not fit another dtype.
    except (package.ArgumentError, package.NoVariantError, package.PlanError, OverflowError):
        return
    for step in plan.passes:
        if step.runs and (key := (plan.variant, step.name, step.code_key)) not in rendered:
            rendered.add(key)
            yield Shader(plan.variant, step.name, step.wgsl, request)


def _cover(shaders: Iterable[Shader], known: frozenset[Hashable]) -> Iterator[Shader]:
    """Greedy set cover: each time the shader with the most code that is still missing."""
    missing = {shader: rest for shader in dict.fromkeys(shaders) if (rest := shader.code - known)}
    while missing:
        best = max(missing, key=lambda shader: len(missing[shader]))
        yield best
        missing = {shader: rest for shader, code in missing.items() if (rest := code - best.code)}
