"""Compares two versions, searching only the ops whose code differs."""

from collections import Counter
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from tqdm import tqdm

from ..parallel import each
from .build import Build
from .changes import Comparer
from .diff_report import Diff, OpDiff
from .edits import Edit, edits_between
from .signatures import signature_changes
from .subject import open_subject
from .versions import Source

_LEAST_REQUESTS = 600


@dataclass(frozen=True)
class _Task:
    old: Build
    new: Build
    edits: frozenset[Edit]
    edited_files: frozenset[Hashable]
    requests: int


def diff(old: Mapping[str, Source], new: Mapping[str, Source], requests: int, seed: int) -> Diff:
    ops = [OpDiff(op, ["the op is removed"]) for op in old if op not in new]
    ops += [OpDiff(op, ["the op is added"]) for op in new if op not in old]
    tasks, untouched = [], 0
    for op in (op for op in new if op in old):
        if not (edited_files := old[op].digests ^ new[op].digests):
            untouched += 1
            continue
        before, after = (source.builder.build(source.manifest) for source in (old[op], new[op]))
        if edits := edits_between(before, after):
            tasks.append(_Task(before, after, edits, edited_files, requests))
        else:
            ops.append(OpDiff(op, [], has_same_code=True))
    searches = each(partial(_compare, seed), _sharing_requests(tasks))
    ops += tqdm(searches, "comparing", len(tasks), unit="op", disable=None, leave=False)
    return Diff(sorted(ops, key=lambda op: op.op), untouched)


def _sharing_requests(tasks: Sequence[_Task]) -> list[_Task]:
    """Ops that an edited file reaches share the requests. One with an edit of its own has all."""
    reach = Counter(file for task in tasks for file in task.edited_files)
    shared = []
    for task in tasks:
        share = task.requests // min(reach[file] for file in task.edited_files)
        shared.append(replace(task, requests=max(share, min(task.requests, _LEAST_REQUESTS))))
    return shared


def _compare(seed: int, task: _Task) -> OpDiff:
    with open_subject(task.old) as old, open_subject(task.new) as new:
        comparer = Comparer(old, new, task.edits, seed)
        signature = list(signature_changes(old.definition, new.definition))
        changes = comparer.changes(task.requests)
        return OpDiff(new.manifest.id, signature, changes, comparer.search.tried, task.edited_files)
