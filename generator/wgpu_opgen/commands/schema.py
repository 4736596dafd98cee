"""Print the JSON Schema with which manifests are validated."""

import argparse
import json

from ..reading.schema import MANIFEST


def add_arguments(parser: argparse.ArgumentParser) -> None:
    """It takes none."""


def run(arguments: argparse.Namespace) -> int:
    print(json.dumps(MANIFEST, indent=2))
    return 0
