"""Usage: test_frameworks.py HEDDLE. PyTorch, JAX and CuPy keep to a share of a card. Without one, it is skipped."""

import importlib.util
import os
import sys
import unittest
from typing import Any

from support import LeaseTest

GIB = 1 << 30
FILL = """
import sys
held = []
try:
    while len(held) < 64:
        held.append(take(1 << 28))
except Exception:
    pass
print(len(held), flush=True)
sys.stdin.read()
"""
TAKERS = {
    "torch": "import torch\ndef take(n): return torch.ones(n, dtype=torch.uint8, device='cuda')",
    "jax": "import jax\ndef take(n): return jax.numpy.ones(n, 'uint8').block_until_ready()",
    "cupy": "import cupy\ndef take(n): return cupy.ones(n, 'uint8')",
}


class Frameworks(LeaseTest):
    def fill(self, name: str, *before: str) -> tuple[int, Any]:
        """Returns the bytes that the framework could take under a share of 4 GiB, and what the status says of it."""
        if not importlib.util.find_spec(name):
            self.skipTest(f"it needs {name}")
        del self.env["HEDDLE_MACHINE"]
        program = TAKERS[name] + FILL
        job = self.start("--share", "--memory", "4GiB", command=(*before, sys.executable, "-c", program))
        taken, (holder,) = int(job.line()) << 28, self.status()["holders"]
        self.assertEqual(job.finish(), 0)
        return taken, holder

    def check_cap(self, name: str) -> None:
        taken, holder = self.fill(name)
        self.assertTrue(3 * GIB <= taken <= holder["used"] <= 4 * GIB, (taken, holder))

    def test_pytorch(self) -> None:
        self.check_cap("torch")

    def test_jax(self) -> None:
        self.check_cap("jax")

    def test_cupy(self) -> None:
        self.check_cap("cupy")

    def test_an_overrun_is_marked(self) -> None:
        taken, holder = self.fill("cupy", "env", "-u", "CUPY_GPU_MEMORY_LIMIT")
        self.assertTrue(taken == 16 * GIB <= holder["used"] and holder["overrun"], (taken, holder))


if __name__ == "__main__":
    if not os.path.exists("/dev/nvidiactl"):
        sys.exit(77)
    unittest.main()
