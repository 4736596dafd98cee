"""Finds the constructs that JavaScript's Jinja renders differently from Jinja2.

We follow Jinja2. A published template was tested only in JavaScript, so there they are refused.
"""

from collections.abc import Iterator

from ..syntax.nodes import Const
from .template_code import Code, For, If, Jump, Write, statements_in

SET_IN_LOOP = (
    "{} is read in a loop before the loop sets it, which Jinja2 and JavaScript's Jinja render "
    "differently: keep it in a namespace"
)
TEXT_BEFORE_JUMP = (
    "text is written before {}, which Jinja2 keeps and JavaScript's Jinja drops: jump first"
)


def jumps_after_text(code: Code) -> Iterator[Jump]:
    found: list[Jump] = []
    for statement in statements_in(code):
        if isinstance(statement, For):
            _may_write(statement.body, False, found)
    return iter(found)


def _may_write(code: Code, written: bool, found: list[Jump]) -> bool:
    """Whether text may have been written by the end of `code`, on a path that does not jump."""
    for statement in code:
        match statement:
            case Jump():
                found += [statement] * written
                return False
            case If(_, then, otherwise):
                written = any(
                    [_may_write(then, written, found), _may_write(otherwise, written, found)]
                )
            case Write(Const(str(text))):
                written |= not text.isspace()
            case Write() | For():
                written = True
    return written
