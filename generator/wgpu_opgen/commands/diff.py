"""Show how two versions of the sources differ in behaviour.

Reports changes of signature, and requests that get another variant, grid or shader, or lose or
gain support, each with a smallest example. Needs no GPU.
"""

import argparse

from ..audit.diff import diff
from ..audit.diff_report import FORMATS
from ..audit.effort import FULL
from ..audit.versions import sources_of
from .options import add_search, add_shaders


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("old", metavar="OLD", help="a folder, or a revision of the git repository here")
    add("new", metavar="NEW", help="likewise; . is the working tree")
    add_shaders(parser)
    add_search(parser, FULL, str(FULL))
    add("--format", choices=FORMATS, default="text", help="(default: text)")
    add("--exit-code", action="store_true", help="exit with 1 if anything changed")


def run(arguments: argparse.Namespace) -> int:
    shaders, plan_only = arguments.shaders, arguments.plan_only
    with (
        sources_of(arguments.old, shaders, plan_only) as old,
        sources_of(arguments.new, shaders, plan_only) as new,
    ):
        found = diff(old, new, arguments.requests, arguments.seed)
    print(FORMATS[arguments.format](found))
    return int(arguments.exit_code and any(found.ops))
