"""From source files to `{path: text}`. Nothing is written here."""

import gc
import keyword
import re
import sys
from collections.abc import Callable, Iterable, Iterator
from functools import partial
from pathlib import Path

from .analysis import resolved
from .analysis.op import resolve_op
from .emit.op_files import OpFiles, op_files
from .emit.package import package_files, top_level_names
from .parallel import each
from .problems import Place, Problem, SourceError, fatal
from .reading.files import find_manifests
from .reading.kernel import read_kernel

Result = OpFiles | tuple[Problem, ...]
Progress = Callable[[Iterator[Result], int], Iterable[Result]]

# Starting a worker costs about as much as compiling a few ops.
_OPS_PER_WORKER = 4
# Syntax trees are many small objects, and collecting often would take a fifth of the time.
_WORKER_GC_THRESHOLD = 200_000
# Enough for the deepest expression that `limits` admits, in libcst and black.
_RECURSION_LIMIT = 10_000


def analyse(manifest: Path, shaders: Path | None) -> resolved.Op:
    """Reads and resolves one op, without its templates if `shaders` is None."""
    sys.setrecursionlimit(max(sys.getrecursionlimit(), _RECURSION_LIMIT))
    problems: list[Problem] = []
    try:
        op = resolve_op(read_kernel(manifest, shaders, problems), problems)
    except SourceError as error:
        raise SourceError([*problems, *error.problems]) from None
    except RecursionError:
        raise fatal(Place(manifest), "its macros or definitions nest too deeply") from None
    if problems:
        raise SourceError(problems)
    return op


def _compile_op(manifest: Path, shaders: Path | None, package: str) -> Result:
    try:
        return op_files(analyse(manifest, shaders), package, top_level_names())
    except SourceError as error:
        return error.problems


def compile_package(
    sources: Iterable[Path], shaders: Path | None, package: str, progress: Progress | None = None
) -> dict[str, str]:
    """Every file of the package, by its path from the output folder.

    With `shaders` None, the package has selection and planning only. Raises `SourceError`, which
    lists the problems of all ops.
    """
    if not re.fullmatch(r"[A-Za-z](\w*[A-Za-z0-9])?", package, re.ASCII) or keyword.iskeyword(
        package
    ):
        raise fatal(Place(Path(package)), "a package needs a name that Python can import")
    if package in ("wgpu", "wgpu_opgen", "docs") or package in sys.stdlib_module_names:
        raise fatal(Place(Path(package)), "a package of this name would hide another")
    manifests = find_manifests(sources)
    compile_op = partial(_compile_op, shaders=shaders, package=package)
    collect_seldom = partial(gc.set_threshold, _WORKER_GC_THRESHOLD)
    pending = each(compile_op, manifests, _OPS_PER_WORKER, collect_seldom)
    results = list(progress(pending, len(manifests)) if progress else pending)
    ops = [result for result in results if isinstance(result, OpFiles)]
    problems = [problem for result in results if isinstance(result, tuple) for problem in result]
    if problems := [*problems, *_clashes(ops)]:
        raise SourceError(problems)
    return package_files(package, ops, plan_only=shaders is None)


def _clashes(ops: Iterable[OpFiles]) -> Iterator[Problem]:
    owners: dict[str, OpFiles] = {}
    for op in ops:
        # Some file systems ignore case.
        rivals = (owners.setdefault(path.lower(), op) for path in op.files)
        if rival := next((rival for rival in rivals if rival is not op), None):
            yield Problem(op.place, f"{op.id} needs the same files as {rival.id} of {rival.place}")
