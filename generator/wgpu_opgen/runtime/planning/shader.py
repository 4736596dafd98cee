"""The base of compiled templates, and what WebGPU's WGSL needs in order to run on wgpu."""

import math
import re
from typing import ClassVar

from ..language.errors import PlanError
from ..language.values import EVALUATION_ERRORS, EvaluationError, Record, plain
from .wgsl import declares, without_comments
from .workgroup_memory import zeroed

# These patterns cost more than rendering does, so a search for plain text comes before each.
_USES_F16 = re.compile(r"\b(?:f16|(?:vec[234]|mat[234]x[234])h|\d+\.?(?:[eEpP]\d+)?h)\b")
_HALF_SUFFIX = re.compile(r"h(?<=[\d.]h)")
_DIRECTIVE = re.compile(r"(?:^|(?<=;))[ \t]*(enable|requires)\s+([\w\s,]+);", re.MULTILINE)
_BUILT_IN = {"enable": "subgroups", "requires": "subgroup_id"}
_NOT_FINITE_WORDS = "NaN", "Infinity", "nan", "inf"
_NOT_FINITE = re.compile(rf"(?<![\w.])({'|'.join(_NOT_FINITE_WORDS)})[uifh]?\b")

_ELECT = "\n\nfn subgroupElect() -> bool { return subgroupExclusiveAdd(1u) == 0u; }\n"


class Shader:
    """A template with its values. Subclasses are frozen dataclasses with a field for each."""

    template: ClassVar[str]

    def __post_init__(self) -> None:
        # A derived `8 / 4` must print as 2.
        vars(self).update(plain(vars(self)))

    def __str__(self) -> str:
        """The `repr`, made once. Unlike equality, it tells 1 from True as a template does."""
        # Under a name that no field can have.
        text: str = vars(self).get(" repr") or vars(self).setdefault(" repr", repr(self))
        return text

    def render(self, declarations: str) -> str:
        """The template's own text, given that of `env.wgsl.resourceDeclarations`."""
        raise PlanError(f"{self.template} is not part of a package generated with --plan-only")

    def wgsl(self, declarations: str) -> str:
        try:
            source = self.render(declarations)
            self._check_numbers(without_comments(source))
            return for_wgpu(source)
        except (*EVALUATION_ERRORS, NameError, RecursionError) as error:
            raise PlanError(f"{self.template} cannot be rendered: {error}") from error

    def not_finite(self) -> list[str]:
        """The values that hold NaN or an infinity, which a template may test but not print."""
        if "nan" not in (text := str(self)) and "inf" not in text:
            return []
        return [name for name, value in vars(self).items() if not _is_finite(value)]

    def _check_numbers(self, code: str) -> None:
        if not any(word in code for word in _NOT_FINITE_WORDS):
            return
        for number in _NOT_FINITE.finditer(code):
            if not declares(code, number[0]):
                values = (f"; {name} is {vars(self)[name]}" for name in self.not_finite())
                statement = " ".join(_line_at(code, number.start()).split())
                raise EvaluationError(f"`{statement}` needs a finite number{''.join(values)}")


def _is_finite(value: object) -> bool:
    if isinstance(value, Record):
        value = vars(value)
    if isinstance(value, tuple | dict):
        return all(map(_is_finite, value.values() if isinstance(value, dict) else value))
    return not isinstance(value, float) or math.isfinite(value)


def _line_at(code: str, position: int) -> str:
    return code[:position].rpartition("\n")[2] + code[position:].partition("\n")[0]


def for_wgpu(source: str) -> str:
    """Makes a shader that was written for WebGPU mean the same to wgpu."""
    return with_directives(zeroed(_with_elect(source)))


def _with_elect(source: str) -> str:
    """wgpu lacks `subgroupElect`, which is true in the lowest active invocation."""
    if "subgroupElect" not in source:
        return source
    code = without_comments(source)
    is_missing = re.search(r"\bsubgroupElect\b", code) and not declares(code, "subgroupElect")
    return source + _ELECT if is_missing else source


def with_directives(source: str) -> str:
    """Enables f16 where it is used. wgpu has subgroups built in and rejects their directives."""

    def without_subgroups(directive: re.Match[str]) -> str:
        keyword = directive[1]
        names = [name for name in re.findall(r"\w+", directive[2]) if name != _BUILT_IN[keyword]]
        return f"{keyword} {', '.join(names)};" if names else ""

    if any(keyword in source for keyword in _BUILT_IN):
        source = _DIRECTIVE.sub(without_subgroups, source)
    code = without_comments(source)
    if not (("f16" in code or _HALF_SUFFIX.search(code)) and _USES_F16.search(code)):
        return source
    directives = _DIRECTIVE.findall(code) if "enable" in code else ()
    enabled = re.findall(r"\w+", " ".join(names for _, names in directives))
    return source if "f16" in enabled else "enable f16;\n" + source


class Template(Shader):
    """Stands in for a compiled template in a package generated with --plan-only."""

    def __init__(self, template: str, /, **values: object) -> None:
        vars(self).update(template=template)
        self.values = plain(values)

    def not_finite(self) -> list[str]:
        """None that matter, for nothing is printed."""
        return []

    def __repr__(self) -> str:
        return f"Template({self.template!r}, **{self.values})"
