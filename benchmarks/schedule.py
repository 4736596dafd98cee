"""Compiles and checks many cases at once, then times them one at a time on an idle machine."""

import queue
from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import cached_property

from .job import Figures, Job
from .workers import CHECK_SLOT, Worker, WorkerError, start_workers, stop_workers

PEERS = {"ort": "ONNX Runtime WebGPU", "eager": "PyTorch eager", "compiled": "torch.compile"}
_POOLS = {"ours": "ours", "ort": "ort", "eager": "torch", "compiled": "torch"}
_SHARE_OF_CORES = {"ours": 0.4, "ort": 0.2, "eager": 0.15, "compiled": 0.75}
_BATCH = 80
"""Jobs that are prepared together. A run that is cut short has the results of earlier batches."""


class Schedule:
    def __init__(self, peers: Sequence[str], cores: int, budget: float) -> None:
        self._contestants = ["ours", *peers]
        self._budget = budget
        counts: dict[str, int] = {}
        for name in self._contestants:
            share = _SHARE_OF_CORES[name] if peers else 0.75
            counts[_POOLS[name]] = max(counts.get(_POOLS[name], 1), int(share * cores))
        self._workers = start_workers(counts)

    def run(self, jobs: Sequence[Job]) -> Iterator[tuple[Job, dict[str, Figures]]]:
        """Each job with each contestant's figures, or with the reason it has none as "failure"."""
        for start in range(0, len(jobs), _BATCH):
            batch = jobs[start : start + _BATCH]
            prepared = self._prepare(batch)
            self.call("ours", "contestants:warm_up_gpu")
            for job in batch:
                results = {}
                for name in self._contestants_of(job):
                    worker, figures = prepared[name, job.key]
                    if "failure" not in figures:
                        figures |= _attempt(worker, "contestants:time", name, job, self._budget)
                    results[name] = figures
                yield job, results

    def call(self, contestant: str, function: str, *arguments: object) -> Figures:
        """Calls "module:function" of this package where `contestant` runs."""
        return _attempt(self._workers[_POOLS[contestant]][0], function, *arguments)

    def close(self) -> None:
        stop_workers([worker for workers in self._workers.values() for worker in workers])

    def _contestants_of(self, job: Job) -> list[str]:
        has_peers = not job.settings and job.op_name in self._ops_with_formulas
        return self._contestants if has_peers else ["ours"]

    @cached_property
    def _ops_with_formulas(self) -> Collection[str]:
        """A worker is asked, so that this process need not import PyTorch."""
        return frozenset(self.call("ours", "contestants:ops_with_formulas").get("names", ()))

    def _prepare(self, jobs: Sequence[Job]) -> dict[tuple[str, str], tuple[Worker, Figures]]:
        tasks: dict[str, queue.SimpleQueue[tuple[str, Job] | None]] = {
            pool: queue.SimpleQueue() for pool in self._workers
        }
        for name in reversed(self._contestants):  # The slowest to compile go first.
            for job in jobs:
                if name in self._contestants_of(job):
                    tasks[_POOLS[name]].put((name, job))
        prepared = {}

        def work(pool: str, worker: Worker) -> None:
            tasks[pool].put(None)
            while task := tasks[pool].get():
                name, job = task
                figures = _attempt(worker, "contestants:prepare", name, job, CHECK_SLOT)
                prepared[name, job.key] = worker, figures
            # One that got no task may still be starting, which would disturb the timing.
            _attempt(worker, "contestants:torch_device")

        everyone = [(pool, worker) for pool, workers in self._workers.items() for worker in workers]
        threads = ThreadPoolExecutor(len(everyone))
        for future in [threads.submit(work, *pair) for pair in everyone]:
            future.result()
        return prepared


def _attempt(worker: Worker, function: str, *arguments: object) -> Figures:
    try:
        figures: Figures = worker.call(f"{__package__}.{function}", *arguments)
    except WorkerError as error:
        return {"failure": str(error)}
    return figures
