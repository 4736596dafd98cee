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
from .helpers import helpers
from .values import UNDEFINED, EvaluationError

_INCLUDE = r"""\{%-?\s*include\s+["']([^"']+)["']\s*-?%\}"""
_INCLUDES = re.compile(rf"^[ \t]*{_INCLUDE}[ \t]*(?:\n|\Z)|{_INCLUDE}", re.MULTILINE)


def render(step, folders):
    """The WGSL of the pass `step`, from the first of `folders` that has each file."""
    return render_text(_source(step.template, [Path(folder) for folder in folders]), step.context)


def render_text(text, context):
    """Renders a template that has no includes."""
    context = _to_jinja(helpers() | context)
    return _compile(text).render({"source": context} | context)


def _source(name, folders):
    def included(match):
        target = match[1] or match[2]
        if target.startswith("."):
            target = posixpath.normpath(posixpath.join(posixpath.dirname(name), target))
        return _source(target, folders)

    for folder in folders:
        if (folder / name).is_file():
            return _INCLUDES.sub(included, (folder / name).read_text("utf-8-sig"))
    raise FileNotFoundError(name)


def _to_jinja(value):
    if value is UNDEFINED:
        return jinja2.ChainableUndefined()
    if isinstance(value, dict):
        return {key: _to_jinja(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_to_jinja(item) for item in value]
    if callable(value):
        return lambda *arguments: _to_jinja(value(*map(_from_jinja, arguments)))
    return values.plain(value)


def _from_jinja(value):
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
_ENVIRONMENT.globals["range"] = lambda *bounds: list(range(*bounds))
_ENVIRONMENT.filters |= {
    "fmod": _remainder,
    "int": lambda x: values.plain(values.floor(values.to_number(x))),
    "join": lambda items, separator="": separator.join(map(values.to_text, items)),
    "reverse": lambda items: list(items)[::-1],
    "string": _printed,
}


@cache
def _compile(text):
    tree = _JavaScriptOperators().visit(_ENVIRONMENT.parse(text))
    return _ENVIRONMENT.from_string(tree.set_lineno(1).set_environment(_ENVIRONMENT))
