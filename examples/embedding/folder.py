"""The files of a model, in a folder or on the Hugging Face Hub."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import safetensors
from huggingface_hub import snapshot_download
from numpy.typing import NDArray

from .errors import ModelError

T = TypeVar("T")

_SETTINGS_FILES = ["*config*.json", "modules.json", "*model.safetensors.index.json"]
_FLOATS = {"F16": "<f2", "F32": "<f4", "F64": "<f8"}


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


class ModelFolder:
    """From the Hub, only settings come at first, so that a model can be refused before the rest."""

    def __init__(self, model: str | Path) -> None:
        self.name = str(model)
        self._is_local = Path(model).is_dir()
        self._root = Path(model) if self._is_local else self._download(_SETTINGS_FILES)

    def has(self, file: Path) -> bool:
        """Whether that file of settings is there. A link that leads nowhere is not left out."""
        return (self._root / file).exists() or (self._root / file).is_symlink()

    def json(self, file: Path) -> object:
        try:
            return json.loads(self._read(file))
        except ValueError as error:
            raise ModelError(f"{file} of {self.name} is not JSON: {error}") from None

    def settings(self, file: Path, required: bool = False) -> Settings:
        return Settings(str(file), self.json(file) if required or self.has(file) else {})

    def weights(self, subfolder: Path) -> dict[str, NDArray[Any]]:
        """The floating-point tensors of a safetensors checkpoint, whole or in shards."""
        files = [subfolder / "model.safetensors"]
        if not self.has(files[0]):
            index = self.settings(subfolder / "model.safetensors.index.json").section("weight_map")
            files = sorted({subfolder / index.get(name, "") for name in index.values}) or files
        return {name: array for file in files for name, array in self._tensors(file).items()}

    def _tensors(self, file: Path) -> dict[str, NDArray[Any]]:
        try:
            stored = safetensors.deserialize(self._read(file))  # type: ignore[no-untyped-call]
        except safetensors.SafetensorError as error:
            raise ModelError(f"{file} of {self.name} is damaged: {error}") from None
        return {
            name: _floats(tensor["data"], tensor["dtype"]).reshape(tensor["shape"])
            for name, tensor in stored
            if tensor["dtype"] in (*_FLOATS, "BF16")
        }

    def _read(self, file: Path) -> bytes:
        if not self._is_local and not self.has(file):
            # A snapshot is named after its commit, and all files must be of the same one.
            self._download([file.as_posix()], revision=self._root.name)
        try:
            content = (self._root / file).read_bytes()
        except FileNotFoundError:
            raise ModelError(f"{self.name} lacks {file}") from None
        if content.startswith(b"version https://git-lfs"):
            raise ModelError(f"{file} of {self.name} is a git-lfs pointer; run `git lfs pull`")
        return content

    def _download(self, patterns: list[str], revision: str | None = None) -> Path:
        try:
            return Path(snapshot_download(self.name, revision=revision, allow_patterns=patterns))
        except (OSError, ValueError) as error:
            reason = " ".join(str(error).split())
            raise ModelError(
                f"{self.name} is not a folder and cannot be downloaded: {reason}"
            ) from None


def _floats(data: bytes, dtype: str) -> NDArray[Any]:
    if dtype == "BF16":  # The upper half of a float32. numpy has no type for it.
        return (np.frombuffer(data, "<u2").astype(np.uint32) << 16).view(np.float32)
    return np.frombuffer(data, _FLOATS[dtype])
