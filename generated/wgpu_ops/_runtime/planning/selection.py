"""Tries an op's variants in order, and remembers why each one declined."""

import sys
from collections.abc import Callable
from dataclasses import dataclass
from types import CodeType
from typing import Any

from ..language.errors import ArgumentError, PlanError
from ..language.values import EVALUATION_ERRORS, why
from .bindings import Storage, Uniform
from .call import BaseCall, DeriveError
from .plan import Plan

Variant = Callable[[Any], Plan]


class Declined(Exception):
    """A guard does not hold."""


class _Demoted(Exception):
    pass


def require(condition: object) -> None:
    """Declines the request unless `condition` is exactly True."""
    if condition is not True:
        raise Declined


@dataclass(frozen=True)
class Decline:
    """Why a variant, or the op's own `select`, passed."""

    variant: str | None
    code: CodeType
    """Of the function that holds the guard."""
    line: int | None = None
    """The line of the guard that decided."""
    demoted: bool = False
    error: str | None = None
    """Set where the guard could not be evaluated, or no guard is at fault."""


class Selection:
    """One run of an op's `select`. Afterwards `plan` is None if every variant declined."""

    def __init__(self, call: BaseCall) -> None:
        self.call = call
        self.plan: Plan | None = None
        self.declines: list[Decline] = []
        self._accept_demoted = call._settings.variant is not None
        self._demoting_line: int | None = None
        self._committed = False
        self._variants_reached = False
        call._selection = self
        select = call._definition.select
        try:
            self.plan = select(call)
        except DeriveError as error:
            self.declines.append(Decline(None, error.function.__code__, error=str(error)))
        except (Declined, *EVALUATION_ERRORS) as error:
            # An ArgumentError already tells the caller what to change.
            if not self._variants_reached and not isinstance(error, ArgumentError):
                self.declines.append(_decline(None, select, error))
            elif not isinstance(error, Declined):
                raise

    def demote_if(self, condition: object) -> None:
        if condition is True and self._demoting_line is None:
            self._demoting_line = sys._getframe(2).f_lineno

    def commit(self) -> None:
        if self._demoting_line is not None and not self._accept_demoted:
            raise _Demoted
        self._committed = True

    def first_match(self, variants: tuple[Variant, ...]) -> Plan:
        self._variants_reached = True
        self.call._derive_all()
        by_id = self.call._definition.variants
        ids = {function: name for name, function in by_id.items()}
        for function in variants:
            forced = self.call._settings.variant
            if forced in (None, ids[function]) and (plan := self._try(ids[function], function)):
                return plan
        self._accept_demoted = True
        for decline in [decline for decline in self.declines if decline.demoted]:
            self.declines.remove(decline)
            if plan := self._try(str(decline.variant), by_id[str(decline.variant)]):
                return plan
        raise Declined

    def _try(self, name: str, function: Variant) -> Plan | None:
        self._committed, self._demoting_line = False, None
        try:
            plan = function(self.call)
        except _Demoted:
            self.declines.append(
                Decline(name, function.__code__, self._demoting_line, demoted=True)
            )
        except (Declined, DeriveError, *EVALUATION_ERRORS) as error:
            if self._committed:
                raise PlanError(f"variant {name} cannot be planned: {why(error)}") from error
            self.declines.append(_decline(name, function, error))
        else:
            excess = self._excess_buffers(plan)
            if excess is None:
                return plan
            self.declines.append(Decline(name, function.__code__, error=excess))
        return None

    def _excess_buffers(self, plan: Plan) -> str | None:
        limits = self.call.device.limits
        for step in plan.passes:
            for kind, limit in (
                (Storage, limits.max_storage_buffers_per_shader_stage),
                (Uniform, limits.max_uniform_buffers_per_shader_stage),
            ):
                count = sum(isinstance(binding, kind) for binding in step.bindings)
                if count > limit:
                    buffers = f"{count} {kind.__name__.lower()} buffers"
                    return f"{step.name} binds {buffers}, and the device allows {limit}"
        return None


def first_match(call: BaseCall, *variants: Variant) -> Plan:
    """The plan of the first variant whose guards hold and whose buffers the device can bind."""
    return call._selection.first_match(variants)


def _decline(name: str | None, function: Variant, error: Exception) -> Decline:
    traceback = error.__traceback__
    while traceback and traceback.tb_frame.f_code is not function.__code__:
        traceback = traceback.tb_next
    # `select` leaves a strategy's guards to its `check`.
    inner = traceback and traceback.tb_next
    if name is None and inner and inner.tb_frame.f_code.co_name == "check":
        traceback = inner
    code, line = (
        (traceback.tb_frame.f_code, traceback.tb_lineno) if traceback else (function.__code__, None)
    )
    return Decline(name, code, line, error=None if isinstance(error, Declined) else why(error))
