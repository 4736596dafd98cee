"""Renders a pass's template with Jinja2, printing values as the loader does."""

import json
import posixpath
import re
from functools import cache
from pathlib import Path

import jinja2
from jinja2 import nodes
from jinja2.visitor import NodeTransformer

from . import values
from .comprehensions import ComprehendingParser
from .helpers import helpers
from .values import UNDEFINED, EvaluationError

_INCLUDE = r"""\{%-?\s*include\s+["']([^"']+)["']\s*-?%\}"""
_INCLUDES = re.compile(rf"^[ \t]*{_INCLUDE}[ \t]*(?:\n|\Z)|{_INCLUDE}", re.MULTILINE)
_IMPORT = re.compile(r"""\{%(-?)\s*from\s+["']([^"']+)["']\s+import\s([\w\s,]+?)(-?)%\}""")
_COMMENT = re.compile(r"\{#.*?#\}", re.DOTALL)
_MACRO = re.compile(r"(\{%-?\s*macro\s+\w+\s*)\((.*?)\)\s*(-?%\})", re.DOTALL)
_DEFINITION = re.compile(
    r"\{%-?\s*(record|function)\s+(\w+)\s*\((.*?)\)\s*-?%\}(.*?)\{%-?\s*end\1\s*-?%\}", re.DOTALL
)
_RETURN = re.compile(r"(\{%-?\s*)return\b")
_TYPE_OR_STRING = re.compile(r"""'[^']*'|"[^"]*"|(\w+)\s*:\s*([\w\[\]]+)""")


def render(step, folders):
    """The WGSL of the pass `step`, from the first of `folders` that has each file."""
    text, imports = _linked(step.template, _searched(folders))
    return render_text(text, step.context, imports)


def render_text(text, context, imports=None):
    """Renders a template that has no includes or imports."""
    context = _to_jinja(helpers() | context)
    return _compile(text).render({"source": context} | context | (imports or {}))


def imported(path, names, folders):
    """Definitions of a library, for a manifest's expressions to call."""

    def for_expressions(function):
        def call(*given, **named):
            try:
                return _from_jinja(function(*_to_jinja(given), **_to_jinja(named)))
            except jinja2.UndefinedError as error:
                raise EvaluationError(str(error)) from error

        return call

    library = _library(path, _searched(folders))
    return {name: for_expressions(library[name]) for name in names}


def _searched(folders):
    """The last of `folders` is that of the shaders. Ops with no templates share its libraries."""
    *own, shaders = map(Path, folders)
    return (*(each for each in own if any(each.rglob("*.jinja"))), shaders, shaders / "published")


def _linked(name, folders):
    """A file's text with its includes pasted in, and what it imports by name."""
    imports = {}

    def found(target):
        if not target.startswith("."):
            return target
        return posixpath.normpath(posixpath.join(posixpath.dirname(name), target))

    def paste(match):
        text, nested = _linked(found(match[1] or match[2]), folders)
        imports.update(nested)
        return text

    def take(match):
        library = _library(found(match[2]), folders)
        imports.update({key: library[key] for key in re.findall(r"\w+", match[3])})
        return f"{{#{match[1]} {match[4]}#}}"  # a comment trims white space as a statement does

    for folder in folders:
        if (folder / name).is_file():
            text = (folder / name).read_text("utf-8-sig")
            return _INCLUDES.sub(paste, _IMPORT.sub(take, text)), imports
    raise FileNotFoundError(name)


@cache
def _library(name, folders):
    text, imports = _linked(name, folders)
    names = _to_jinja(helpers()) | {"DISPATCH_FOLD_WIDTH": 65535} | imports
    for kind, defined, signature, body in _DEFINITION.findall(_COMMENT.sub("", text)):
        names[defined] = (_record if kind == "record" else _function)(signature, body, names)
    names |= vars(_compile(_DEFINITION.sub("", text)).make_module(names))
    return names


def _function(signature, body, names):
    make = _record(signature, _RETURN.sub(r"\1set result_ =", body), names)
    return lambda *arguments, **named: _to_jinja(make(*arguments, **named)["result_"])


