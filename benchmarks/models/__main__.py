"""Times whole ONNX models beside ONNX Runtime WebGPU, with host arrays in and out."""

import argparse
import json
import re
import tempfile
from pathlib import Path
from typing import Any

from .. import publishing
from . import files, report
from .cases import CASES, Case
from .race import in_parallel, race


def main() -> None:
    parser = argparse.ArgumentParser(prog="python -m benchmarks.models", description=__doc__)
    add = parser.add_argument
    add("--case", default="", help="a regular expression, for names such as 'MiniLM 1x32'")
    add("--files", type=Path, default=Path("build/models"), help="where the models are kept")
    add("--strip", type=Path, metavar="FOLDER", help="only write them there, without large weights")
    add("--refill", type=Path, metavar="FOLDER", help="only write them there, with random ones")
    add("--caches", type=Path, metavar="FOLDER", help="where the driver keeps shaders between runs")
    add("--seconds", type=float, default=0.5, help="for each timing")
    add("--out", type=Path, default=Path("build/models.json"), help="where the figures go")
    add("--report", type=Path, metavar="FILE", help="take an earlier run's figures")
    add("--publish", action="store_true", help="write the tables into docs/benchmarks.md")
    options = parser.parse_args()
    if not (cases := [case for case in CASES if re.search(options.case, str(case))]):
        parser.error(f"the cases are {', '.join(map(str, CASES))}")
    models = list(dict.fromkeys(case.model for case in cases))
    if options.strip:
        for model in models:
            files.strip(model, options.files, options.strip)
        return
    if options.refill:
        _whole(models, options.files, options.refill)
        return
    results = json.loads(options.report.read_bytes()) if options.report else _run(cases, options)
    print(text := report.tables(results))
    if options.publish:
        publishing.write_block("models", text)
        publishing.write_json(publishing.DATA / "models.json", results)


def _whole(models: list[str], folder: Path, work: Path) -> dict[str, files.Whole]:
    for model in models:
        files.fetched(model, folder)
    wholes = in_parallel(lambda model: files.whole(model, folder, work), models)
    return dict(zip(models, wholes, strict=True))


def _run(cases: list[Case], options: argparse.Namespace) -> dict[str, Any]:
    with tempfile.TemporaryDirectory() as work:
        models = _whole(list(dict.fromkeys(c.model for c in cases)), options.files, Path(work))
        is_random = any(model.is_random for model in models.values())
        weights = "random" if is_random else "the files' own"
        results: dict[str, Any] = {"weights": weights, "rows": []}
        for _ in race(cases, models, options.seconds, options.caches or Path(work), results):
            publishing.write_json(options.out, results)
    return results


if __name__ == "__main__":
    main()
