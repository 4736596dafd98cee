"""Print the JSON Schema with which a manifest, a strategy, a family or a row is validated."""

import argparse
import json

from ..reading import schema

_SCHEMAS = {
    "manifest": schema.MANIFEST,
    "strategy": schema.STRATEGY,
    "family": schema.FAMILY,
    "row": schema.ROW_FILE,
}


def add_arguments(parser: argparse.ArgumentParser) -> None:
    parser.add_argument(
        "kind", nargs="?", choices=_SCHEMAS, default="manifest", help="(default: manifest)"
    )


def run(arguments: argparse.Namespace) -> int:
    print(json.dumps(_SCHEMAS[arguments.kind], indent=2))
    return 0
