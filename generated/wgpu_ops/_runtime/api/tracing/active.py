"""Which threads are inside `record`, of this or of any other generated package."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ...gpu.adapters import PACKAGE
from ...gpu.memory import Lease
from ...gpu.webgpu import wgpu
from ...language.errors import ArgumentError

if TYPE_CHECKING:  # A program that records nothing need not load it.
    from .trace import Trace

recorders: dict[int, str] = vars(wgpu).setdefault("wgpu_opgen_recorders", {})
"""By thread: the package that is recording. wgpu holds it, as the one thing that packages share.

Almost always empty, which is quicker to test than a thread-local variable.
"""
traces: dict[int, Trace] = {}
"""By thread: this package's."""


def recorder_is_foreign() -> bool:
    return recorders.get(threading.get_ident(), PACKAGE) != PACKAGE


def current_trace() -> Trace | None:
    """What this thread is recording. Refuses to go on inside another package's recording."""
    if not recorders:
        return None
    thread = threading.get_ident()
    if recorder_is_foreign():
        raise ArgumentError(
            f"cannot use {PACKAGE} inside {recorders[thread]}.record: a replay would not repeat "
            "it; record each package's calls on their own"
        )
    return traces.get(thread)


def refuse_while_recording(action: str) -> None:
    if current_trace() is not None:
        raise ArgumentError(f"cannot {action} while recording: a replay would not repeat it")


def refuse_outside_recording(leases: Sequence[Lease]) -> None:
    """Refuses the tensors that a recording in another thread computes."""
    own = current_trace()
    for trace in list(traces.values()):
        if trace is not own and any(map(trace.computes, leases)):
            raise ArgumentError(
                "a recorded function must keep to one thread: a replay would not repeat this"
            )
