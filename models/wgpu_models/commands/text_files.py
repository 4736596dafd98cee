"""The files of text that commands take."""

from pathlib import Path

from ..errors import TextError


def read_text(path: Path) -> str:
    try:
        text = path.read_text(encoding="utf-8-sig")
    except UnicodeDecodeError as error:
        raise TextError(f"{path} is not UTF-8: {error}") from None
    if "\0" in text:
        raise TextError(f"{path} holds NUL bytes, as UTF-16 and binary files do; save it as UTF-8")
    return text
