"""The commands of `wgpu-models`. What is slow to import waits until the arguments are parsed.

Each module has `register(command)`. A command returns what is to be printed, or None.
"""

import argparse
from collections.abc import Callable

Run = Callable[[argparse.Namespace], object]
Command = Callable[[str, Run, str], argparse.ArgumentParser]
"""Adds a command by its name, function and summary, and gives the parser for its arguments."""
