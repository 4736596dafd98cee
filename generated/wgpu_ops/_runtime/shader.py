"""The base of compiled templates, and the `enable` directives that wgpu needs."""

import re
from typing import ClassVar

from .errors import PlanError
from .values import EVALUATION_ERRORS, plain

_COMMENT = re.compile(r"//[^\n]*|/\*.*?\*/", re.DOTALL)
_USES_F16 = re.compile(r"\b(?:f16|(?:vec[234]|mat[234]x[234])h|\d+\.?(?:[eEpP]\d+)?h)\b")
_ENABLE = re.compile(r"(?:^|(?<=;))[ \t]*enable\s+([\w\s,]+);", re.MULTILINE)


class Shader:
    """A template with its values. Subclasses are frozen dataclasses with a field for each."""

    template: ClassVar[str]

    def __post_init__(self) -> None:
        # A derived `8 / 4` must print as 2.
        vars(self).update(plain(vars(self)))

    def render(self, declarations: str) -> str:
        """The template's own text, given that of `env.wgsl.resourceDeclarations`."""
        raise PlanError(f"{self.template} is not part of a package generated with --plan-only")

    def wgsl(self, declarations: str) -> str:
        try:
            return with_directives(self.render(declarations))
        except (*EVALUATION_ERRORS, NameError, RecursionError) as error:
            raise PlanError(f"{self.template} cannot be rendered: {error}") from error


def without_comments(source: str) -> str:
    return _COMMENT.sub(" ", source)


def with_directives(source: str) -> str:
    """Enables f16 where it is used. wgpu has subgroups built in and rejects their directive."""

    def without_subgroups(directive: re.Match[str]) -> str:
        names = [name for name in re.findall(r"\w+", directive[1]) if name != "subgroups"]
        return f"enable {', '.join(names)};" if names else ""

    source = _ENABLE.sub(without_subgroups, source)
    code = without_comments(source)
    enabled = re.findall(r"\w+", " ".join(_ENABLE.findall(code)))
    if "f16" not in enabled and _USES_F16.search(code):
        return "enable f16;\n" + source
    return source


class Template(Shader):
    """Stands in for a compiled template in a package generated with --plan-only."""

    def __init__(self, template: str, /, **values: object) -> None:
        vars(self).update(template=template)
        self.values = plain(values)

    def __repr__(self) -> str:
        return f"Template({self.template!r}, **{self.values})"