def _record(signature, body, names):
    """A record is a dict. Jinja2 binds its arguments and runs its body, as those of a macro."""
    members = [
        node.name for node in _parse(f"{{% macro m({signature}) %}}{{% endmacro %}}").body[0].args
    ]
    members += [node.target.name for node in _parse(body).find_all(nodes.Assign)]
    keep = f"{{{{ keep({', '.join(f'{member}={member}' for member in members)}) }}}}"
    template = _compile(f"{{% macro make({signature}) %}}{body}{keep}{{% endmacro %}}")

    def make(*arguments, **named):
        made = {}
        template.make_module(names | {"keep": made.update}).make(*arguments, **named)
        return values.Record({member: _from_jinja(value) for member, value in made.items()})

    return make


def _untyped(match):
    """A macro's header without types, and statements that apply them."""
    opener, signature, closer = match.groups()
    casts = "".join(
        f" %}}{{% set {name} = as_type('{declared}', {name})"
        for name, declared in _TYPE_OR_STRING.findall(signature)
        if name
    )
    return f"{opener}({_TYPE_OR_STRING.sub(lambda m: m[1] or m[0], signature)}){casts} {closer}"


def _as_type(declared, value):
    typed = values.as_type(declared, _from_jinja(value))
    return value if typed is UNDEFINED else typed


def _to_jinja(value):
    if value is UNDEFINED:
        return jinja2.ChainableUndefined()
    if isinstance(value, values.Failed):
        return jinja2.StrictUndefined(str(value.error), exc=EvaluationError)
    if type(value) is dict:
        return {key: _to_jinja(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_jinja(item) for item in value]
    if callable(value):
        return lambda *arguments: _to_jinja(value(*map(_from_jinja, arguments)))
    return values.plain(value)


def _from_jinja(value):
    if isinstance(value, jinja2.StrictUndefined):
        value._fail_with_undefined_error()
    return UNDEFINED if isinstance(value, jinja2.Undefined) else value


def _printed(value):
    if values.is_nullish(_from_jinja(value)):
        return ""
    if isinstance(value, list | tuple | dict):
        return json.dumps(values.plain(value))
    text = values.to_text(value)
    # Whole numbers enter as ints, so a whole float was computed by the template.
    return text + ".0" if isinstance(value, float) and text.lstrip("-").isdigit() else text


def _raise_exception(message):
    raise EvaluationError(message)


def _remainder(a, b):
    result = values.remainder(a, b)
    return values.plain(result) if isinstance(a + b, int) else result


class _JavaScriptOperators(NodeTransformer):
    def visit_Concat(self, node):
        parts = nodes.List([self.visit(part) for part in node.nodes])
        return nodes.Filter(parts, "join", [], [], None, None)

    def visit_Mod(self, node):
        return nodes.Filter(self.visit(node.left), "fmod", [self.visit(node.right)], [], None, None)


_ENVIRONMENT = jinja2.Environment(
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=jinja2.ChainableUndefined,
    finalize=_printed,
    extensions=["jinja2.ext.loopcontrols"],
)
_ENVIRONMENT.globals["raise_exception"] = _raise_exception
_ENVIRONMENT.globals["as_type"] = _as_type
_ENVIRONMENT.globals["range"] = helpers()["range"]
_ENVIRONMENT.filters |= {
    "fmod": _remainder,
    "int": lambda x: values.plain(values.floor(values.to_number(x))),
    "join": lambda items, separator="": separator.join(map(values.to_text, items)),
    "reverse": lambda items: list(items)[::-1],
    "string": _printed,
}


class _Parser(ComprehendingParser):
    def parse_math1(self):
        """In the format `~` is level with `+` and `-`, where Jinja2 binds it more tightly."""
        tree = self.parse_math2()
        while (sign := self.stream.current.type) in ("add", "sub", "tilde"):
            next(self.stream)
            pair = [tree, self.parse_math2()]
            tree = nodes.Concat(pair) if sign == "tilde" else getattr(nodes, sign.title())(*pair)
        return tree


def _parse(text):
    return _Parser(_ENVIRONMENT, _MACRO.sub(_untyped, text), _compile_tree).parse()


@cache
def _compile(text):
    return _compile_tree(_parse(text).body)


def _compile_tree(statements):
    tree = _JavaScriptOperators().visit(nodes.Template(statements))
    return _ENVIRONMENT.from_string(tree.set_lineno(1).set_environment(_ENVIRONMENT))
