"""The .npy and .npz files of the command line."""

import shutil
import tempfile
import zipfile
import zlib
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from tokenize import TokenError
from typing import Any

import numpy as np

from .errors import FeedError


def read_feed(arguments: Sequence[str], names: Sequence[str]) -> dict[str, Any]:
    """Each is an .npz, NAME=FILE.npy, or only the .npy for a model of one input."""
    feed = {}
    for name, path in map(split_argument, arguments):
        arrays = read_arrays(path)
        if not isinstance(arrays, dict):
            if name is None and len(names) != 1:
                raise FeedError(f"write NAME={path}, with one of the inputs {', '.join(names)}")
            arrays = {name or names[0]: arrays}
        elif name is not None:
            raise FeedError(f"{path} names its own arrays, so give it without {name}=")
        for key, array in arrays.items():
            if key in feed:
                raise FeedError(f"the input {key} is given twice")
            feed[key] = array.astype(array.dtype.newbyteorder("="), copy=False)
    return feed


def split_argument(argument: str) -> tuple[str | None, Path]:
    name, equals, path = argument.partition("=")
    return (name, Path(path)) if equals and not Path(argument).exists() else (None, Path(argument))


def read_arrays(path: Path) -> Any:
    """An array, or those of an .npz by name. Nothing is ever unpickled."""
    try:
        with path.open("rb") as file:
            loaded = np.load(file)
            if isinstance(loaded, np.ndarray):
                return loaded
            return {name: array for name, array in loaded.items() if isinstance(array, np.ndarray)}
    except OSError as error:
        raise FeedError(f"{path}: {error.strerror or error}") from error
    except (ValueError, EOFError, TokenError, zipfile.BadZipFile, zlib.error) as error:
        raise FeedError(f"{path}: it is not a whole .npy or .npz file of numbers") from error


def check_target(path: Path, outputs: Sequence[str], sources: Sequence[Path]) -> None:
    """Refuses, before the run, what could not be written after it."""
    if path.suffix not in (".npy", ".npz"):
        raise FeedError(f"{path}: the name must end in .npy or .npz")
    if path.suffix == ".npy" and len(outputs) != 1:
        raise FeedError(f"{path}: an .npy holds one array; write an .npz, or choose with --outputs")
    if not path.parent.is_dir():
        raise FeedError(f"{path}: its folder does not exist")
    if path.is_dir():
        raise FeedError(f"{path}: it is a folder")
    if path.exists() and any(source.exists() and path.samefile(source) for source in sources):
        raise FeedError(f"{path}: it is also an input, which would be lost")


def flattened(results: Mapping[str, Any]) -> Iterator[tuple[str, Any]]:
    """A sequence gives NAME/0, NAME/1 and so on, and an empty optional nothing."""
    for name, result in results.items():
        if isinstance(result, list):
            yield from flattened({f"{name}/{at}": each for at, each in enumerate(result)})
        elif result is not None:
            # The format has no 4-bit dtypes.
            yield name, result.astype(np.int8) if "int4" in result.dtype.name else result


def write_arrays(path: Path, arrays: Mapping[str, Any]) -> None:
    """An earlier file stays whole until the new one is, and keeps its mode. A link is followed."""
    target = path.resolve()
    with tempfile.TemporaryDirectory(dir=target.parent) as folder:
        draft = Path(folder, path.name)
        if path.suffix == ".npz":
            # np.savez takes names as keywords, so it cannot write an output called "file".
            with zipfile.ZipFile(draft, "w") as archive:
                for name, array in arrays.items():
                    with archive.open(f"{name}.npy", "w", force_zip64=True) as member:
                        np.save(member, array)
        elif len(arrays) == 1:
            np.save(draft, *arrays.values())
        else:
            raise FeedError(f"{path}: the output has {len(arrays)} arrays; write an .npz")
        if target.exists():
            shutil.copymode(target, draft)
        draft.replace(target)
