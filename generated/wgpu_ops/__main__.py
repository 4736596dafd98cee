"""`python -m wgpu_ops`: lists ops and adapters, explains a request, and prints a plan's WGSL."""

import sys

from ._runtime.api.shell import main

sys.exit(main(sys.modules["wgpu_ops"]))
