"""bench/run draws the right conclusions from programs whose figures are known."""

import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from xml.etree import ElementTree


class RunTest(unittest.TestCase):
    def setUp(self) -> None:
        self.bin = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.program("tasks_heddle", "% efficiency: 25; 1; ", "% efficiency: 75; 4; ")

    def program(self, name: str, *lines: str, end: str = "") -> None:
        path = self.bin / f"bench_{name}"
        path.write_text("\n".join(["#!/bin/sh", *(f"echo '{line}'" for line in lines), end]))
        path.chmod(0o755)

    def bench(self, *arguments: object, status: int = 0) -> str:
        command = [sys.executable, str(Path(__file__).with_name("run")), *map(str, arguments)]
        result = subprocess.run(command, capture_output=True, text=True, timeout=60)
        self.assertEqual(result.returncode, status, result.stderr)
        return result.stdout + result.stderr

    def test_the_half_efficient_size_is_interpolated(self) -> None:
        self.program("tasks_starpu", "% efficiency: 40; 16; ", "% efficiency: 60; 64; ")
        self.assertRegex(self.bench(self.bin, "--only", "grain"), r"50% efficient +StarPU +2 +32 +0.06\d\n")

    def test_each_family_counts_with_its_best_way_and_tile(self) -> None:
        self.program("cholesky_heddle", "ms: 30; 256; left", "ms: 20; 256; right", "ms: 10; 512; left")
        self.program("cholesky_cudastf", "ms: 80; 256; left", "ms: 40; 512; left")
        output = self.bench(self.bin, "--only", "small-cholesky")
        self.assertRegex(output, r"tile 256 +CUDASTF +20 +80 +0.250\n")
        self.assertRegex(output, r"best tile +CUDASTF +10 +40 +0.250\n")
        self.assertRegex(output, r"best tile +StarPU +10 +- +-\n")

    def test_only_heddles_own_failure_fails_the_run(self) -> None:
        self.program("cg_heddle", "ms: 1")
        self.program("cg_cusparse", end="kill -9 $$")
        self.assertRegex(self.bench(self.bin, "--only", "cg", "grain"), r"(?s)FAILED.*cuSPARSE.*stencil by task size")
        self.assertNotIn("FAILED", self.bench(self.bin, "--only", "cg", "--no-peers"))
        self.program("cg_heddle", end="exit 1")
        self.bench(self.bin, "--only", "cg", status=1)

    def test_a_run_that_is_killed_keeps_its_finished_contests(self) -> None:
        self.program("stencil", "ms: 7; 0; blocks", end='case "$*" in *blocks=8*) kill -9 $PPID; esac')
        self.bench(self.bin, "--only", "stencil", "--json", self.bin / "results.json", status=-9)
        self.assertRegex(self.bench(self.bin / "results.json"), r"Heddle, blocks +7 ")

    def test_saved_results_are_drawn_later(self) -> None:
        self.program("cg_heddle", "ms: 3; 0; <a&b>")
        saved = self.bin / "results.json"
        live = self.bench(self.bin, "--only", "cg", "grain", "--json", saved)
        later = self.bench(saved, "--plots", self.bin)
        self.assertEqual(live.split("\nratios")[1], later.split("\nratios")[1])
        pages = sorted(self.bin.glob("*.svg"))
        self.assertEqual(len(pages), 2)
        self.assertIn("Heddle, <a&b>", ElementTree.parse(pages[0]).getroot().itertext())
        saved.write_text('{"version": 2}')
        self.assertIn("version 2", self.bench(saved, status=1))


if __name__ == "__main__":
    unittest.main()
