"""Builds and installs distributions, with no network."""

import subprocess
import sys
import tarfile
import zipfile


def run(*command, **options):
    result = subprocess.run(command, capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


def build(source, folder, holding=("py.typed", "LICENSE")):
    """The wheel is built from the sdist, so that tests both."""
    run(sys.executable, "-m", "build", "--no-isolation", "--outdir", folder, source)
    (wheel,), (sdist,) = folder.glob("*.whl"), folder.glob("*.tar.gz")
    with tarfile.open(sdist) as packed, zipfile.ZipFile(wheel) as zipped:
        for names in (packed.getnames(), zipped.namelist()):
            assert set(holding) <= {name.rpartition("/")[2] for name in names}
        metadata = zipped.read(
            next(n for n in zipped.namelist() if n.endswith("/METADATA"))
        ).decode()
    assert "License-Expression: Apache-2.0\n" in metadata
    return wheel, metadata


def install(requirement, site):
    options = ["--no-deps", "--no-index", "--no-build-isolation", "--target", site]
    run(sys.executable, "-m", "pip", "install", *options, requirement)
