"""What all checks have in common."""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from typing import Literal

from ...problems import Place
from ..probe import Probe
from ..search import Search
from ..subject import Outcome, Subject


@dataclass(frozen=True)
class Finding:
    severity: Literal["error", "warning"]
    check: str
    place: Place
    message: str
    example: Probe | None = None
    details: tuple[str, ...] = ()
    """Lines to show under the message."""


class Check(ABC):
    def __init__(self, subject: Subject) -> None:
        self.subject = subject
        self.manifest = subject.manifest

    def observe(self, probe: Probe, outcome: Outcome, is_new: bool) -> None:
        """Sees each request that the search tries, and whether it took a new path."""
        return

    @abstractmethod
    def findings(self, search: Search) -> Iterator[Finding]: ...
