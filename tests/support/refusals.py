"""For searches that try many requests, and do not read why one is refused."""

from contextlib import contextmanager
from types import SimpleNamespace
from unittest.mock import patch


@contextmanager
def unexplained(package):
    """Finding the causes of a refusal takes several times as long as a plan."""
    refused = SimpleNamespace(refusal=lambda: "no variant accepts the request")
    with patch(
        f"{package.__name__}._runtime.planning.explanation.Explanation.of", lambda _: refused
    ):
        yield
