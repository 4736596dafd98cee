"""The weights of a model, read one at a time."""

from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
import safetensors
from numpy.typing import NDArray

from ..errors import ModelError
from .folder import ModelFolder

_FLOATS = ("BF16", "F16", "F32", "F64")


class Checkpoint:
    """A folder's safetensors files, whole or in shards. Making one downloads them.

    `rename` gives the name by which a stored tensor is asked for.
    """

    def __init__(
        self, folder: ModelFolder, subfolder: Path = Path(), rename: Callable[[str], str] = str
    ) -> None:
        self._model = folder.name
        self._stored: dict[str, tuple[Any, str]] = {}
        for file in _files(folder, subfolder):
            try:
                # Not mapped, so that what has been read does not stay in this process's memory.
                opened: Any = safetensors.safe_open(folder.path(file), "numpy", backend="pread")
            except safetensors.SafetensorError as error:
                raise ModelError(f"{file} of {folder.name} is damaged: {error}") from None
            self._stored |= {rename(name): (opened, name) for name in opened.offset_keys()}

    def __contains__(self, name: str) -> bool:
        return name in self._stored

    def shape(self, name: str) -> tuple[int, ...]:
        return tuple(self._header(name).get_shape())

    def read(self, name: str, *shape: int) -> NDArray[np.floating]:
        """The tensor, which must have the shape that the config implies. bfloat16 is widened."""
        if (dtype := self._header(name).get_dtype()) not in _FLOATS:
            raise ModelError(f"{name} of {self._model} is {dtype}; only floats are supported")
        if self.shape(name) != shape:
            raise ModelError(
                f"{name} of {self._model} has the shape {list(self.shape(name))}, "
                f"but its config implies {list(shape)}"
            )
        if dtype == "BF16":
            import ml_dtypes  # noqa: F401  It gives numpy that dtype, but is slow to import.
        opened, stored_name = self._stored[name]
        array: NDArray[np.floating] = opened.get_tensor(stored_name)
        return array if dtype == "F16" else array.astype(np.float32, copy=False)

    def _header(self, name: str) -> Any:
        if name not in self:
            raise ModelError(f"{self._model} lacks the weight {name}")
        opened, stored_name = self._stored[name]
        return opened.get_slice(stored_name)


def _files(folder: ModelFolder, subfolder: Path) -> list[Path]:
    whole = [subfolder / "model.safetensors"]
    if folder.has(whole[0]):
        return whole
    index = folder.settings(subfolder / "model.safetensors.index.json").section("weight_map")
    return sorted({subfolder / index.get(name, "") for name in index.values}) or whole
