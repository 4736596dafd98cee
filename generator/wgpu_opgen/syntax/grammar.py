"""Jinja2's parser, with the precedence of the format's loader and with our extensions."""

from collections.abc import Iterator
from typing import Any

import jinja2
from jinja2 import nodes
from jinja2.lexer import TokenStream
from jinja2.parser import Parser

_ENVIRONMENT = jinja2.Environment(
    trim_blocks=True, lstrip_blocks=True, extensions=["jinja2.ext.loopcontrols"]
)
_COMPARISONS = ("eq", "ne", "lt", "lteq", "gt", "gteq")
_KEYWORDS = ("and", "or", "if", "else", "in", "is", "not", "for")
RECORD = "record "
FUNCTION = "function "
"""A record or a function is parsed as a macro whose name has this in front."""
RETURN = "return value"
"""`return` is parsed as setting this, which no template can name."""
COMPREHENSION = "list comprehension"
"""One is parsed as a call of this, with the entry and then a `for` statement for each clause."""


class _LoaderParser(Parser):
    def parse_statement(self) -> nodes.Node | list[nodes.Node]:
        keyword = self.stream.current
        if self.stream.skip_if("name:return"):
            target = nodes.Name(RETURN, "store")
            return nodes.Assign(target, self.parse_expression(), lineno=keyword.lineno)
        if not keyword.test_any("name:record", "name:function"):
            return super().parse_statement()
        definition = nodes.Macro(lineno=next(self.stream).lineno)
        definition.name = f"{keyword.value} {self.stream.expect('name').value}"
        self.parse_signature(definition)
        definition.body = self.parse_statements((f"name:end{keyword.value}",), drop_needle=True)
        return definition

    def parse_list(self) -> Any:
        at = self.stream.expect("lbracket").lineno
        items: list[nodes.Node] = []
        while self.stream.current.type != "rbracket":
            items.append(self.parse_expression())
            if len(items) == 1 and self.stream.current.test("name:for"):
                while self.stream.skip_if("name:for"):
                    items.append(self._parse_clause())
                self.stream.expect("rbracket")
                callee = nodes.Name(COMPREHENSION, "load")
                return nodes.Call(callee, items, [], None, None, lineno=at)
            if self.stream.current.type != "rbracket":
                self.stream.expect("comma")
        self.stream.expect("rbracket")
        return nodes.List(items, lineno=at)

    def _parse_clause(self) -> nodes.For:
        at = self.stream.current.lineno
        target = self.parse_assign_target(extra_end_rules=("name:in",))
        self.stream.expect("name:in")
        items = self.parse_or()
        test = self.parse_or() if self.stream.skip_if("name:if") else None
        return nodes.For(target, items, [], [], test, False, lineno=at)

    def parse_signature(self, node: nodes.Macro | nodes.CallBlock) -> None:
        """A parameter may have a type, as in Python. It is then a keyword with that as value."""
        parameters: list[Any] = []
        node.args, node.defaults = parameters, []
        self.stream.expect("lparen")
        while self.stream.current.type != "rparen":
            name = self.parse_assign_target(name_only=True)
            typed = self.stream.skip_if("colon")
            parameters.append(nodes.Keyword(name.name, self.parse_expression()) if typed else name)
            if self.stream.skip_if("assign"):
                node.defaults.append(self.parse_expression())
            elif node.defaults:
                self.fail("non-default argument follows default argument")
            if self.stream.current.type != "rparen":
                self.stream.expect("comma")
        self.stream.expect("rparen")

    def parse_compare(self) -> nodes.Expr:
        """Comparisons associate to the left; they do not chain."""
        left = self.parse_math1()
        while True:
            token = self.stream.current
            if token.type in _COMPARISONS or token.test("name:in"):
                op = "in" if token.type == "name" else token.type
            elif token.test("name:not") and self.stream.look().test("name:in"):
                op = "notin"
                next(self.stream)
            else:
                return left
            next(self.stream)
            left = nodes.Compare(left, [nodes.Operand(op, self.parse_math1())], lineno=token.lineno)

    def parse_math1(self) -> nodes.Expr:
        """`~` is level with `+` and `-`."""
        left = self.parse_math2()
        while self.stream.current.type in ("add", "sub", "tilde"):
            token = next(self.stream)
            right = self.parse_math2()
            if token.type == "tilde":
                left = nodes.Concat([left, right], lineno=token.lineno)
            else:
                kind = nodes.Add if token.type == "add" else nodes.Sub
                left = kind(left, right, lineno=token.lineno)
        return left

    def parse_test(self, node: nodes.Expr) -> nodes.Expr:
        """Jinja2 would take the `if` of `a is defined if b else c` for the test's argument."""
        token = next(self.stream)
        negated = self.stream.skip_if("name:not")
        name = self.stream.expect("name")
        arguments: list[nodes.Expr] = []
        if self.stream.current.type == "lparen":
            arguments = self.parse_call_args()[0]
        elif self.stream.current.type in ("integer", "float", "string") or (
            self.stream.current.type == "name" and self.stream.current.value not in _KEYWORDS
        ):
            arguments = [self.parse_postfix(self.parse_primary())]
        test = nodes.Test(node, name.value, arguments, [], None, None, lineno=name.lineno)
        return nodes.Not(test, lineno=token.lineno) if negated else test


def parse_template(text: str) -> nodes.Template:
    return _LoaderParser(_ENVIRONMENT, text).parse()


def parse_expression(text: str) -> nodes.Expr:
    """Where Jinja2 keeps a line number, in nodes and errors, the result has an offset."""
    parser = _LoaderParser(_ENVIRONMENT, "")
    tokens = _ENVIRONMENT.lexer.wrap(_tokens_with_offsets(text))
    parser.stream = TokenStream(tokens, None, None)
    expression = parser.parse_expression()
    if not parser.stream.eos:
        parser.fail(f"unexpected {parser.stream.current.value!r}")
    return expression


def _tokens_with_offsets(text: str) -> Iterator[tuple[int, str, str]]:
    offset = 0
    try:
        for _, kind, value in _ENVIRONMENT.lexer.tokeniter(text, None, state="variable"):
            if kind == "float" and "e" in value.lower():
                raise jinja2.TemplateSyntaxError("a number has no exponent form: write it out", 0)
            if kind == "variable_end":
                raise jinja2.TemplateSyntaxError("unexpected '}'", 0)
            yield offset, kind, value
            offset += len(value)
    except jinja2.TemplateSyntaxError as error:
        raise jinja2.TemplateSyntaxError(error.message or "", offset) from None
