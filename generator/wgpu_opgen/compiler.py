"""From source files to `{path: text}`. Nothing is written here, but for the cache."""

import keyword
import re
import sys
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path, PurePosixPath
from typing import Any, NamedTuple

from . import model
from .analysis import resolved, template_code
from .analysis.units import Analysis
from .cache import Cache
from .emit.extension import Base
from .emit.package import package_files, top_level_names
from .emit.unit_files import Emitter, OpEntry, UnitFiles
from .parallel import each
from .problems import Place, Problem, SourceError, fatal
from .reading.discovery import find_manifests
from .reading.sources import Sources

# Starting a worker costs about as much as compiling this many files.
_UNITS_PER_WORKER = 8
# Enough for the deepest expression that `limits` admits, in libcst and black.
_RECURSION_LIMIT = 10_000


class _Task(NamedTuple):
    op: Path
    shared: str | None = None
    """The key of one of the op's strategies or libraries, if that is what to compile."""


@dataclass(frozen=True)
class _Compiled:
    output: UnitFiles
    shared: list[str]
    """The keys of all that it builds on."""
    consulted: dict[Path, str | None]


Outcome = _Compiled | tuple[Problem, ...]
Progress = Callable[[Iterator[Outcome], int], Iterable[Outcome]]


class Compiler:
    """Reads and resolves each shared file once, however many ops build on it."""

    def __init__(self, shaders: Path | None, plan_only: bool = False) -> None:
        self._shaders, self._plan_only = shaders, plan_only
        self._sources = Sources(shaders, plan_only)
        self._analysis = Analysis(top_level_names())

    def __reduce__(self) -> tuple[Any, ...]:
        return Compiler, (self._shaders, self._plan_only)

    def analyse(self, manifest: Path) -> resolved.Unit:
        sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT))
        problems: list[Problem] = []
        try:
            op = self._analysis.unit(self._sources.op(manifest, problems), problems)
        except SourceError as error:
            raise SourceError([*problems, *error.problems]) from None
        except RecursionError:
            raise fatal(Place(manifest), "its macros or definitions nest too deeply") from None
        if problems:
            raise SourceError(problems)
        return op

    def shared(self, path: Path) -> resolved.Unit | template_code.Library:
        """A strategy, family or shader library, apart from any op."""
        unit = self._sources.shared(path)
        if isinstance(unit, model.Library):
            return self._analysis.library(unit)
        return self._analysis.strategy(unit)

    def emit(self, unit: model.Unit, emitter: Emitter) -> UnitFiles:
        """For a strategy or library of an op that has been analysed."""
        if isinstance(unit, model.Library):
            return emitter.library(unit, self._analysis.library(unit))
        return emitter.unit(self._analysis.strategy(unit))


@dataclass
class _Job:
    compiler: Compiler
    emitter: Emitter

    def __post_init__(self) -> None:
        self._shared: dict[str, model.Unit] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return _Job, (self.compiler, self.emitter)

    def __call__(self, task: _Task) -> Outcome:
        try:
            if task.shared not in self._shared:
                op = self.compiler.analyse(task.op)
                self._shared |= {_key_of(unit): unit for unit in model.dependencies(op.kernel)}
        except SourceError as error:
            return error.problems
        unit = self._shared[task.shared] if task.shared else op.kernel
        output = self.compiler.emit(unit, self.emitter) if task.shared else self.emitter.unit(op)
        shared = list(map(_key_of, model.dependencies(unit)))
        return _Compiled(output, shared, model.consulted_for(unit))


def _key_of(unit: model.Unit) -> str:
    """A library has a module for each path that it is imported under."""
    imported_as = unit.template.name if isinstance(unit, model.Library) else ""
    return f"{unit.file.resolve()}:{imported_as}"


