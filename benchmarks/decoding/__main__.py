"""Times text generation on random 4-bit weights, beside llama.cpp and ONNX Runtime WebGPU."""

import argparse
import json
from pathlib import Path

from .. import publishing
from . import files, report
from .race import entries, race
from .shapes import SHAPES, TINY, Shape
from .timing import Figures


def main() -> None:
    shapes = {shape.name: shape for shape in (*SHAPES, TINY)}
    parser = argparse.ArgumentParser(prog="python -m benchmarks.decoding", description=__doc__)
    add = parser.add_argument
    add("--shapes", nargs="+", choices=shapes, default=[shape.name for shape in SHAPES])
    add("--llama-bench", type=Path, metavar="PROGRAM", help="llama.cpp's, built with Vulkan")
    add("--files", type=Path, default=Path("build/decoders"), help="where the models are kept")
    add("--prepare", action="store_true", help="only write the models, which take 30 GB")
    add("--patience", type=float, default=100, help="the seconds that loading may take")
    add("--out", type=Path, default=Path("build/decoding.json"), help="where the figures go")
    add("--report", type=Path, metavar="FILE", help="take an earlier run's figures")
    add("--publish", action="store_true", help="write the table and chart into docs/")
    options = parser.parse_args()
    chosen = [shapes[name] for name in options.shapes]
    if not options.report:
        files.prepare(chosen, options.files)
    if options.prepare:
        return
    results = json.loads(options.report.read_bytes()) if options.report else _run(chosen, options)
    print(report.table_of(results))
    if options.publish:
        report.publish(results)


def _run(shapes: list[Shape], options: argparse.Namespace) -> list[Figures]:
    results = []
    for figures in race(entries(shapes, options.llama_bench), options.files, options.patience):
        results.append(figures)
        publishing.write_json(options.out, results)
        print({key: value for key, value in figures.items() if key != "profiles"}, flush=True)
    return results


if __name__ == "__main__":
    main()
