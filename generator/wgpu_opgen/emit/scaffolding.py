"""Renders the Jinja templates in scaffold/, for files that are mostly fixed text."""

import json
import re
from typing import Any

import jinja2


def _markdown(text: object) -> str:
    """One line in which markup and table bars are only text. Code spans are kept."""
    pieces = re.split(r"(`[^`]+`)", " ".join(str(text).split()))
    pieces[::2] = (re.sub(r"[\\`*<\[]", r"\\\g<0>", piece) for piece in pieces[::2])
    return "".join(pieces).replace("|", "\\|")


def _code(text: object) -> str:
    return _markdown(f"`{str(text).replace('`', chr(39))}`")


_ENVIRONMENT = jinja2.Environment(
    loader=jinja2.PackageLoader(__package__, "scaffold"),
    undefined=jinja2.StrictUndefined,
    trim_blocks=True,
    lstrip_blocks=True,
    keep_trailing_newline=True,
)
_ENVIRONMENT.filters |= {"markdown": _markdown, "code": _code, "quoted": json.dumps}


def render(template: str, /, **values: Any) -> str:
    return _ENVIRONMENT.get_template(f"{template}.jinja").render(values)
