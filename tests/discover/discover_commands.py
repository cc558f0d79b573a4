"""Usage: discover_commands.py HEDDLE. Tests what `heddle discover` and `heddle announce` do without a network."""

import json
import sys
import tempfile
import unittest
from pathlib import Path

from lab import run

HEDDLE = sys.argv[1]
HOSTS = [
    {"name": "ada", "cores": 64, "memory": "512GiB", "link": "12.5GB/s", "gpus": [
        {"name": "H100", "sm": "9.0", "memory": "80GiB", "leased": 0.25},
        {"name": "3090 (Ti)", "sm": "8.6", "memory": "24GiB", "leased": 1},
        {"type": "GLX", "port": 1, "device": 0, "x": -8, "width": 8, "height": 6, "flags": 3}]},
    {"name": "plain", "session": "other"}]


class Commands(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.file = Path(scratch.name) / "hosts.json"
        self.file.write_text(json.dumps({"hosts": HOSTS}))

    def discover(self, *options: str) -> list[str]:
        return run(HEDDLE, "discover", "--hosts", self.file, *options).stdout.splitlines()

    def test_list(self) -> None:
        self.assertEqual(self.discover(), ["ada: session default, 64 cores, 512.0 GiB, 100 Gbit/s",
                                           "  CUDA 0     H100, SM 9.0, 80.0 GiB, 25% leased",
                                           "  CUDA 1     3090 (Ti), SM 8.6, 24.0 GiB, leased",
                                           "  GLX  :1.0  8x6-8+0, under VirtualGL, VirtualGL's target",
                                           "plain: session other"])

    def test_filters(self) -> None:
        self.assertEqual(self.discover("--session", "other"), ["plain: session other"])
        self.assertEqual(self.discover("--sm", "8.0", "--memory", "30GB"), self.discover()[:2])
        self.assertEqual(self.discover("--sm", "10.0"), ["Found no such GPU."])

    def test_json_is_a_hosts_file(self) -> None:
        before = self.discover()
        self.file.write_text("\n".join(self.discover("--json")))
        self.assertEqual(json.loads(self.file.read_text())["version"], 1)
        self.assertEqual(self.discover(), before)

    def test_slurm(self) -> None:
        self.assertEqual(self.discover("--slurm"), [
            "# slurm.conf", "GresTypes=gpu", "NodeName=ada CPUs=64 RealMemory=524288 Gres=gpu:h100:1,gpu:gpu_3090_ti:1",
            "NodeName=plain", "# gres.conf", "NodeName=ada Name=gpu Type=h100 File=/dev/nvidia0",
            "NodeName=ada Name=gpu Type=gpu_3090_ti File=/dev/nvidia1"])
        self.file.write_text('{"hosts": [{"name": "Default"}]}')
        self.assertIn("reserves", run(HEDDLE, "discover", "--hosts", self.file, "--slurm", status=1).stderr)

    def test_misuse(self) -> None:
        for words, message in [("discover --json --slurm", "one of"), ("discover --slurm=x", "gres.conf"),
                               ("discover --sm x", "--sm"), ("discover --timeout 0", "above 0"), ("discover x", '"x"'),
                               ("announce --hostname -x", "start with a letter"), ("announce --session=", "one line"),
                               ("announce --port", '"--port"')]:
            self.assertIn(message, run(HEDDLE, *words.split(), status=2).stderr)
        self.assertIn("check the path", run(HEDDLE, "discover", "--hosts", self.file / "none", status=1).stderr)


unittest.main(argv=sys.argv[:1])
