"""What the tests of the lease commands share. The command is the script's first argument."""

import json
import os
import subprocess
import sys
import tempfile
import time
import unittest
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

HEDDLE = os.path.abspath(sys.argv.pop(1))
EXAMPLES = Path(__file__).resolve().parents[2] / "examples" / "builds"
PATIENCE = 120
HOLD = ("sh", "-c", 'echo "$HEDDLE_LEASED"; exec cat')


def wait_until(is_so: Callable[[], object]) -> None:
    deadline = time.monotonic() + PATIENCE
    while not is_so():
        assert time.monotonic() < deadline, "it never happened"
        time.sleep(0.005)


def replace(path: Path, text: str) -> None:
    """No reader sees half of it."""
    path.with_suffix(".new").write_text(text)
    path.with_suffix(".new").rename(path)


class Job(subprocess.Popen[str]):
    def line(self) -> str:
        assert self.stdout
        return self.stdout.readline().strip()

    def finish(self) -> int:
        self.communicate(timeout=PATIENCE)
        return self.returncode


class LeaseTest(unittest.TestCase):
    """The machine has an integrated GPU, the two halves of a GTX 295, and a Tesla."""

    def setUp(self) -> None:
        folder = tempfile.TemporaryDirectory()
        self.addCleanup(folder.cleanup)
        self.folder = Path(folder.name)
        self.env = {name: value for name, value in os.environ.items() if not name.startswith(("HEDDLE_", "CUDA_"))}
        self.env["HEDDLE_MACHINE"] = str(EXAMPLES / "machine.json")
        self.env["HEDDLE_LOCK_DIR"] = str(self.folder / "locks")
        self.env["PATH"] = f"{Path(HEDDLE).parent}:{self.env['PATH']}"

    def spawn(self, *command: str) -> Job:
        pipe = subprocess.PIPE
        job = Job(command, env=self.env, cwd=self.folder, stdin=pipe, stdout=pipe, text=True, start_new_session=True)
        self.addCleanup(job.__exit__, None, None, None)
        self.addCleanup(job.kill)
        return job

    def start(self, *options: str, command: Sequence[str] = HOLD) -> Job:
        """By default the job prints its cards, and holds them until it is told to finish."""
        return self.spawn(HEDDLE, "run", *options, "--", *command)

    def hold(self, cards: str, *options: str) -> Job:
        job = self.start(*options)
        self.assertEqual(job.line(), cards)
        return job

    def enqueue(self, *options: str) -> Job:
        job = self.start(*options)
        wait_until(lambda: job.poll() is not None or job.pid in self.pids("waiters") + self.pids("holders"))
        self.assertIn(job.pid, self.pids("waiters"))
        return job

    def heddle(self, *arguments: str, status: int = 0, **variables: str) -> str:
        result = subprocess.run([HEDDLE, *arguments], env=self.env | variables, cwd=self.folder, capture_output=True,
                                text=True, errors="replace", timeout=PATIENCE)
        self.assertEqual(result.returncode, status, result.stderr)
        return (result.stdout or result.stderr).strip()

    def visible(self, *options: str, **variables: str) -> str:
        """CUDA_VISIBLE_DEVICES and HEDDLE_LEASED, as a job that does not wait finds them."""
        names = "CUDA_VISIBLE_DEVICES", "HEDDLE_LEASED"
        return " ".join(self.heddle("run", "--no-wait", *options, "printenv", *names, status=0, **variables).split())

    def status(self) -> Any:
        return json.loads(self.heddle("status", "--json"))

    def pids(self, kind: str) -> list[int]:
        return [claim["pid"] for claim in self.status()[kind]]
