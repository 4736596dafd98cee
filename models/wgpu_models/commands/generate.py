"""The command that generates text."""

import argparse
import contextlib
import io
import sys
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import wgpu_models

from ..generation.sampling import DEFAULT_NEW_TOKENS, checked_options
from . import Command
from .text_files import read_text

_OPTIONS = (
    ("max_new_tokens", int, f"the longest answer (default: {DEFAULT_NEW_TOKENS})"),
    ("temperature", float, "0 takes the likeliest token"),
    ("top_k", int, "draw from this many of the likeliest tokens; 0 is all"),
    ("top_p", float, "draw from the fewest tokens whose probability reaches this"),
    ("repetition_penalty", float, "above 1, makes tokens that the text has less likely"),
    ("seed", int, "repeats a draw"),
)


def register(command: Command) -> None:
    parser = command("generate", _generate, "answer a prompt with a language model, or chat")
    add = parser.add_argument
    add("model", help="a folder, or a name on the Hugging Face Hub")
    # With nargs="?", argparse would take none after an option.
    add("prompt", metavar="[PROMPT]", help="without one, chat: a turn a line").required = False
    add("--file", type=Path, help="a UTF-8 file whose text is the prompt, or follows it")
    form = parser.add_mutually_exclusive_group().add_argument
    form("--system", metavar="TEXT", help="the conversation's system message")
    form("--raw", action="store_true", help="continue the text, without the chat template")
    add("--dtype", choices=["float32", "float16"], default="float32", help="default: float32")
    add("--bits", type=int, choices=[4, 8], help="quantize the weights")
    group = parser.add_argument_group("sampling", "By default as the model's own files say.")
    for name, kind, summary in _OPTIONS:
        group.add_argument(f"--{name.replace('_', '-')}", type=kind, metavar="N", help=summary)


def _generate(arguments: argparse.Namespace) -> None:
    options = checked_options({name: getattr(arguments, name) for name, _, _ in _OPTIONS})
    parts = [] if arguments.prompt is None else [arguments.prompt]
    if arguments.file:
        parts.append(read_text(arguments.file))
    generator = wgpu_models.Generator(arguments.model, arguments.dtype, arguments.bits)
    has_system = arguments.system is not None
    chats = has_system or (generator.can_chat and not arguments.raw)
    messages = [{"role": "system", "content": arguments.system}] if has_system else []
    for prompt in ["\n\n".join(parts)] if parts else _turns():
        messages.append({"role": "user", "content": prompt})
        answer: list[str] = []
        try:
            _show(generator.stream(messages if chats else prompt, **options), answer)
            print(_report(generator.usage), file=sys.stderr)
        except KeyboardInterrupt:
            if parts or not sys.stdin.isatty():
                raise
            print("[interrupted]", file=sys.stderr)
        messages.append({"role": "assistant", "content": "".join(answer)})


def _turns() -> Iterator[str]:
    if isinstance(sys.stdin, io.TextIOWrapper):
        sys.stdin.reconfigure(errors="surrogateescape")  # What is not text is refused later.
    if sys.stdin.isatty():
        # It gives input() its editing keys, and lines past the terminal's limit. Windows has none.
        with contextlib.suppress(ImportError):
            import readline  # noqa: F401
    while True:
        try:
            line = input("> " if sys.stdin.isatty() else "")
        except EOFError:
            return
        if line.strip():
            yield line


def _show(stream: Iterator[str], shown: list[str]) -> None:
    try:
        for piece in stream:
            shown.append(piece)
            print(piece, end="", flush=True)
    finally:
        print(flush=True)


def _report(usage: Any) -> str:
    cached = f" ({usage.cached_tokens:,} cached)" if usage.cached_tokens else ""
    rate = f" at {usage.tokens_per_second:,.1f} tokens/s" if usage.tokens_per_second else ""
    return (
        f"[{usage.prompt_tokens:,} prompt tokens{cached} in {usage.prompt_seconds:.2f} s; "
        f"{usage.new_tokens:,} new{rate}{'' if usage.stopped else ', cut by --max-new-tokens'}]"
    )
