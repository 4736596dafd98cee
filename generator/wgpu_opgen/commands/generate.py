"""Generate a Python package from manifests and templates."""

import argparse
import sys
from collections.abc import Iterable, Iterator
from pathlib import Path

from tqdm import tqdm

from ..compiler import Outcome, compile_package
from ..output import changes
from .options import add_cache, add_plan_only, add_sources, cache_of

_QUIET_SECONDS = 2


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add_sources(parser)
    add = parser.add_argument
    add(
        "--out",
        type=Path,
        default=Path("generated"),
        metavar="DIR",
        help="the folder to write, ready for pip (default: generated)",
    )
    add("--package", default="wgpu_ops", metavar="NAME", help="(default: wgpu_ops)")
    add("--check", action="store_true", help="write nothing, and fail if the output is stale")
    add(
        "--extends",
        metavar="BASE",
        help="share the runtime and strategies of this installed package, such as wgpu_ops",
    )
    add_plan_only(parser)
    add_cache(parser)


def _with_progress(results: Iterator[Outcome], total: int) -> Iterable[Outcome]:
    interval = 0.1 if sys.stderr.isatty() else 5
    return tqdm(
        results, "compiling", total, unit="file", delay=_QUIET_SECONDS, mininterval=interval
    )


def run(arguments: argparse.Namespace) -> int:
    files = compile_package(
        arguments.sources,
        arguments.shaders,
        arguments.package,
        plan_only=arguments.plan_only,
        extends=arguments.extends,
        cache=cache_of(arguments),
        progress=_with_progress,
    )
    needed = changes(arguments.out, arguments.package, files)
    target = arguments.out / arguments.package
    for name in needed.strays:
        message = f"{arguments.out / name} was not written by wgpu-opgen, but would be installed"
        print(f"{'error' if arguments.check else 'warning'}: {message}", file=sys.stderr)
    if not needed:
        print(f"{target} is up to date")
    elif arguments.check:
        for name in (*needed.writes, *needed.deletions):
            print(f"stale: {arguments.out / name}", file=sys.stderr)
        print("run wgpu-opgen generate without --check", file=sys.stderr)
        return 1
    else:
        needed.apply()
        print(f"{target}: wrote {len(needed.writes)} files, deleted {len(needed.deletions)}")
    return int(arguments.check and bool(needed.strays))
