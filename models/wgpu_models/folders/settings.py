"""A model's JSON files, checked as they are read."""

from collections.abc import Collection, Mapping
from typing import Any, TypeVar

from ..errors import ModelError

T = TypeVar("T")


class Settings:
    """A JSON object, whose values are checked as they are read. Errors name it as `source`."""

    def __init__(self, source: str, values: object) -> None:
        if not isinstance(values, dict):
            raise ModelError(f"{source} must hold a JSON object")
        self.source = source
        self.values: dict[str, Any] = {k: v for k, v in values.items() if v is not None}

    def get(self, key: str, default: T) -> T:
        """The value, which must be of the default's type. Any number counts as a float."""
        value = self.values.get(key, default)
        if type(value) is not type(default) and (type(value), type(default)) != (int, float):
            raise ModelError(
                f"{key} in {self.source} must be of type {type(default).__name__}, got {value!r}"
            )
        return value  # type: ignore[no-any-return]

    def size(self, key: str, default: int) -> int:
        """A whole number above 0."""
        value = self.values.get(key, default)
        if type(value) not in (int, float) or value % 1 or value < 1:
            raise ModelError(f"{key} in {self.source} must be a positive integer, got {value!r}")
        return int(value)

    def choice(self, key: str, supported: Collection[str]) -> str:
        """One of those, by default the first."""
        value = self.get(key, next(iter(supported)))
        if value not in supported:
            raise ModelError(f"the model's {key} is {value}; supported are {', '.join(supported)}")
        return value

    def section(self, key: str) -> "Settings":
        return Settings(f"{key} in {self.source}", self.values.get(key, {}))

    def require(self, supported: Mapping[str, object]) -> None:
        """Refuses any other value of these keys. None stands for a key that must not be set."""
        for key, wanted in supported.items():
            found = self.values.get(key, wanted)
            if wanted is None and found:
                raise ModelError(f"{key} in {self.source} is not supported")
            if wanted is not None and found != wanted:
                raise ModelError(f"the model's {key} is {found}; only {wanted} is supported")