def compile_package(
    sources: Iterable[Path],
    shaders: Path | None,
    package: str,
    *,
    plan_only: bool = False,
    extends: str | None = None,
    for_reading: bool = True,
    cache: Cache | None = None,
    progress: Progress | None = None,
) -> dict[str, str]:
    """Every file of the package, by its path from the output folder.

    Raises `SourceError`, which lists the problems of all ops.
    """
    if not re.fullmatch(r"[A-Za-z](\w*[A-Za-z0-9])?", package, re.ASCII) or keyword.iskeyword(
        package
    ):
        raise fatal(Place(Path(package)), "a package needs a name that Python can import")
    if package in ("wgpu", "wgpu_opgen", "docs") or package in sys.stdlib_module_names:
        raise fatal(Place(Path(package)), "a package of this name would hide another")
    if extends and plan_only:
        raise fatal(Place(Path(package)), "--extends and --plan-only do not go together")
    base = Base(extends, package) if extends else None
    job = _Job(Compiler(shaders, plan_only), Emitter(package, for_reading))
    build = _Build(job, cache or Cache(None), (job.emitter, shaders, plan_only), progress)
    manifests = find_manifests(sources)
    ops = build.run([_Task(manifest) for manifest in manifests])
    users = {key: path for path, op in zip(manifests, ops, strict=True) for key in op.shared}
    shared = build.run([_Task(path, key) for key, path in users.items()])
    units = [compiled.output for compiled in (*ops, *shared)]
    if problems := list(clashes(units)):
        raise SourceError(problems)
    if base:
        taken: set[str] = set()
        # Each comes after what it builds on.
        for key, compiled in zip(users, shared, strict=True):
            if taken.issuperset(compiled.shared) and base.take(compiled.output):
                taken.add(key)
                units.remove(compiled.output)
    return package_files(package, units, plan_only, base)


@dataclass(frozen=True)
class _Build:
    job: _Job
    cache: Cache
    options: tuple[object, ...]
    progress: Progress | None

    def run(self, tasks: Sequence[_Task]) -> list[_Compiled]:
        """Compiles those whose sources have changed."""
        keys = {task: ("generate", *self.options, task.shared or task.op) for task in tasks}
        done = {task: _restored(kept) for task in tasks if (kept := self.cache.get(keys[task]))}
        stale = [task for task in tasks if task not in done]
        pending = each(self.job, stale, _UNITS_PER_WORKER)
        outcomes = self.progress(pending, len(stale)) if self.progress else pending
        problems: list[Problem] = []
        for task, outcome in zip(stale, outcomes, strict=True):
            if isinstance(outcome, tuple):
                problems += outcome
            else:
                done[task] = outcome
                kept = asdict(outcome.output), outcome.shared
                self.cache.put(keys[task], outcome.consulted, kept)
        if problems:
            raise SourceError(problems)
        return [done[task] for task in tasks]


def _restored(kept: Any) -> _Compiled:
    output, shared = kept
    op = output["op"] and OpEntry(**output["op"])
    return _Compiled(UnitFiles(**output | {"op": op}), shared, {})


def clashes(units: Sequence[UnitFiles]) -> Iterator[Problem]:
    owners: dict[str, UnitFiles] = {}
    for unit in units:
        # Some file systems ignore case.
        rivals = (owners.setdefault(path.lower(), unit) for path in unit.files)
        rival = next((rival for rival in rivals if rival is not unit), None)
        # Two copies of one library are no clash.
        if rival and (unit.op or rival.files != unit.files):
            who, whom = (f"{u.op.id} " if u.op else "" for u in (unit, rival))
            message = f"{who}needs the same files as {whom}{'of ' * bool(whom)}{rival.source}"
            yield Problem(Place(Path(unit.source)), message)
    for path, unit in owners.items():
        # Python would find the folder and never the module.
        if rival := next(
            filter(None, (owners.get(f"{up}.py") for up in PurePosixPath(path).parents)), None
        ):
            yield Problem(Place(Path(rival.source)), f"has the name of the folder of {unit.source}")
