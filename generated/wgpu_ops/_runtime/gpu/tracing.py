"""Which threads are inside `record`."""

from __future__ import annotations

import threading
from typing import TYPE_CHECKING

from ..errors import ArgumentError

if TYPE_CHECKING:
    from .recording import Trace

traces: dict[int, Trace] = {}
"""By thread. Almost always empty, which is quicker to test than a thread-local variable."""


def current_trace() -> Trace | None:
    return traces.get(threading.get_ident())


def refuse_while_recording(action: str) -> None:
    if current_trace() is not None:
        raise ArgumentError(f"cannot {action} while recording: a replay would not repeat it")
