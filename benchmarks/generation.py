"""Times `wgpu-opgen generate` on many ops: renamed copies of the manifests in the given folders.

python benchmarks/generation.py [SOURCE ...] [--ops 200] [--plan-only]
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from typing import Any

from wgpu_opgen.reading.discovery import find_manifests, find_row, rows_of

ROOT = Path(__file__).resolve().parents[1]

PLAN_ONE_OP = """
import sys, time
start = time.perf_counter()
import many_ops as ops
op = ops.load(next(iter(ops.OPS)))
loaded = [name for name in sys.modules if name.startswith("many_ops.") and "_runtime" not in name]
print(f"import and load one op: {time.perf_counter() - start:.2f} s, loading {', '.join(loaded)}")
"""


def write_copies(sources: list[Path], count: int, folder: Path) -> None:
    """Copies share their original's strategies. That of a family's row is another row."""
    for index, source in enumerate(sources):
        shutil.copytree(source, folder / str(index), copy_function=shutil.copyfile)
    originals = find_manifests([folder])
    for index in range(len(originals), count):
        original = originals[index % len(originals)]
        copy = original.parent.with_name(f"{original.parent.name}{index}")
        if original.parent.is_dir():
            shutil.copytree(original.parent, copy, ignore=shutil.ignore_patterns("metadata.json"))
        if row := find_row(original):
            path, document = row.table, _read(row.table)
            entry = document["ops"][list(rows_of(path)).index(original)]
            document["ops"].append(entry | {"name": f"{entry['name']}{index}"})
        else:
            path, document = copy / original.name, _read(original)
            document["name"] += str(index)
        path.write_text(json.dumps(document))


def _read(path: Path) -> Any:
    return json.loads(path.read_bytes())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sources", nargs="*", type=Path, default=[ROOT / "manifests"])
    parser.add_argument("--ops", type=int, default=200)
    parser.add_argument("--plan-only", action="store_true")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as folder:
        write_copies(arguments.sources, arguments.ops, Path(folder, "manifests"))
        command = [sys.executable, "-m", "wgpu_opgen", "generate", "--package", "many_ops"]
        command += ["--shaders", str(ROOT / "shaders"), *["--plan-only"] * arguments.plan_only]
        cold = os.environ | {"WGPU_OPGEN_CACHE": str(Path(folder, "cache"))}
        start = time.perf_counter()
        subprocess.run(command, cwd=folder, env=cold, check=True)
        seconds = time.perf_counter() - start
        print(f"{arguments.ops} ops on {os.cpu_count()} cores: {seconds:.1f} s", flush=True)
        subprocess.run(
            [sys.executable, "-c", PLAN_ONE_OP], cwd=Path(folder, "generated"), check=True
        )


if __name__ == "__main__":
    main()
