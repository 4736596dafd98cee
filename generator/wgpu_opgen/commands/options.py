"""Arguments that several commands take."""

import argparse
from pathlib import Path

from ..cache import Cache, default_folder


def add_sources(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "sources",
        nargs="*",
        type=Path,
        default=[Path("manifests")],
        metavar="SOURCE",
        help="a manifest, a family's table, or a folder to search for them (default: manifests)",
    )
    add_shaders(parser)


def add_shaders(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--shaders",
        type=Path,
        default=Path("shaders"),
        metavar="DIR",
        help="where to look for a template that is not beside its manifest (default: shaders)",
    )


def add_plan_only(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--plan-only", action="store_true", help="selection and planning only, with no templates"
    )


def add_cache(parser: argparse.ArgumentParser) -> None:
    parser.add_argument("--no-cache", action="store_true", help="reuse no earlier result")


def cache_of(arguments: argparse.Namespace) -> Cache:
    return Cache(None if arguments.no_cache else default_folder())


def add_adapter(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "--adapter", metavar="NAME", help="part of an adapter's name (default: wgpu's choice)"
    )


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError(f"must be 1 or more, got {text}")
    return int(text)


def add_search(parser: argparse.ArgumentParser, requests: int | None, meaning: str) -> None:
    add_plan_only(parser)
    add = parser.add_argument
    add(
        "--requests",
        type=positive,
        default=requests,
        metavar="N",
        help=f"about how many to try on each op (default: {meaning})",
    )
    add("--seed", type=int, default=0, help="of the search (default: %(default)s)")
