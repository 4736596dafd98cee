"""Turns the command line's filters and settings into jobs."""

import argparse
import itertools
import json
import re
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import wgpu_ops as ops
from wgpu_opgen.cases.calling import work_of
from wgpu_opgen.cases.files import read_benchmarks
from wgpu_opgen.reading.discovery import find_manifests
from wgpu_opgen.temporary import read_manifests

from .job import Job
from .targets import Row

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
    paths = [
        path
        for path in find_manifests([MANIFESTS])
        if re.search(options.op, path.parent.name)
        if not (options.skip and re.search(options.skip, path.parent.name))
    ]
    for manifest in read_manifests(paths, MANIFESTS.with_name("shaders")):
        definition: Any = ops.load(manifest.id).definition
        unused -= {*definition.variants, *(tunable.name for tunable in definition.tunables)}
        pairs = zip(definition.attributes, manifest.attributes, strict=True)
        onnx_names = {attribute.name: declared.key for attribute, declared in pairs}
        benchmarks = read_benchmarks(manifest, definition, options.seed)
        for name, reason in benchmarks.skipped:
            print(f"{manifest.id} {name} is skipped: {reason}")
        for case in benchmarks.cases:
            if re.search(options.case, case.name) and options.dtype in (None, case.dtype):
                job = Job(manifest.id, case, onnx_names=onnx_names).sized(options.max_bytes, device)
                jobs += [job, *_alternatives(job, options.settings, device)]
    if jobs and unused:
        raise ops.ArgumentError(f"no selected op has {', '.join(sorted(unused))}")
    return jobs


def in_rounds(jobs: Sequence[Job]) -> list[Job]:
    """Every op's first case, then every op's second, so that a run cut short has a bit of all.

    Each dtype of a case takes a round of its own.
    """
    cases: dict[str, list[tuple[str, str]]] = {}

    def round_of(job: Job) -> int:
        own, case = cases.setdefault(job.op_id, []), (job.case.name, job.case.dtype)
        if case not in own:
            own.append(case)
        return own.index(case)

    return sorted(jobs, key=round_of)


def still_to_time(
    jobs: Sequence[Job], earlier: Sequence[Row], first: str | None
) -> tuple[list[Job], list[Row]]:
    """The jobs to run and the `earlier` rows to keep. Those that match `first` run again."""

    def goes_first(title: str) -> bool:
        return bool(first and re.search(first, title))

    rows = {
        f"{row['op']} {row['case']} {row['dtype']}": row for row in earlier if not row["settings"]
    }
    kept = {title: row for title, row in rows.items() if not goes_first(title)}
    left = [job for job in jobs if job.settings or job.title not in kept]
    return sorted(left, key=lambda job: not goes_first(job.title)), list(kept.values())


def _alternatives(job: Job, tries: Sequence[Settings], device: ops.DeviceInfo) -> Iterator[Job]:
    """The job with each of `tries` that the op accepts and that changes what runs."""
    if not tries:
        return
    known = {"variant", *(tunable.name for tunable in job.definition.tunables)}
    seen = {work_of(plan) for plan in [job.plan(device)] if plan}
    for tried in tries:
        settings = {name: value for name, value in tried.items() if name in known}
        every = [settings | {"variant": name} for name in job.definition.variants]
        for each in every if settings.get("variant") == "all" else [settings]:
            other = replace(job, settings=each)
            plan = other.plan(device)
            if plan and (work := work_of(plan)) not in seen:
                seen.add(work)
                yield other
