"""A direct reading of the manifest format, the oracle for generated code.

It imports nothing from the generator, so that the two cannot share a mistake.
"""

from .expressions import evaluate
from .linking import load
from .passes import Binding, Pass, Scratch
from .planning import Plan, plan
from .templates import render, render_text
from .values import UNDEFINED, EvaluationError, Refused

__all__ = [
    "UNDEFINED",
    "Binding",
    "EvaluationError",
    "Pass",
    "Plan",
    "Refused",
    "Scratch",
    "evaluate",
    "load",
    "plan",
    "render",
    "render_text",
]
