"""Drops a function's unread locals, inlines those that are only handed on, and names the rest."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import replace

from ..syntax.nodes import Apply, Expr, Invoke, Ref, Symbol, symbols_in, walk
from .functions import REFUSING_HELPERS
from .naming import ANNOTATION_NAMES, Names, functions_in, snake_case
from .resolved import Body, Derive, Part, Pass, Repeat, Splice, TemplateUse

BODY_NAMES = (
    *("c", "self", "passes", "require", "read", "write", "uniform", "u32", "i32", "f32"),
    *("text", "grid", "folded_grid", "balanced_grid", "repeat", *ANNOTATION_NAMES),
    *("thread_grid", "balanced_thread_grid"),
)
_VERBS_OF_PYTHON = ("filter", "map", "max", "min", "open", "round", "slice", "sum")
"""Likely names of passes, which would hide a built-in function."""


def checks_the_request(derive: Derive) -> bool:
    return any(isinstance(p, Apply) and p.function in REFUSING_HELPERS for p in walk(derive.value))


def _count_reads(expressions: Iterable[Expr]) -> Counter[Symbol]:
    return Counter(symbol for expression in expressions for symbol in symbols_in(expression))


def _drop_unread(body: Body) -> None:
    reads = _count_reads(body.results())
    body.scratch = [scratch for scratch in body.scratch if reads[scratch.symbol]]
    reads += _count_reads(scratch.shape for scratch in body.scratch)
    reads.update(step.count.symbol for step in body.all_steps() if isinstance(step, Repeat))
    live = set()
    for derive in reversed(body.locals()):
        if reads[derive.symbol] or checks_the_request(derive):
            live.add(derive.symbol)
            reads.update(symbols_in(derive.value))
    _keep(body, lambda derive: derive.symbol in live)


def _keep(body: Body, wanted: Callable[[Derive], bool]) -> None:
    for owner in body.derive_owners():
        owner.derives = list(filter(wanted, owner.derives))


def _inline_arguments(body: Body) -> None:
    """The keyword that such a local is passed under names it as well."""
    reads = _count_reads(body.expressions())
    derives = (derive for owner in body.derive_owners() for derive in owner.derives)
    plain = (derive for derive in derives if not (derive.description or derive.symbol.type.record))
    once = {derive.symbol: derive.value for derive in plain if reads[derive.symbol] == 1}
    inlined = set()

    def argument(value: Expr) -> Expr:
        if isinstance(value, Ref) and value.symbol in once:
            inlined.add(value.symbol)
            return once[value.symbol]
        return value

    shader = [body.shader] if isinstance(body, Part) else []
    for user in (*shader, *(step.shader for step in body.passes()), *body.all_steps()):
        if isinstance(user, TemplateUse):
            user.values = {name: argument(value) for name, value in user.values.items()}
        elif isinstance(user, Splice) and isinstance(user.call, Invoke):
            user.call = replace(user.call, arguments=tuple(map(argument, user.call.arguments)))
    _keep(body, lambda derive: derive.symbol not in inlined)


def tidy(body: Body) -> None:
    _drop_unread(body)
    _inline_arguments(body)
    _name_locals(body)


def _name_locals(body: Body) -> None:
    parameters = body.signature.parameters.values() if isinstance(body, Part) else ()
    taken = [*BODY_NAMES, *functions_in(body.expressions()), *(p.name for p in parameters)]
    names = Names(taken)

    def name(symbol: Symbol, alternative: str) -> None:
        own = snake_case(symbol.source_name)
        symbol.name = names.claim(own, snake_case(alternative.format(own)))

    for derive in body.leading_locals():
        name(derive.symbol, "{}_value")
    for scratch in body.scratch:
        name(scratch.symbol, "{}_scratch")
    for group in body.all_steps():
        if isinstance(group, Repeat):
            name(group.index, "{}_index")
            name(group.count.symbol, "{}")
    for step in body.all_steps():
        if not isinstance(step, Repeat):
            owner = snake_case(step.source.id) if isinstance(step, Pass) else "pass"
            for derive in step.derives:
                name(derive.symbol, owner + "_{}")
        if isinstance(step, Pass):
            names.reserve(_VERBS_OF_PYTHON)
            name(step.symbol, "{}_pass")
