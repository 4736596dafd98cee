"""Phrases that error messages share."""

from collections.abc import Iterable


def listed(items: Iterable[object], conjunction: str = "or") -> str:
    """Such as "a, b or c"."""
    *others, last = [*map(str, items)] or ["nothing"]
    return f"{', '.join(others)} {conjunction} {last}" if others else last


def out_of_range(name: str, value: float, low: float, high: float, meaning: str = "") -> str:
    """`meaning` says whose range it is, such as "int32 "."""
    allowed = f"from {low:.0f} to {int(high) - 1}" if low < high else "absent"
    return f"{name} holds {value}, but {meaning}values must be {allowed}"


def suggestion(name: object, known: Iterable[str]) -> str:
    """Such as "; did you mean 'axis'?", or nothing if no known name is near."""
    import difflib  # Only errors need it, and importing the package should be quick.

    by_lower_case = {candidate.lower(): candidate for candidate in known}
    near = difflib.get_close_matches(str(name).lower(), by_lower_case, n=1)
    return f"; did you mean {by_lower_case[near[0]]!r}?" if near else ""


def unknown(what: str, name: object, known: Iterable[str]) -> str:
    names = list(known)
    choices = f"; expected {listed(map(repr, names))}" if names else f"; there is no {what}"
    return f"unknown {what} {name!r}{suggestion(name, names) or choices}"
