"""Reads ops, and once each the strategies, families and shader libraries that they build on."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, TypeVar

from .. import limits
from ..model import Import, Kernel, Library, Manifest, Part, Pass, Template, Unit
from ..problems import Place, Problem, SourceError, collecting, fatal
from . import library, schema
from .discovery import FAMILY_SUFFIX, find_row
from .document import Document, Entry
from .files import PackageFiles, folder_and_above, parse_json, read_text
from .manifest import read_manifest
from .metadata import digest_problems, map_problems, read_metadata
from .old_spec import refuse_old_spec
from .templates import read_template
from .values import entries, items

Shared = TypeVar("Shared", Kernel, Library)


@dataclass
class Sources:
    shaders: Path | None = None
    """Where to look for a template that is not beside the file that names it."""
    plan_only: bool = False
    """Whether to read no templates, but only the libraries that manifests import."""
    _shared: dict[tuple[Path, str], Unit | SourceError] = field(default_factory=dict)
    _open: list[Path] = field(default_factory=list)

    def op(self, path: Path, problems: list[Problem]) -> Kernel:
        """`problems` gains all but a fatal one."""
        files = PackageFiles()
        if not files.exists(path) and (row := find_row(path)):
            files.exists(row.table)
            family = self._once(row.table, row.entry.place, self._family)
            document = Document(row.entry, schema.ROW, files, problems)
            manifest = self._manifest(document, files, problems, "op", path.parent, [family])
        else:
            refuse_old_spec(path)
            manifest = self._from_own_file(path, files, problems)
        manifest_is_whole = not problems
        templates = self._templates(manifest, files, problems)
        metadata: dict[str, Any] = {}
        metadata_path = path.with_name("metadata.json")
        if path.name == "manifest.json" and files.exists(metadata_path):
            with collecting(problems):
                metadata = read_metadata(metadata_path)
                problems += digest_problems(metadata, metadata_path, files)
                if manifest_is_whole:
                    problems += map_problems(metadata, metadata_path, manifest)
            templates = templates and {
                name: replace(template, is_published=True) for name, template in templates.items()
            }
        for name in ("test.json", "bench.json"):
            if files.exists(path.with_name(name)):
                files.add_digest(name, files.find(name, [path.parent], Place(path)))
        return Kernel(
            manifest=manifest,
            templates=templates,
            digests=dict(sorted(files.digests.items())),
            consulted=files.consulted,
            license=metadata.get("license"),
            license_text=_license_text(path.parent, files),
            provenance={k: metadata[k] for k in ("id", "version", "provenance") if k in metadata},
        )

    def shared(self, path: Path) -> Unit:
        """A strategy, a family, or a shader library under `shaders`."""
        if path.suffix == ".json":
            read = self._family if path.name.endswith(FAMILY_SUFFIX) else self._strategy
            return self._once(path, Place(path), read)
        assert self.shaders
        name = path.relative_to(self.shaders).as_posix()
        return self._library(name, [self.shaders], PackageFiles(), Place(path))

    def _from_own_file(self, path: Path, files: PackageFiles, problems: list[Problem]) -> Manifest:
        root = Entry(parse_json(files.read("manifest.json", path), path), Place(path))
        is_row = isinstance(root.value, dict) and "family" in root.value
        document = Document(root, schema.ROW_FILE if is_row else schema.MANIFEST, files, problems)
        family = []
        if is_row:
            place = root.place.key("family")
            table = files.find(root.value["family"] + FAMILY_SUFFIX, _near(path), place)
            family.append(self._once(table, place, self._family))
        return self._manifest(document, files, problems, "op", path.parent, family)

    def _once(
        self,
        path: Path,
        place: Place,
        read: Callable[[Path, list[Problem]], Shared],
        imported_as: str = "",
    ) -> Shared:
        """Any problem in a shared file is fatal to what builds on it."""
        real: Path = path.resolve()
        key = real, imported_as
        if real in self._open:
            cycle = [*self._open[self._open.index(real) :], real]
            raise fatal(place, f"a cycle: {' > '.join(file.name for file in cycle)}")
        if len(self._open) == limits.SHARING_DEPTH:
            raise fatal(place, f"strategies and libraries may nest {limits.SHARING_DEPTH} deep")
        if key not in self._shared:
            problems: list[Problem] = []
            with self._opening(real), collecting(problems):
                self._shared[key] = read(path, problems)
            if problems:
                self._shared[key] = SourceError(problems)
        unit: Any = self._shared[key]
        if isinstance(unit, SourceError):
            raise SourceError(unit.problems)
        shared: Shared = unit
        return shared

    @contextmanager
    def _opening(self, path: Path) -> Iterator[None]:
        self._open.append(path)
        try:
            yield
        finally:
            self._open.pop()

    def _family(self, path: Path, problems: list[Problem]) -> Kernel:
        return self._shared_kernel(path.name, path, "family", schema.FAMILY_BUT_ROWS, problems)

    def _strategy(self, path: Path, problems: list[Problem]) -> Kernel:
        name = f"strategies/{path.name}"
        return self._shared_kernel(name, path, "strategy", schema.STRATEGY, problems)

    def _shared_kernel(
        self, name: str, path: Path, role: str, form: schema.Schema, problems: list[Problem]
    ) -> Kernel:
        files = PackageFiles()
        root = Entry(parse_json(files.read(name, path), path), Place(path))
        document = Document(root, form, files, problems)
        manifest = self._manifest(document, files, problems, role, path.parent)
        templates = self._templates(manifest, files, problems)
        digests = dict(sorted(files.digests.items()))
        return Kernel(
            manifest=manifest, templates=templates, digests=digests, consulted=files.consulted
        )

    def _manifest(
        self,
        document: Document,
        files: PackageFiles,
        problems: list[Problem],
        role: str,
        folder: Path,
        family: Sequence[Kernel] = (),
    ) -> Manifest:
        root, file = document.root, document.place.file
        direct = list(family)
        for name, place in items(root, "use", document.place):
            path = files.find(f"strategies/{name}.json", _near(file), place)
            direct.append(self._once(path, place, self._strategy))
        folders = self._folders(folder, role)
        imports = tuple(
            Import(self._library(name, folders, files, place), tuple(names), place)
            for name, (names, place) in entries(root, "import", document.place).items()
        )
        # The last mention of each is kept, so that it follows all that use it.
        mentions = [kernel for used in direct for kernel in (used, *used.manifest.uses)]
        uses = tuple(dict.fromkeys(mentions[::-1]))[::-1]
        name = root.get("name") or file.name.removesuffix(FAMILY_SUFFIX).removesuffix(".json")
        return read_manifest(
            document, problems, role=role, name=name, folder=folder, uses=uses, imports=imports
        )

    def _folders(self, own: Path, role: str) -> list[Path]:
        # What is in the library means the same whatever files its user has.
        is_ours = role != "op" and own.is_relative_to(library.MANIFESTS)
        users = [self.shaders, self.shaders / "published"] if self.shaders and not is_ours else []
        return [own, *users, library.SHADERS]

    def _library(
        self, name: str, folders: Sequence[Path], files: PackageFiles, place: Place
    ) -> Library:
        path = files.find(name, folders, place)
        # It sees no folder that comes before its own, so it is the same for all that import it.
        own = folders[next(i for i, folder in enumerate(folders) if folder / name == path) :]

        def read(_: Path, problems: list[Problem]) -> Library:
            found = PackageFiles()
            template = read_template(name, own, place, found, problems, self._library)
            return Library(template, found.digests, found.consulted, path)

        # Its module is named after `name`, which so must not depend on who imports it first.
        return self._once(path, place, read, imported_as=name)

    def _templates(
        self, manifest: Manifest, files: PackageFiles, problems: list[Problem]
    ) -> dict[str, Template] | None:
        if self.plan_only:
            return None
        users: list[Pass | Part] = [*manifest.passes, *manifest.parts]
        first_uses: dict[str, Place] = {}
        for user in users:
            if isinstance(user.shader, str):
                first_uses.setdefault(user.shader, user.place.key("shader"))
        folders = self._folders(manifest.folder, manifest.role)
        templates = {}
        # By name, so that a new variant moves no class.
        for name, place in sorted(first_uses.items()):
            with collecting(problems):
                templates[name] = read_template(
                    name, folders, place, files, problems, self._library
                )
        return templates


def _near(file: Path) -> list[Path]:
    """Where to look for a strategy or a family that `file` names."""
    return [*folder_and_above(file), library.MANIFESTS]


def _license_text(folder: Path, files: PackageFiles) -> str | None:
    """A Hub repository keeps the kernel in build/webgpu/, and its licence at the root."""
    root = folder.parents[1] if folder.parts[-2:] == ("build", "webgpu") else folder
    for candidate in (folder, root):
        if files.exists(candidate / "LICENSE"):
            return read_text(files.find("LICENSE", [candidate], Place(candidate)))
    return None
