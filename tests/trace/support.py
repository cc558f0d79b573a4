"""What the tests of `heddle report` share. Their arguments are the command and the program that program.c builds."""

import os
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path

HEDDLE, PROGRAM = sys.argv[1:3]
SEEDS = Path(__file__).parent / "seeds"

AWKWARD_NAME = b"</script><img src=x onerror=\"document.title='ran'\"><!-- \\N &amp; @RUN@ %s \x1b[2J\n\xff\xc3\xa9\\"
AWKWARD_TEXT = AWKWARD_NAME.decode(errors="replace")
AWKWARD_LABEL = AWKWARD_TEXT.replace("\x1b", "?").replace("\n", "?")


def report(*arguments: str | Path) -> str:
    return subprocess.run([HEDDLE, "report", *arguments], stdout=subprocess.PIPE, check=True).stdout.decode()


class TraceCase(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.scratch = Path(scratch.name)
        self.trace = self.scratch / "run.json"

    def record(self, tasks: int, name: bytes = b"add", **settings: str) -> bytes:
        """Traces the program on one CPU worker and two virtual GPUs, and returns what it printed."""
        machine = self.scratch / "machine.json"
        machine.write_text('{"gpus": [{"memory": "1MiB", "count": 2, "speed": 2.5}], "peer_link": "50GB/s"}')
        environment = {key: value for key, value in os.environ.items() if not key.startswith("HEDDLE_")}
        environment.update(HEDDLE_TRACE=str(self.trace), HEDDLE_MACHINE=str(machine), HEDDLE_CPUS="1")
        environment.update({"HEDDLE_MODELS": "private", "LC_ALL": "C", **settings})
        return subprocess.run([PROGRAM, str(tasks), name], env=environment, stdout=subprocess.PIPE, check=True).stdout
