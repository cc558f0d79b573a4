"""Puts the shared library into the wheel: the one that HEDDLE_LIBRARY names, or else one built from this checkout."""

# setuptools has no types.
# mypy: disable-error-code="import,misc"

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from setuptools.command.build import build


def compile_library(folder: str) -> Path:
    environment = {"CMAKE_BUILD_TYPE": "Release", "CMAKE_BUILD_PARALLEL_LEVEL": str(os.cpu_count() or 1), **os.environ}
    try:
        subprocess.run(["cmake", "-S", "python/library", "-B", folder], env=environment, check=True)
        subprocess.run(["cmake", "--build", folder, "--target", "heddle"], env=environment, check=True)
    except (OSError, subprocess.CalledProcessError) as error:
        sys.exit(
            f"libheddle could not be built: {error}\nIt needs gcc, cmake, make, pkg-config, libhwloc-dev, "
            "libjansson-dev and libffi-dev; or set HEDDLE_LIBRARY to a libheddle.so that is built already."
        )
    return Path(folder, "libheddle.so")


class Build(build):
    def finalize_options(self) -> None:
        self.distribution.has_ext_modules = lambda: True  # The wheel is for this platform only.
        super().finalize_options()

    def run(self) -> None:
        super().run()
        with tempfile.TemporaryDirectory() as folder:
            library = os.environ.get("HEDDLE_LIBRARY") or compile_library(folder)
            shutil.copyfile(library, Path(self.build_lib, "heddle", "libheddle.so"))
