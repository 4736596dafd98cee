"""Show how two versions of the sources differ in behaviour.

Reports changes of signature, and requests that get another variant, grid or shader, or lose or
gain support, each with a smallest example. Needs no GPU.
"""

import argparse
from functools import partial

from tqdm import tqdm

from ..audit.changes import Comparer
from ..audit.diff_report import FORMATS, Diff, OpDiff
from ..audit.signatures import signature_changes
from ..audit.subject import open_subject
from ..audit.versions import Source, sources_of
from ..parallel import each
from .options import add_search, add_shaders


def add_arguments(parser: argparse.ArgumentParser) -> None:
    add = parser.add_argument
    add("old", metavar="OLD", help="a folder, or a revision of the git repository here")
    add("new", metavar="NEW", help="likewise; . is the working tree")
    add_shaders(parser)
    add_search(parser)
    add("--format", choices=FORMATS, default="text", help="(default: text)")
    add("--exit-code", action="store_true", help="exit with 1 if anything changed")


def run(arguments: argparse.Namespace) -> int:
    shaders, plan_only = arguments.shaders, arguments.plan_only
    compare = partial(
        _compare, plan_only=plan_only, requests=arguments.requests, seed=arguments.seed
    )
    with (
        sources_of(arguments.old, shaders, plan_only) as old,
        sources_of(arguments.new, shaders, plan_only) as new,
    ):
        shared = [(old[op], new[op]) for op in new if op in old]
        edited = [(before, after) for before, after in shared if before.digests != after.digests]
        ops = list(
            tqdm(
                each(compare, edited),
                "comparing",
                len(edited),
                unit="op",
                disable=None,
                leave=False,
            )
        )
    ops += [OpDiff(op, ["the op is removed"]) for op in old if op not in new]
    ops += [OpDiff(op, ["the op is added"]) for op in new if op not in old]
    ops.sort(key=lambda op: op.op)
    print(FORMATS[arguments.format](Diff(ops, untouched=len(shared) - len(edited))))
    return int(arguments.exit_code and any(ops))


def _compare(sources: tuple[Source, Source], plan_only: bool, requests: int, seed: int) -> OpDiff:
    before, after = (open_subject(source.manifest, source.shaders, plan_only) for source in sources)
    with before as old, after as new:
        comparer = Comparer(old, new, requests, seed)
        signature = list(signature_changes(old.definition, new.definition))
        return OpDiff(new.manifest.id, signature, comparer.changes(), comparer.search.tried)
