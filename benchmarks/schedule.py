"""Compiles and checks many cases at once, then times them one at a time on an idle machine."""

import queue
import time
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager
from functools import cached_property

from wgpu_opgen.cases.case import TOLERANCES

from .job import Figures, Job
from .workers import CHECK_SLOT, Worker, WorkerError, start_workers, stop_workers

PEERS = {"ort": "ONNX Runtime WebGPU", "eager": "PyTorch eager", "compiled": "torch.compile"}
_POOLS = {"ours": "ours", "ort": "ort", "eager": "torch", "compiled": "torch"}
_SHARE_OF_CORES = {"ours": 0.6, "ort": 0.3, "eager": 0.15, "compiled": 0.75}
_LOST_DEVICE = "BufferManager::Download"
_BATCH_JOBS_PER_CORE = 5
_BATCH_BYTES_PER_CORE = 2**29
"""A batch is prepared together, and its inputs wait on the GPU until each case is timed."""


class Schedule:
    def __init__(
        self, peers: Sequence[str], cores: int, budget: float, check_bytes: int | None = None
    ) -> None:
        self._contestants = ["ours", *peers]
        self._budget = budget
        self._cores = cores
        self._check_bytes = check_bytes
        self.seconds = {"preparing": 0.0, "timing": 0.0}
        counts: dict[str, int] = {}
        for name in self._contestants:
            share = _SHARE_OF_CORES[name] if peers else 0.9
            if check_bytes and peers and not self._uses_torch:
                share = 0.5  # Both then only upload and compile.
            counts[_POOLS[name]] = max(counts.get(_POOLS[name], 1), int(share * cores))
        self._workers = start_workers(counts)

    def run(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, dict[str, Figures]]]:
        """Each job with each contestant's figures, or with the reason it has none as "failure"."""
        for index, batch in enumerate(self._batches(jobs)):
            with self._counted_as("preparing"):
                prepared = self._prepare(batch, is_first=not index)
                self.call("ours", "contestants:warm_up_gpu")
            for job in batch:
                results = {}
                for name in self._contestants_of(job):
                    worker, figures = prepared[name, job.key]
                    if "failure" not in figures:
                        with self._counted_as("timing"):
                            figures |= _with_a_device(worker, "time", name, job, self._budget)
                    results[name] = figures
                yield job, results

    def call(self, contestant: str, function: str, *arguments: object) -> Figures:
        """Calls "module:function" of this package where `contestant` runs."""
        return _attempt(self._workers[_POOLS[contestant]][0], function, *arguments)

    def close(self) -> None:
        stop_workers([worker for workers in self._workers.values() for worker in workers])

    @cached_property
    def torch_facts(self) -> Figures:
        """A worker is asked, so that this process need not import PyTorch."""
        return self.call("ours", "contestants:torch_facts") if self._uses_torch else {}

    @property
    def _uses_torch(self) -> bool:
        """As a peer, or to check results in full."""
        return not self._check_bytes or any(_POOLS[name] == "torch" for name in self._contestants)

    def _has_formula(self, job: Job) -> bool:
        return job.op_id in self.torch_facts.get("formulas", ()) and job.case.dtype in TOLERANCES

    def _contestants_of(self, job: Job) -> list[str]:
        if job.settings:
            return ["ours"]
        return [n for n in self._contestants if _POOLS[n] != "torch" or self._has_formula(job)]

    def _batches(self, jobs: Sequence[Job]) -> Iterator[list[Job]]:
        batch: list[Job] = []
        for job in jobs:
            batch.append(job)
            held = sum(tensor.nbytes for each in batch for tensor in each.case.inputs.values())
            if max(len(batch) / _BATCH_JOBS_PER_CORE, held / _BATCH_BYTES_PER_CORE) >= self._cores:
                yield batch
                batch = []
        if batch:
            yield batch

    @contextmanager
    def _counted_as(self, stage: str) -> Iterator[None]:
        start = time.perf_counter()
        yield
        self.seconds[stage] += time.perf_counter() - start

    def _check(self, worker: Worker, name: str, job: Job) -> Figures:
        """A reference that fails, or takes its process down, is no fault of the contestant."""
        figures: Figures = {}
        if self._has_formula(job) and not self._check_bytes:
            figures = _attempt(worker, "contestants:check_by_formula", name, job, CHECK_SLOT)
        if "error" not in figures and name == "ours":
            figures = _attempt(worker, "contestants:check_by_onnx", name, job, self._check_bytes)
        return {"unchecked": figures["failure"]} if "failure" in figures else figures

    def _prepare(
        self, jobs: Sequence[Job], is_first: bool
    ) -> dict[tuple[str, str], tuple[Worker, Figures]]:
        tasks: dict[str, queue.SimpleQueue[tuple[str, Job] | None]] = {
            pool: queue.SimpleQueue() for pool in self._workers
        }
        for name in reversed(self._contestants):  # The slowest to compile go first.
            for job in sorted(jobs, key=lambda job: -job.case.moved_bytes):
                if name in self._contestants_of(job):
                    tasks[_POOLS[name]].put((name, job))
        prepared = {}
        _ = self.torch_facts  # Asked before the threads share out the workers.

        def work(pool: str, worker: Worker) -> None:
            # Its provider keeps the memory of tensors that are dropped, until the GPU is full.
            if pool == "ort" and not is_first:
                worker.restart()
            tasks[pool].put(None)
            while task := tasks[pool].get():
                name, job = task
                figures = _with_a_device(worker, "prepare", name, job)
                if "failure" not in figures:
                    figures |= self._check(worker, name, job)
                prepared[name, job.key] = worker, figures
            # One that got no task may still be starting, which would disturb the timing.
            _attempt(worker, "contestants:ready")

        everyone = [(pool, worker) for pool, workers in self._workers.items() for worker in workers]
        threads = ThreadPoolExecutor(len(everyone))
        for future in [threads.submit(work, *pair) for pair in everyone]:
            future.result()
        return prepared


def _with_a_device(worker: Worker, function: str, *arguments: object) -> Figures:
    """A device that ONNX Runtime has lost stays lost, so the case gets a turn in a new process."""
    for _ in range(2):
        figures = _attempt(worker, f"contestants:{function}", *arguments)
        if _LOST_DEVICE not in figures.get("failure", ""):
            break
        worker.restart()
    return figures


def _attempt(worker: Worker, function: str, *arguments: object) -> Figures:
    try:
        figures: Figures = worker.call(f"{__package__}.{function}", *arguments)
    except WorkerError as error:
        return {"failure": str(error)}
    return figures
