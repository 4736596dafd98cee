"""The weights of a model, read one at a time."""

import json
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import safetensors
from numpy.typing import NDArray

from ..errors import ModelError
from .folder import ModelFolder

_FLOATS = {"BF16": "bfloat16", "F16": "<f2", "F32": "<f4", "F64": "<f8"}


class _Stored(NamedTuple):
    file: Path
    offset: int
    dtype: str
    shape: tuple[int, ...]


class Checkpoint:
    """A folder's safetensors files, whole or in shards. Making one downloads them.

    `rename` gives the name by which a stored tensor is asked for.
    """

    def __init__(
        self, folder: ModelFolder, subfolder: Path = Path(), rename: Callable[[str], str] = str
    ) -> None:
        self._model = folder.name
        self._stored: dict[str, _Stored] = {}
        for file in _files(folder, subfolder):
            try:
                self._stored |= {rename(name): each for name, each in _contents(folder.path(file))}
            except safetensors.SafetensorError as error:
                raise ModelError(f"{file} of {folder.name} is damaged: {error}") from None

    def __contains__(self, name: str) -> bool:
        return name in self._stored

    def shape(self, name: str) -> tuple[int, ...]:
        if name not in self:
            raise ModelError(f"{self._model} lacks the weight {name}")
        return self._stored[name].shape

    def read(self, name: str, *shape: int) -> NDArray[np.floating]:
        """The tensor, which must have the shape that the config implies. bfloat16 is widened."""
        array = self.mapped(name, *shape)
        return array if array.dtype == np.float16 else array.astype(np.float32, copy=False)

    def mapped(self, name: str, *shape: int) -> NDArray[np.floating]:
        """As `read`, in the stored dtype. Its part of the file is mapped while it lives."""
        found, stored = self.shape(name), self._stored[name]
        if stored.dtype not in _FLOATS:
            raise ModelError(
                f"{name} of {self._model} is {stored.dtype}; only floats are supported"
            )
        if found != shape:
            raise ModelError(
                f"{name} of {self._model} has the shape {list(found)}, "
                f"but its config implies {list(shape)}"
            )
        if stored.dtype == "BF16":
            import ml_dtypes  # noqa: F401  It gives numpy that dtype, but is slow to import.
        # The library's own reading copies each tensor, which takes longer than its upload.
        dtype = np.dtype(_FLOATS[stored.dtype])
        return np.asarray(np.memmap(stored.file, dtype, "r", stored.offset, shape))


def _contents(file: Path) -> Iterator[tuple[str, _Stored]]:
    opened: Any = safetensors.safe_open(file, "numpy")  # It checks the header against the file.
    with file.open("rb") as stream:
        header = json.loads(stream.read(int.from_bytes(stream.read(8), "little")))
        start = stream.tell()
    for name in opened.offset_keys():
        entry = header[name]
        offset = start + entry["data_offsets"][0]
        yield name, _Stored(file, offset, entry["dtype"], tuple(entry["shape"]))


def _files(folder: ModelFolder, subfolder: Path) -> list[Path]:
    whole = [subfolder / "model.safetensors"]
    if folder.has(whole[0]):
        return whole
    index = folder.settings(subfolder / "model.safetensors.index.json").section("weight_map")
    return sorted({subfolder / index.get(name, "") for name in index.values}) or whole
