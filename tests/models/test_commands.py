"""Usage: test_commands.py HEDDLE PROGRAM. Tests `heddle calibrate` and `heddle model` with virtual GPUs."""

import json
import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any
from xml.etree import ElementTree

HEDDLE, PROGRAM = sys.argv[1:3]
SVG = "{http://www.w3.org/2000/svg}"


class Commands(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.home = Path(scratch.name)
        machine = self.home / "machine.json"
        machine.write_text('{"gpus": [{"name": "<Card> & co", "memory": "4MiB"}]}')
        self.environment = {name: value for name, value in os.environ.items() if not name.startswith("HEDDLE_")}
        self.environment.update(HEDDLE_HOME=str(self.home), HEDDLE_MACHINE=str(machine), HEDDLE_CPUS="1")

    def heddle(self, *arguments: str, status: int = 0) -> subprocess.CompletedProcess[str]:
        result = subprocess.run([HEDDLE, *arguments], env=self.environment, capture_output=True, text=True, timeout=60)
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result

    def stored(self, *arguments: str) -> Any:
        return json.loads(self.heddle("model", *arguments, "--json").stdout)

    def learn(self, kernel: str) -> None:
        self.heddle("calibrate", "--runs", "1", "--", PROGRAM, kernel, "3", status=1)

    def test_links_are_measured_and_stored(self) -> None:
        links = json.loads(self.heddle("calibrate", "--json").stdout)["links"]
        ends = [(link["from"], link["to"]) for link in links if link["measured"]]
        self.assertEqual(ends, [("host", "gpu 0"), ("gpu 0", "host")])
        for stored, measured in zip(self.stored("list")["links"], links, strict=True):
            self.assertTrue(stored["virtual"] and stored["bandwidth"] > 0 and measured["bandwidth"] > 0)
        self.assertEqual(self.heddle("model", "show", "--links").stdout.count("GB/s"), 2)

    def test_a_calibration_that_cannot_be_stored_says_so(self) -> None:
        self.environment["HEDDLE_HOME"] = str(self.home / "machine.json")
        self.assertIn("HEDDLE_HOME", self.heddle("calibrate", status=1).stderr)
        self.assertIn("HEDDLE_HOME", self.heddle("calibrate", "--", PROGRAM, "k", "3", status=1).stderr)

    def test_a_program_is_rerun_until_stable(self) -> None:
        self.learn("unrelated")
        del self.environment["HEDDLE_MACHINE"]
        self.environment["HEDDLE_GPUS"] = "0"
        run = self.heddle("calibrate", "--json", "--", PROGRAM, "k", "3")
        result = json.loads(run.stdout)
        self.assertIn(result["runs"], range(4, 20))
        self.assertEqual(run.stderr.count("estimates are stable"), result["runs"])
        self.assertEqual([row["shape"] for row in result["estimates"] if row["stable"]], ["100x1:8", "400x1:8"])
        self.assertGreaterEqual(result["estimates"][1]["seconds"], 799e-6)

    def test_unstable_estimates_are_named(self) -> None:
        result = self.heddle("calibrate", "--runs", "2", "--", PROGRAM, "k", "1", status=1).stdout
        self.assertIn("After 2 runs, 0 of 4 estimates are stable", result)
        self.assertIn("k, with virtual GPUs, on <Card> & co", result)
        self.assertIn("needs more tasks", result)

    def test_a_program_that_fails_ends_the_calibration(self) -> None:
        self.assertIn("exit status 2", self.heddle("calibrate", "--", PROGRAM, status=1).stderr)
        self.assertIn("cannot run", self.heddle("calibrate", "--", str(self.home / "absent"), status=1).stderr)
        self.assertIn("stored no timings", self.heddle("calibrate", "--", "true", status=1).stderr)

    def test_concurrent_calibrations_keep_all_samples(self) -> None:
        environment = self.environment | {"HEDDLE_MODELS": "calibrate"}
        runs = [subprocess.Popen([PROGRAM, "k", "5"], env=environment, stdout=subprocess.DEVNULL) for _ in range(4)]
        self.assertEqual([run.wait() for run in runs], [0] * 4)
        self.assertEqual([estimate["samples"] for estimate in self.stored("show", "k")["estimates"]], [16, 20] * 2)

    def test_names_stay_text_in_every_output(self) -> None:
        for name, shown in [('</text>"a\'&%s\uffff', '</text>"a\'&%s\uffff'), ("\x1b[2J\udcff", "\\x1b[2J\\xff")]:
            self.learn(name)
            self.assertEqual(self.stored("show", name)["estimates"][0]["kernel"], shown)
            self.assertIn(shown, self.heddle("model", "list").stdout)
            plot = ElementTree.fromstring(self.heddle("model", "plot", name).stdout)
            texts = [text.text for text in plot.iter(SVG + "text")]
            self.assertIn(shown.replace("\uffff", "\ufffd") + ", with virtual GPUs", texts)
            self.assertIn("<Card> & co", texts)
            self.assertEqual(len(list(plot.iter(SVG + "title"))), 4)

    def test_reset_deletes_only_what_is_named(self) -> None:
        self.learn("a")
        self.learn("b")
        self.heddle("calibrate")
        self.heddle("model", "reset", status=2)
        self.heddle("model", "reset", "c", status=1)
        self.heddle("model", "reset", "--all", "--tag", "elsewhere")
        self.assertEqual({row["kernel"] for row in self.stored("reset", "a")["kernels"]}, {"a"})
        self.assertEqual(len(self.stored("reset", "--links")["links"]), 2)
        self.assertEqual({row["kernel"] for row in self.stored("list")["kernels"]}, {"b"})
        self.heddle("model", "reset", "--all")
        self.assertEqual(self.stored("list"), {"version": 1, "kernels": [], "links": []})
        self.heddle("model", "plot", status=1)

    def test_a_truncated_file_is_a_warning(self) -> None:
        self.learn("k")
        (path,) = self.home.glob("virtual-models/kernel-*/*.json")
        os.truncate(path, 50)
        self.assertIn(f"{path} is damaged", self.heddle("model", "list").stderr)
        self.learn("k")
        self.assertEqual([kept.stat().st_size for kept in path.parent.glob("*.damaged")], [50])

    def test_bad_arguments_are_refused(self) -> None:
        for line in ["model", "model draw", "model list a b", "model list --tag", "model reset a --all",
                     "calibrate --runs 2", "calibrate --", "calibrate --runs 0", "calibrate --runs 2x"]:
            self.assertIn("heddle: ", self.heddle(*line.split(), status=2).stderr)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
