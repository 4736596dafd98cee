"""The files of a model, in a folder or on the Hugging Face Hub."""

import json
import os
from pathlib import Path
from typing import Any

import huggingface_hub
from tqdm.auto import tqdm

from ..errors import ModelError
from .settings import Settings

_SETTINGS_FILES = [
    "*config*.json",
    "*model.safetensors.index.json",
    "chat_template.jinja",
    "modules.json",
    "special_tokens_map.json",
]
_LFS_POINTER = b"version https://git-lfs"


class _NoBar(tqdm):  # type: ignore[type-arg]
    """Settings are small, and are looked up on every load."""

    def __init__(self, *arguments: Any, **options: Any) -> None:
        options["disable"] = True
        super().__init__(*arguments, **options)


class ModelFolder:
    """From the Hub, only settings come at first, so that a model can be refused before the rest."""

    def __init__(self, model: str | os.PathLike[str]) -> None:
        if not isinstance(model, str | os.PathLike) or not os.fspath(model):
            raise ModelError(f"the model must be a folder or a name on the Hub, got {model!r}")
        self.name = os.fspath(model)
        local = Path(os.path.expanduser(model))
        if local.is_file():
            raise ModelError(f"{self.name} is a file; give the folder that holds the model")
        self._is_local = local.is_dir()
        self._root = local if self._is_local else self._download(_SETTINGS_FILES, tqdm_class=_NoBar)

    def has(self, file: str | Path) -> bool:
        """Whether that file of settings is there. A link that leads nowhere is not left out."""
        return os.path.lexists(self._root / file)

    def path(self, file: str | Path) -> Path:
        """Where the file is, once it has been fetched."""
        if not self._is_local and not self.has(file):
            # A snapshot is named after its commit, and all files must be of the same one.
            self._download([Path(file).as_posix()], revision=self._root.name)
        path = self._root / file
        if not path.is_file():
            raise ModelError(f"{self.name} lacks {file}")
        with path.open("rb") as stream:
            if stream.read(len(_LFS_POINTER)) == _LFS_POINTER:
                raise ModelError(f"{file} of {self.name} is a git-lfs pointer; run `git lfs pull`")
        return path

    def text(self, file: str | Path) -> str:
        try:
            return self.path(file).read_text(encoding="utf-8-sig")
        except UnicodeDecodeError as error:
            raise ModelError(f"{file} of {self.name} is not UTF-8: {error}") from None

    def json(self, file: str | Path) -> object:
        try:
            return json.loads(self.path(file).read_bytes())
        except ValueError as error:
            raise ModelError(f"{file} of {self.name} is not JSON: {error}") from None

    def settings(self, file: str | Path, required: bool = False) -> Settings:
        return Settings(str(file), self.json(file) if required or self.has(file) else {})

    def refuse_adapter(self, subfolder: Path = Path()) -> None:
        """transformers would apply it."""
        if self.has(subfolder / "adapter_config.json"):
            raise ModelError(f"{self.name} has an adapter; merge it into the weights")

    def _download(self, patterns: list[str], **options: Any) -> Path:
        download = huggingface_hub.snapshot_download
        try:
            return Path(download(self.name, allow_patterns=patterns, **options))
        except (OSError, ValueError) as error:
            reason = " ".join(str(error).split())
            raise ModelError(
                f"{self.name} is not a folder and cannot be downloaded: {reason}"
            ) from None
