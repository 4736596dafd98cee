"""Turns the command line's filters and settings into jobs."""

import argparse
import itertools
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import wgpu_ops as ops
from wgpu_opgen.cases.calling import with_outputs, work_of
from wgpu_opgen.cases.case import Case
from wgpu_opgen.cases.files import read_benchmarks
from wgpu_opgen.cases.shrinking import shrunk, unlimited
from wgpu_opgen.reading.discovery import find_manifests
from wgpu_opgen.temporary import read_manifests

from .job import Job

MANIFESTS = Path(__file__).parents[1] / "manifests"

Settings = dict[str, Any]


def choices(text: str) -> list[Settings]:
    """Such as "A=1,2 variant=rows", as every combination."""

    def value(word: str) -> Any:
        with suppress(ValueError):
            return json.loads(word)
        return word

    lists = {
        name: map(value, words.split(",")) for name, words in (t.split("=") for t in text.split())
    }
    return [dict(zip(lists, values, strict=True)) for values in itertools.product(*lists.values())]


def select_jobs(options: argparse.Namespace, device: ops.DeviceInfo) -> list[Job]:
    jobs: list[Job] = []
    named = (v if k == "variant" else k for tried in options.settings for k, v in tried.items())
    unused = set(map(str, named)) - {"all"}
    paths = [p for p in find_manifests([MANIFESTS]) if re.search(options.op, p.parent.name)]
    for manifest in read_manifests(paths, MANIFESTS.with_name("shaders")):
        definition: Any = ops.load(manifest.id).definition
        unused -= {*definition.variants, *(tunable.name for tunable in definition.tunables)}
        for case in read_benchmarks(manifest, definition, options.seed).cases:
            if re.search(options.case, case.name) and options.dtype in (None, case.dtype):
                job = _sized(Job(manifest.id, case), options.max_bytes, device)
                jobs += [job, *_alternatives(job, options.settings, device)]
    if jobs and unused:
        raise ops.ArgumentError(f"no selected op has {', '.join(sorted(unused))}")
    return jobs


def plan_of(job: Job, device: ops.DeviceInfo) -> Any:
    """None if the op refuses the job, which is then reported when it runs."""
    try:
        return job.caller().plan(device)
    except ops.Error:
        return None


def _sized(job: Job, max_bytes: int | None, device: ops.DeviceInfo) -> Job:
    def is_valid(case: Case) -> bool:
        return plan_of(Job(job.op_id, case), unlimited(device)) is not None

    case = job.case
    if plan := plan_of(job, unlimited(device)):
        case = with_outputs(case, plan)
    return Job(job.op_id, case if max_bytes is None else shrunk(case, max_bytes, is_valid))


def _alternatives(job: Job, tries: Sequence[Settings], device: ops.DeviceInfo) -> Iterator[Job]:
    """The job with each of `tries` that the op accepts and that changes what runs."""
    if not tries:
        return
    known = {"variant", *(tunable.name for tunable in job.definition.tunables)}
    seen = {work_of(plan) for plan in [plan_of(job, device)] if plan}
    for tried in tries:
        settings = {name: value for name, value in tried.items() if name in known}
        every = [settings | {"variant": name} for name in job.definition.variants]
        for each in every if settings.get("variant") == "all" else [settings]:
            other = Job(job.op_id, job.case, each)
            plan = plan_of(other, device)
            if plan and (work := work_of(plan)) not in seen:
                seen.add(work)
                yield other
