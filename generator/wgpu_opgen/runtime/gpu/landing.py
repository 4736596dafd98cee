"""Host memory for large read-backs to land in.

Touching fresh pages costs more than the copy itself, so the memory of a result that the caller has
dropped serves the next one.
"""

import weakref
from collections import deque
from typing import Any

_RECYCLED_SIZES = range(4 * 2**20, 256 * 2**20 + 1)


class _Loan:
    """The base of the array that is handed out, and so alive for as long as any view of it is."""

    def __init__(self, memory: Any) -> None:
        self.memory = memory
        self.__array_interface__ = memory.__array_interface__


class Landing:
    """Callers hold the device's lock."""

    def __init__(self) -> None:
        # Two, because a loop's last result is usually still alive while the next is read.
        self._recent: deque[tuple[Any, weakref.ref[_Loan]]] = deque(maxlen=2)

    def array(self, numpy: Any, nbytes: int) -> Any:
        """A numpy array of bytes that nothing else uses."""
        if nbytes not in _RECYCLED_SIZES:
            return numpy.empty(nbytes, "uint8")
        for index, (memory, borrower) in enumerate(self._recent):
            if borrower() is None and nbytes <= len(memory) < 2 * nbytes:
                del self._recent[index]
                break
        else:
            memory = numpy.empty(nbytes, "uint8")
        loan = _Loan(memory)
        self._recent.append((memory, weakref.ref(loan)))
        return numpy.asarray(loan)[:nbytes]

    def clear(self) -> None:
        self._recent.clear()
