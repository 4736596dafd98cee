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
    add("--seconds", type=float, default=0.5, help="for each timing")
    add("--out", type=Path, default=Path("build/models.json"), help="where the figures go")
    add("--report", type=Path, metavar="FILE", help="take an earlier run's figures")
    add("--publish", action="store_true", help="write the tables into docs/benchmarks.md")
    options = parser.parse_args()
    if not (cases := [case for case in CASES if re.search(options.case, str(case))]):
        parser.error(f"the cases are {', '.join(map(str, CASES))}")
    if options.strip:
        for model in dict.fromkeys(case.model for case in cases):
            files.strip(model, options.files, options.strip)
        return
    results = json.loads(options.report.read_bytes()) if options.report else _run(cases, options)
    print(text := report.tables(results))
    if options.publish:
        publishing.write_block("models", text)
        publishing.write_json(publishing.DATA / "models.json", results)


def _run(cases: list[Case], options: argparse.Namespace) -> dict[str, Any]:
    models = list(dict.fromkeys(case.model for case in cases))
    for model in models:
        files.fetched(model, options.files)
    with tempfile.TemporaryDirectory() as work:
        paths = in_parallel(lambda model: files.whole(model, options.files, Path(work)), models)
        is_refilled = any(path.parent == Path(work) for path in paths)
        results: dict[str, Any] = {
            "weights": "random" if is_refilled else "the files' own",
            "rows": [],
        }
        for _ in race(cases, dict(zip(models, paths, strict=True)), options.seconds, results):
            publishing.write_json(options.out, results)
    return results


if __name__ == "__main__":
    main()
