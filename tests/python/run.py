"""Usage: run.py KERNELS [LIBRARY]

Installs the package with pip, offline, from a copy of the checkout into a temporary folder, and runs the tests on that.
Without a LIBRARY, the installation builds one.
"""

import importlib.util
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

here = Path(__file__).resolve().parent
missing = [name for name in ("numpy", "pip", "setuptools", "wheel") if not importlib.util.find_spec(name)]
if missing:
    print("skipped: install", *(f"python3-{name}" for name in missing))
    sys.exit(77)

environment = {name: value for name, value in os.environ.items() if not name.startswith(("HEDDLE_", "PIP_", "PYTHON"))}
with tempfile.TemporaryDirectory() as folder:
    checkout, site = Path(folder, "checkout"), Path(folder, "site")
    shutil.copytree(here.parents[1], checkout, ignore=shutil.ignore_patterns(".git", "build", "build-*", "*.egg-info"))
    offline = ["--isolated", "--no-index", "--no-build-isolation", "--no-cache-dir", "--disable-pip-version-check"]
    choice = {"HEDDLE_LIBRARY": os.path.abspath(sys.argv[2])} if sys.argv[2:] else {"CMAKE_BUILD_TYPE": "Debug"}
    pip = [sys.executable, "-m", "pip", "install", "--quiet", *offline, "--target", str(site), str(checkout)]
    subprocess.run(pip, env=environment | choice, check=True)
    shutil.rmtree(checkout)
    environment |= {"PYTHONPATH": str(site), "TEST_KERNELS": os.path.abspath(sys.argv[1])}
    sys.exit(subprocess.run([sys.executable, "-B", "-m", "unittest"], cwd=here, env=environment).returncode)
