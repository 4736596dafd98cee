"""Which threads are inside `record`."""

from __future__ import annotations

import threading
from collections.abc import Sequence
from typing import TYPE_CHECKING

from ..errors import ArgumentError

if TYPE_CHECKING:
    from .memory import Lease
    from .recording import Trace

traces: dict[int, Trace] = {}
"""By thread. Almost always empty, which is quicker to test than a thread-local variable."""


def current_trace() -> Trace | None:
    return traces.get(threading.get_ident())


def refuse_while_recording(action: str) -> None:
    if current_trace() is not None:
        raise ArgumentError(f"cannot {action} while recording: a replay would not repeat it")


def refuse_outside_recording(leases: Sequence[Lease]) -> None:
    """Refuses the tensors that a recording in another thread computes."""
    for trace in list(traces.values()):
        if trace is not current_trace() and any(map(trace.computes, leases)):
            raise ArgumentError(
                "a recorded function must keep to one thread: a replay would not repeat this"
            )
