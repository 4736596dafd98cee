"""Saved tunables, which become the defaults of the ops that are made afterwards."""

import os
from collections.abc import Mapping
from typing import Any, NamedTuple

from ..gpu.adapters import logger
from ..gpu.device import Device, as_device
from ..language.errors import ArgumentError

FORMAT = 1


class Tuning(NamedTuple):
    path: str
    tunables: Mapping[str, Any]


tunings: dict[str, Tuning] = {}
"""By op id."""


def load_tuning(path: str | os.PathLike[str] | None, *, device: Device | None = None) -> None:
    """Loads the output of `wgpu-opgen tune`. None forgets all that has been loaded.

    An op's own `tunables=` still wins. A tuning for another adapter than that of `device` gives
    right results too, though perhaps no faster, so it is loaded and logged.
    """
    import json  # Few programs need it, and importing the package must stay quick.

    if path is None:
        tunings.clear()
        return
    if not isinstance(path, str | os.PathLike):
        raise ArgumentError(f"path must be the path of a file, got {path!r}")
    try:
        with open(path, "rb") as file:
            saved = json.load(file)
    except (OSError, ValueError, RecursionError) as error:
        raise ArgumentError(f"cannot read the tuning {path}: {error}") from error
    if not isinstance(saved, dict) or saved.get("format") != FORMAT:
        raise ArgumentError(f"{path} is not a tuning of format {FORMAT}")
    ops = saved.get("ops")
    if not isinstance(ops, dict) or not all(isinstance(values, dict) for values in ops.values()):
        raise ArgumentError(f'{path}: "ops" must map each op id to its tunables')

    name = as_device(device).name
    if saved.get("adapter") != name:
        logger.warning("%s was tuned on %s, but the device is %s", path, saved.get("adapter"), name)
    tunings.update((op, Tuning(str(path), values)) for op, values in ops.items())
