"""Usage: test_run.py HEDDLE. Runs batches on virtual GPUs, here and on hosts behind a stand-in for ssh."""

import json
import os
import select
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

HEDDLE = os.path.abspath(sys.argv[1])
CLEAN = {name: value for name, value in os.environ.items() if not name.startswith(("HEDDLE_", "CUDA_", "SLURM_"))}
GPUS = {
    "big": [{"name": "Big", "sm": "9.0", "memory": "8GB", "count": 2}],
    "small": [{"name": "Small", "sm": "6.0", "memory": "1GB"}],
}
SSH = """#!/bin/sh
shift $(($# - 2))
[ -f "$1.json" ] || { echo "no route to $1" >&2; exit 255; }
mkdir -p "$1.locks"
WHERE=$1 HEDDLE_MACHINE=$PWD/$1.json HEDDLE_LOCK_DIR=$PWD/$1.locks sh -c "$2"
"""
HOSTS = ("--hosts", "hosts")


def noting(word: str, then: str = "") -> str:
    """A job that notes that it ran."""
    return f"sh -c 'echo {word} >>ran; {then}'\n"


class Run(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        self.record = self.folder / "jobs.logs/record.jsonl"
        for name, gpus in GPUS.items():
            self.save(f"{name}.json", json.dumps({"gpus": gpus}))
        self.save_hosts(big=4, small=4)
        self.save("ssh", SSH).chmod(0o755)
        self.env = CLEAN | {"PATH": f"{self.folder}:{os.environ['PATH']}", "HEDDLE_LOCK_DIR": scratch.name,
                            "HEDDLE_MACHINE": f"{self.folder}/big.json"}

    def save(self, name: str, text: str) -> Path:
        (self.folder / name).write_bytes(text.encode(errors="surrogateescape"))
        return self.folder / name

    def save_hosts(self, **cores: int) -> None:
        hosts = [{"name": name, "cores": count, "gpus": GPUS[name]} for name, count in cores.items()]
        self.save("hosts", json.dumps({"version": 1, "hosts": hosts}))

    def batch(self, *flags: str, status: int = 0) -> subprocess.CompletedProcess[str]:
        result = subprocess.run([HEDDLE, "batch", "jobs", *flags], env=self.env, cwd=self.folder, capture_output=True,
                                text=True, timeout=60)
        self.assertEqual(result.returncode, status, result.stdout + result.stderr)
        return result

    def statuses(self, *flags: str, status: int = 0) -> Any:
        return [job["status"] for job in json.loads(self.batch("--json", *flags, status=status).stdout)["jobs"]]

    def log(self, job: int) -> str:
        return (self.folder / f"jobs.logs/{job}.log").read_text()

    def ran(self) -> list[str]:
        return sorted((self.folder / "ran").read_text().split())

    def test_jobs_get_their_needs_and_a_log_each(self) -> None:
        show = "sh -c 'echo $WHERE [$HEDDLE_LEASED]; echo oh >&2'\n"
        self.save("jobs", f"\ufeff--count 1 {show}\r\n--count 2 {show}# none\n--cores 3 {show}")
        self.save_hosts(big=2, small=4)
        result = self.batch(*HOSTS)
        self.assertEqual([self.log(job) for job in (1, 2, 3)], ["small [0]\noh\n", "big [0,1]\noh\n", "small []\noh\n"])
        self.assertIn("[3/3]", result.stderr)
        self.assertIn("3 succeeded, 0 failed, 0 left", result.stdout)

    def test_shares_run_together_on_one_card(self) -> None:
        os.mkfifo(self.folder / "meeting")
        job = "--share --memory 3GB sh -c 'echo $HEDDLE_LEASED; : {}meeting'\n"
        self.save("jobs", job.format("<") + job.format(">"))
        self.batch(*HOSTS)
        self.assertEqual([self.log(1), self.log(2)], ["0\n", "0\n"])

    def test_a_card_that_others_hold_is_used_only_if_needed(self) -> None:
        gpus = [{"sm": "9.0", "memory": "8GB", "leased": leased} for leased in (1, 0)]
        self.save("hosts", json.dumps({"version": 1, "hosts": [{"name": "big", "cores": 1, "gpus": gpus}]}))
        for count, cards in (1, "1\n"), (2, "0,1\n"):
            self.save("jobs", f"--count {count} printenv HEDDLE_LEASED\n")
            self.batch(*HOSTS)
            self.assertEqual(self.log(count), cards)

    def test_a_later_run_does_only_what_is_new_or_retried(self) -> None:
        flaky = noting("flaky", "echo why; test -f mended || exit 3")
        self.save("jobs", noting("a") + flaky)
        self.assertIn("jobs:2: failed with status 3; see jobs.logs/2.log", self.batch("--local", status=1).stdout)
        self.save("mended", "")
        self.save("jobs", flaky + noting("a") + noting("a"))
        self.assertEqual(self.statuses("--local", status=1), [3, 0, 0])
        self.assertEqual(self.statuses("--local", "--retry"), [0, 0, 0])
        self.assertEqual(self.ran(), ["a", "a", "flaky", "flaky"])
        self.assertEqual((self.folder / "jobs.logs/2.log.old").read_text(), "why\n")

    def stop_midway(self, number: int, status: int) -> None:
        """The second job holds a pipe open, and takes both cards, so that the jobs run in turn."""
        os.mkfifo(self.folder / "pipe")
        waits = noting("b", 'test -p pipe || exit 0; trap "exit 0" TERM; (echo; exec sleep 100) >pipe & wait')
        self.save("jobs", "".join("--count 2 " + job for job in (noting("a"), waits, noting("c"))))
        pipe = os.open(self.folder / "pipe", os.O_RDONLY | os.O_NONBLOCK)
        self.addCleanup(os.close, pipe)
        with subprocess.Popen([HEDDLE, "batch", "jobs", "--local"], env=self.env, cwd=self.folder,
                              stdout=subprocess.DEVNULL, stderr=subprocess.DEVNULL,
                              preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)) as batch:
            self.addCleanup(batch.kill)
            select.select([pipe], [], [], 60)
            self.assertEqual(os.read(pipe, 1), b"\n")
            self.assertIn("another batch", self.batch("--local", status=75).stderr)
            batch.send_signal(number)
            self.assertEqual(batch.wait(60), status)
        select.select([pipe], [], [], 60)
        self.assertEqual(os.read(pipe, 1), b"")
        (self.folder / "pipe").unlink()
        self.assertEqual(self.ran(), ["a", "b"])

    def test_it_resumes_after_an_interrupt(self) -> None:
        self.stop_midway(signal.SIGINT, 130)
        self.batch("--local")
        self.assertEqual(self.ran(), ["a", "b", "b", "c"])

    def test_it_resumes_after_a_crash_that_cut_the_record_short(self) -> None:
        self.stop_midway(signal.SIGKILL, -signal.SIGKILL)
        self.record.write_text(self.record.read_text() + '{"job": 2, "status": 0')
        self.batch("--local")
        self.batch("--local")
        self.assertEqual(self.ran(), ["a", "b", "b", "c"])

    def test_a_lost_host_fails_no_job(self) -> None:
        self.save("jobs", "--count 1 " + noting("any", "exit 255") + "--sm 9.0 " + noting("picky"))
        (self.folder / "small.json").rename(self.folder / "away")
        self.assertEqual(self.statuses(*HOSTS, status=1), [255, 0])
        self.assertIn("no route to small", (self.folder / "jobs.logs/1.log.old").read_text())
        self.save_hosts(small=1)
        self.save("jobs", noting("late"))
        self.assertEqual(self.statuses(*HOSTS, status=75), [None])
        self.assertEqual(self.ran(), ["any", "picky"])

    def test_a_bad_list_starts_nothing(self) -> None:
        for line, status, message in [
            ("--count 3 true", 69, "jobs:2: no host could ever"),
            ("--gpus 1 true", 1, "jobs:2: unknown option"),
            ("--count 1", 1, "jobs:2: the needs have no command"),
            ("echo \udce9", 1, "UTF-8"),
            ("true\n" * 100000, 1, "more than 100000"),
        ]:
            self.save("jobs", noting("a") + line)
            self.assertIn(message, self.batch(*HOSTS, status=status).stderr)
        self.assertFalse((self.folder / "ran").exists())

    def test_a_record_of_version_1_is_understood(self) -> None:
        self.save("jobs", '--host-memory 1MB --cores 2 --share --memory 1GB --sm 8 A=1 false "b c"\nfalse\n')
        self.record.parent.mkdir()
        needs = "--sm=8.0 --memory=1000000000 --count=1 --share --cores=2 --host-memory=1000000"
        entries = [{"format": "heddle-batch", "version": 1}, {"job": 1, "text": f"{needs} 'A=1' false 'b c'"},
                   {"job": 2, "text": "--count=0 --cores=1 false"}, {"job": 1, "status": 0}, {"job": 2, "status": 0}]
        self.record.write_text("".join(json.dumps(entry) + "\n" for entry in entries))
        self.assertEqual(self.statuses("--local"), [0, 0])

    def test_a_record_that_cannot_be_trusted_is_left_alone(self) -> None:
        self.save("jobs", "true\n")
        self.record.parent.mkdir()
        header = '{"format": "heddle-batch", "version": %d}\n'
        for text, message in [(header % 2, "version 2"), ("notes\n", "not a batch's record"),
                              (header % 1 + '{"job": 7, "status": 0}\n', "record.jsonl:2 is damaged")]:
            self.record.write_text(text)
            self.assertIn(message, self.batch("--local", status=1).stderr)
            self.assertEqual(self.record.read_text(), text)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
