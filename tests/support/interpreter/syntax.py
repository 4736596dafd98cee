"""Parses an expression into nested tuples, each led by its kind."""

import re
from functools import cache

from .values import UNDEFINED, EvaluationError

_TOKEN = re.compile(
    r"""\d+(?:\.\d+)? | \w+ | "(?:\\.|[^"\\])*" | '(?:\\.|[^'\\])*' | \*\* | // | [<>=!]= | \S""",
    re.VERBOSE | re.DOTALL,
)
_ESCAPES = dict(zip("ntrbfv'\"\\", "\n\t\r\b\f\v'\"\\", strict=True))
_LITERALS = {"true": True, "false": False, "none": None, "True": True, "False": False, "None": None}
_COMPARISONS = ("==", "!=", "<", "<=", ">", ">=", "in", "not in")
_LEVELS = (
    ("or",),
    ("and",),
    ("not",),
    _COMPARISONS,
    ("+", "-", "~"),
    ("*", "/", "//", "%"),
    ("**",),
)
_END = ""


@cache
def parse(text):
    parser = _Parser(text)
    tree = parser.conditional()
    parser.expect(_END)
    return tree


def free_names(tree):
    """The bare names that must exist before `tree` is evaluated, and those merely tested for."""
    match tree:
        case ("literal", _):
            return
        case ("name", name):
            yield name, True
        case ("test", ("name", name), "defined" | "undefined"):
            yield name, False
        case ("comprehension", entry, clauses):
            bound = {name for names, _, _ in clauses for name in names}
            parts = [entry, *(part for _, *parts in clauses for part in parts)]
            yield from (found for found in free_names(parts) if found[0] not in bound)
        case tuple() | list():
            for child in tree:
                yield from free_names(child)


class _Parser:
    def __init__(self, text):
        self.text = text
        self.tokens = [_END, *reversed(_TOKEN.findall(text))]

    def fail(self):
        raise EvaluationError(f"cannot parse {self.text!r}")

    def accept(self, *choices):
        for choice in choices:
            words = choice.split(" ")[::-1]
            if self.tokens[-len(words) :] == words:
                del self.tokens[-len(words) :]
                return choice
        return None

    def expect(self, token):
        if self.accept(token) is None:
            self.fail()

    def word(self):
        return self.tokens.pop() if self.tokens[-1].isidentifier() else self.fail()

    def until(self, closer, item):
        items = []
        while not self.accept(closer):
            items.append(item())
            if self.tokens[-1] != closer:
                self.expect(",")
        return items

    def conditional(self):
        value = self.binary()
        if not self.accept("if"):
            return value
        test = self.binary()
        otherwise = self.conditional() if self.accept("else") else ("literal", UNDEFINED)
        return "if", test, value, otherwise

    def binary(self, level=0):
        if level == len(_LEVELS):
            return self.tested()
        if _LEVELS[level] == ("not",):
            return ("not", self.binary(level)) if self.accept("not") else self.binary(level + 1)
        tree = self.binary(level + 1)
        while operator := self.accept(*_LEVELS[level]):
            tree = "binary", operator, tree, self.binary(level + 1)
        return tree

    def tested(self):
        tree = self.filtered()
        while operator := self.accept("is not", "is"):
            tree = "test", tree, self.word()
            if operator == "is not":
                tree = "not", tree
        return tree

    def filtered(self):
        tree = self.signed()
        while self.accept("|"):
            name = self.word()
            arguments = self.until(")", self.conditional) if self.accept("(") else []
            tree = "filter", name, [tree, *arguments]
        return tree

    def signed(self):
        if sign := self.accept("-", "+"):
            return "binary", "*", ("literal", float(sign + "1")), self.signed()
        tree = self.atom()
        while opener := self.accept(".", "(", "["):
            if opener == ".":
                tree = "member", tree, ("literal", self.word())
            elif opener == "(":
                tree = "call", tree, self.until(")", self.argument)
            else:
                tree = self.subscript(tree)
        return tree

    def argument(self):
        if self.tokens[-2:-1] != ["="]:
            return self.conditional()
        name = self.word()
        self.expect("=")
        return "keyword", name, self.conditional()

    def subscript(self, tree):
        def bound():
            return ("literal", UNDEFINED) if self.tokens[-1] in ":]" else self.conditional()

        bounds = [bound()]
        while len(bounds) < 3 and self.accept(":"):
            bounds.append(bound())
        self.expect("]")
        return ("member", tree, bounds[0]) if len(bounds) == 1 else ("slice", tree, bounds)

    def pair(self):
        key = self.conditional()
        self.expect(":")
        return key, self.conditional()

    def entry(self):
        entry, clauses = self.conditional(), []
        while self.accept("for"):
            names, items = self.until("in", self.word), self.binary()
            clauses.append(
                (names, items, self.binary() if self.accept("if") else ("literal", True))
            )
        return ("for", entry, clauses) if clauses else entry

    def atom(self):
        if self.accept("["):
            items = self.until("]", self.entry)
            return (
                ("comprehension", *items[0][1:])
                if items and items[0][0] == "for"
                else ("list", items)
            )
        if self.accept("{"):
            return "map", self.until("}", self.pair)
        if self.accept("("):
            tree = self.conditional()
            if self.accept(","):
                return "list", [tree, *self.until(")", self.conditional)]
            self.expect(")")
            return tree
        token = self.tokens[-1]
        if re.fullmatch(r"[\d.]*\d", token):
            return "literal", float(self.tokens.pop())
        if len(token) > 1 and token[0] in "'\"":
            body = self.tokens.pop()[1:-1]
            return "literal", re.sub(r"\\(.)", lambda m: _ESCAPES.get(m[1]) or self.fail(), body)
        name = self.word()
        return ("literal", _LITERALS[name]) if name in _LITERALS else ("name", name)
