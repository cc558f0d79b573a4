"""Usage: test_crowds.py HEDDLE. Tests `heddle run` under real build tools, in containers, and in a crowd."""

import random
import shutil
import subprocess
import sys
import time
import unittest

from support import EXAMPLES, HEDDLE, HOLD, LeaseTest, wait_until

CONTAINER = "unshare", "--pid", "--fork", "--kill-child", "--mount-proc"


class Builds(LeaseTest):
    def tell_story(self, *command: str) -> None:
        """Runs the example with a test that holds its card until a file tells it to end."""
        shutil.copytree(EXAMPLES, self.folder, dirs_exist_ok=True)
        (self.folder / "gpu-test").write_text(
            f"#!/bin/sh\ncd '{self.folder}'\necho $HEDDLE_LEASED >>started\n"
            "until [ -e end-$HEDDLE_LEASED ] || [ ! -e started ]; do sleep 0.01; done\n")
        started = self.folder / "started"
        started.touch()
        build = self.spawn(*command)
        wait_until(lambda: build.poll() is not None or (self.pids("waiters") and len(started.read_text().split()) == 3))
        self.assertEqual(sorted(started.read_text().split()), ["1", "2", "3"])
        self.assertEqual(len(self.pids("waiters")), 1)
        (self.folder / "end-2").touch()
        wait_until(lambda: len(started.read_text().split()) == 4)
        self.assertEqual(started.read_text().split()[3], "2")
        for card in "13":
            (self.folder / f"end-{card}").touch()
        self.assertEqual(build.finish(), 0)

    @unittest.skipUnless(shutil.which("scons"), "it needs scons")
    def test_scons(self) -> None:
        self.tell_story("scons", "-j4")

    @unittest.skipUnless(shutil.which("make"), "it needs make")
    def test_make_under_a_lease_of_its_own(self) -> None:
        self.tell_story(HEDDLE, "run", "--count", "4", "make", "-j4")

    def test_ctest(self) -> None:
        self.tell_story("sh", "-c", "cmake -S ctest -B build && ctest --test-dir build -j4")

    def test_the_example_s_own_test(self) -> None:
        self.assertEqual(self.heddle("run", "--sm", "1.3", str(EXAMPLES / "gpu-test"), "a"), "a ran on GPU 1")


class Crowds(LeaseTest):
    def test_process_ids_mean_nothing_between_containers(self) -> None:
        if subprocess.run([*CONTAINER, "true"], capture_output=True).returncode:
            self.skipTest("it needs the right to make namespaces")
        first, second = (self.spawn(*CONTAINER, HEDDLE, "run", "--count", "4", *HOLD) for _ in range(2))
        wait_until(lambda: self.pids("holders") == self.pids("waiters") == [1])
        self.heddle("run", "--no-wait", "true", status=75)
        first.kill()
        self.assertEqual(second.line(), "0,1,2,3")

    def test_200_processes_killed_at_random_never_hold_a_card_twice(self) -> None:
        """Each job also locks a file for each of its cards, and notes if it cannot."""
        script = ('fd=3; for card in $(echo $HEDDLE_LEASED | tr , " "); do eval "exec $fd>witness-$card";'
                  "flock -n -E 9 $fd; [ $? != 9 ] || touch twice; fd=$((fd + 1)); done; sleep 0.04")
        chance = random.Random(7)
        gate = self.hold("0,1,2,3", "--count", "4")
        jobs = [self.start("--count", chance.choice("111124"), command=("sh", "-c", script)) for _ in range(200)]
        gate.finish()
        killed = set()
        for turn in range(80):
            holders = self.pids("holders") if turn % 2 else []
            victim = chance.choice([job for job in jobs if job.pid in holders] or jobs)
            victim.kill()
            killed.add(victim)
            time.sleep(0.01)
        for job in jobs:
            self.assertIn(job.finish(), (0, -9) if job in killed else (0,))
        self.assertTrue((self.folder / "witness-3").exists())
        self.assertFalse((self.folder / "twice").exists())
        self.hold("0,1,2,3", "--count", "4")


if __name__ == "__main__":
    result = unittest.main(exit=False).result
    sys.exit(1 if not result.wasSuccessful() else 77 if result.skipped else 0)
