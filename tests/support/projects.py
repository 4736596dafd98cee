"""Small projects of several files: ops with the strategies, families and libraries they share."""

import json

from support import interpreter
from support.agreement import Request, compare
from support.tiny_ops import COPY, manifest
from wgpu_opgen.compiler import compile_package
from wgpu_opgen.problems import SourceError


def op(name="Tiny", **keys):
    """The file of an op. One that uses strategies has only the variants that it is given."""
    content = manifest(name, **keys)
    if "use" in keys and "variants" not in keys:
        del content["variants"]
    return {f"manifests/test.{name}/manifest.json": content}


def strategies(**contents):
    return {f"manifests/strategies/{name}.json": content for name, content in contents.items()}


def shaders(**texts):
    """`lib__tiles` is shaders/lib/tiles.wgsl.jinja."""
    return {f"shaders/{name.replace('__', '/')}.wgsl.jinja": text for name, text in texts.items()}


def write(root, files):
    """Text is written as it is, and anything else as JSON. None removes the file."""
    for name, value in files.items():
        path = root / name
        path.parent.mkdir(parents=True, exist_ok=True)
        if value is None:
            path.unlink()
        else:
            path.write_bytes((value if isinstance(value, str) else json.dumps(value)).encode())


def compiled(root, files, sources=("manifests",), **options):
    write(root, shaders(main=COPY) | files)
    return compile_package([root / s for s in sources], root / "shaders", "tiny", **options)


def the_error(root, files):
    """The one problem that the generator finds, with paths from the sources' folders."""
    try:
        compiled(root, files, for_reading=False)
    except SourceError as error:
        assert len(error.problems) == 1, str(error)
        first_line = str(error.problems[0]).partition("\n")[0]
        return first_line.replace(f"{root}/", "").replace("manifests/", "")
    raise AssertionError("the generator found nothing wrong")


class Project:
    def __init__(self, root, files, build_package, plan_only=False):
        write(root, shaders(main=COPY) | files)
        self._root, self._plan_only = root, plan_only
        self.ops = build_package(root / "manifests", shaders=root / "shaders", plan_only=plan_only)

    def agreed(self, name, shapes, **request):
        """The variant that generated code and the interpreter both choose, or None."""
        folder, shared = self._root / "manifests" / f"test.{name}", self._root / "shaders"
        inputs = {key: (shape, "float32") for key, shape in shapes.items()}
        folders = None if self._plan_only else [folder, shared]
        loaded = interpreter.load(folder / "manifest.json", shared)
        return compare(self.ops, loaded, Request(inputs, **request), folders)

    def plan(self, name, *shapes, **settings):
        return self._ask("plan", name, shapes, settings)

    def explain(self, name, *shapes, **settings):
        return self._ask("explain", name, shapes, settings)

    def _ask(self, method, name, shapes, settings):
        ask = getattr(self.ops.load(f"test.{name}")(**settings), method)
        return ask(*map(self.ops.TensorSpec, shapes), device=self.ops.DeviceInfo())
