"""Why a request gets its plan, or none. It comes from the same run of `select` as the plan."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass

from ..language.values import plain
from .diagnosis import Cause, causes, shown_path
from .plan import Plan
from .selection import Selection
from .source_view import SourceView


@dataclass(frozen=True)
class PassedOver:
    variant: str | None
    """None where one of the op's own guards refused the request before any variant saw it."""
    demoted: bool
    causes: tuple[Cause, ...]
    """The first one decided. The others do not hold either."""


@dataclass(frozen=True)
class Explanation:
    """Print it, or read `plan` (None if no variant accepts) and `passed_over`."""

    op: str
    request: str
    plan: Plan | None
    passed_over: tuple[PassedOver, ...]
    file: str
    """The op's module, from the package's parent folder."""
    since_version: int | None = None

    @classmethod
    def of(cls, selection: Selection) -> "Explanation":
        call = selection.call
        view = SourceView(call)
        settings = call._settings
        values = {**settings.attributes, **call._request.args, **settings.tunables}
        host = {name: f" = {list(values)}" for name, values in call._request.host_values.items()}
        parts = [f"{key}: {spec}{host.get(key, '')}" for key, spec in call._request.inputs.items()]
        parts += [f"{name}={value!r}" for name, value in values.items() if value is not None]
        parts += [f"variant={settings.variant!r}"] if settings.variant else []
        passed_over = tuple(
            PassedOver(decline.variant, decline.demoted, tuple(causes(view, decline)))
            for decline in selection.declines
        )
        op = call._definition
        file = shown_path(op.select.__code__.co_filename)
        return cls(op.name, ", ".join(parts), selection.plan, passed_over, file, op.since_version)

    def common_cause(self) -> Cause:
        """The cause that most variants share; of several, the one met first."""
        by_variant = [{str(cause): cause for cause in entry.causes} for entry in self.passed_over]
        counts = Counter(text for found in by_variant for text in found)
        ((text, _),) = counts.most_common(1)
        return next(found[text] for found in by_variant if text in found)

    def refusal(self) -> str:
        headline = f"{self.op}: {self.common_cause()}"
        return "\n".join([headline, f"request: {self.request}", *self._passed_over_lines()])

    def __str__(self) -> str:
        if self.plan is None:
            return self.refusal()
        since = f", since opset {self.since_version}" if self.since_version else ""
        lines = [f"{self.op}({self.request}){since}", f"variant {self.plan.variant}"]
        for step in self.plan.passes:
            grid = " x ".join(map(str, step.dispatch)) + " workgroups" if step.runs else "skipped"
            lines.append(f"  pass {step.name}: {step.shader.template}, {grid}")
        for scratch in self.plan.scratch:
            layout = f"{scratch.dtype}{list(plain(scratch.shape))}"
            lines.append(f"  scratch {scratch.name}: {layout}, {scratch.nbytes} bytes")
        lines += [f"  output {name}: {port.spec}" for name, port in self.plan.outputs.items()]
        lines += self._port_notes(self.plan)
        return "\n".join([*lines, *self._passed_over_lines()])

    __repr__ = __str__

    @staticmethod
    def _port_notes(plan: Plan) -> Iterator[str]:
        """What the runtime does around the passes."""
        yield from (f"  {check}" for check in plan.checks)
        for name, port in {**plan.inputs, **plan.outputs}.items():
            if port.widened:
                yield f"  {name} is widened on each call, to {port.nbytes} bytes: it is not packed"

    def _passed_over_lines(self) -> Iterator[str]:
        """Variants that failed on the same clause share an entry."""
        groups: dict[object, list[PassedOver]] = {}
        for entry in self.passed_over:
            cause = entry.causes[0]
            groups.setdefault((str(cause), cause.place), []).append(entry)
        for entries in groups.values():
            cause = entries[0].causes[0]
            names = ", ".join(entry.variant for entry in entries if entry.variant)
            verb = "demoted" if entries[0].demoted else "passed over"
            # Without names it is the op's own guard, whose cause is the headline.
            yield f"{verb} {names}\n  {cause}" if names else "refused before any variant"
            if cause.line is not None:
                through = f", in {' > '.join(cause.through)}" if cause.through else ""
                yield f"  at {cause.file}:{cause.line}{through}"
