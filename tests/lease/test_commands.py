"""Usage: test_commands.py HEDDLE. Tests `heddle run` and `heddle status` on virtual GPUs."""

import os
import re
import shutil
import signal
import time
import unittest
from pathlib import Path

from support import HEDDLE, HOLD, Job, LeaseTest, wait_until

STORY = "--sm", "1.3", "--memory", "800MB"
TESLA = "--memory", "2GB"


def is_asleep(pid: int) -> bool:
    """Whether it goes a tenth of a second without running."""
    status = Path(f"/proc/{pid}/status")
    before = re.findall(r"State:.*|ctxt_switches:.*", status.read_text())
    time.sleep(0.1)
    return "sleeping" in before[0] and before == re.findall(r"State:.*|ctxt_switches:.*", status.read_text())


class Run(LeaseTest):
    def test_the_fourth_process_sleeps_until_a_card_is_free(self) -> None:
        jobs = [self.hold(card, *STORY) for card in "123"]
        fourth = self.enqueue(*STORY)
        wait_until(lambda: is_asleep(fourth.pid))
        self.assertEqual(self.pids("holders"), [job.pid for job in jobs])
        text = self.heddle("status")
        self.assertRegex(text, r"3  Tesla C1060 +1.3 +4.0 GiB +0 bytes  leased")
        self.assertRegex(text, rf"waiting +1 of 1,2,3 +all +{fourth.pid} .* sh -c echo")
        self.assertEqual(self.visible(), "0 0")
        self.assertIn("3 leased", self.heddle("run", *STORY, "--no-wait", "true", status=75))
        self.heddle("run", *STORY, "--timeout", "0.02", "true", status=75)
        self.assertEqual(jobs[1].finish(), 0)
        self.assertEqual(fourth.line(), "2")

    def test_what_can_never_be_met_lists_the_cards(self) -> None:
        text = self.heddle("run", "--sm", "2.0", "true", status=69)
        self.assertIn("2 x GeForce GTX 295 (SM 1.3, 896.0 MiB), 1 x Tesla C1060", text)
        self.assertIn('="" leaves no GPU', self.heddle("run", "true", status=69, CUDA_VISIBLE_DEVICES=""))

    def test_usage(self) -> None:
        for arguments, words in {"": "needs a command", "--sm 13x true": "--sm is", "--count 0 true": "--count is",
                                 "--memory 1,5GB true": "--memory is", "--share true": "give --memory",
                                 "--no-wait --timeout 3 true": "contradict", "--timeout -1 true": "--timeout is",
                                 "--gpu 1 true": '"--gpu"', "--sm": "needs a value", "--cores 2 true": "give --vm"}.items():
            self.assertIn(words, self.heddle("run", *arguments.split(), status=2))

    def test_the_exit_status_is_passed_on(self) -> None:
        self.heddle("run", "sh", "-c", "exit 3", status=3)
        self.heddle("run", "sh", "-c", "kill -9 $$", status=137)
        self.assertIn('cannot run "./none"', self.heddle("run", "./none", status=127))

    def test_signals_are_passed_on(self) -> None:
        script = 'trap "echo usr1" USR1; trap "exit 9" TERM; echo ready; while :; do sleep 0.01; done'
        job = self.start(*TESLA, command=("sh", "-c", script))
        self.assertEqual(job.line(), "ready")
        job.send_signal(signal.SIGUSR1)
        self.assertEqual(job.line(), "usr1")
        waiter = self.enqueue(*TESLA)
        waiter.terminate()
        self.assertEqual(waiter.finish(), -signal.SIGTERM)
        job.terminate()
        self.assertEqual(job.finish(), 9)

    def test_ctrl_c_reaches_the_command_and_ends_a_shell_s_loop(self) -> None:
        keyboard, terminal = os.openpty()
        self.addCleanup(os.close, keyboard)
        self.addCleanup(os.close, terminal)
        job = self.spawn("sh", "-c", 'exec "$@" <>"$0"', os.ttyname(terminal), HEDDLE, "run", *HOLD)
        self.assertEqual(job.line(), "0")
        os.write(keyboard, b"\x03")
        self.assertEqual(job.finish(), -signal.SIGINT)

    def test_an_outer_list_of_cards_is_honoured(self) -> None:
        self.assertEqual(self.visible("--count", "2", CUDA_VISIBLE_DEVICES="3, 2"), "2,3 2,3")
        self.assertEqual(self.visible(CUDA_VISIBLE_DEVICES="3,-1,0"), "3 3")
        self.assertEqual(self.visible(CUDA_VISIBLE_DEVICES="GPU-ab12"), "0 0")

    def test_a_run_inside_a_run_does_not_wait_for_it(self) -> None:
        self.assertEqual(self.visible("--count", "4", HEDDLE, "run", *STORY, HEDDLE, "run"), "1 1")

    def test_any_command_line_can_be_shown(self) -> None:
        job = self.start(command=("sh", "-c", "echo; exec cat", "\x1b[2J\udcff" + "é" * 100))
        job.line()
        self.assertIn("cat  [2J?", self.status()["holders"][0]["name"])


class Faults(LeaseTest):
    """What is known to go wrong with lock scripts and small schedulers."""

    def start_family(self) -> tuple[Job, list[int]]:
        """Returns the wrapper; and the keeper, the command, and a grandchild in a session of its own."""
        job = self.start(*TESLA, command=("sh", "-c", "setsid sleep 120 >&- & echo $PPID $$ $!; exec cat"))
        return job, [int(pid) for pid in job.line().split()]

    def test_a_killed_wrapper_frees_its_card_but_not_before_its_job_is_gone(self) -> None:
        for victim, number in ("wrapper", 9), ("keeper", 9), ("command", 9), ("wrapper", signal.SIGTERM):
            job, (keeper, *family) = self.start_family()
            waiter = self.enqueue(*TESLA)
            os.kill({"wrapper": job.pid, "keeper": keeper, "command": family[0]}[victim], number)
            self.assertEqual(waiter.line(), "3")
            for pid in family:
                self.assertRaises(ProcessLookupError, os.kill, pid, 0)
            waiter.finish()

    def test_a_daemon_left_behind_keeps_no_card(self) -> None:
        job, (_, _, daemon) = self.start_family()
        self.assertEqual(job.finish(), 0)
        self.addCleanup(os.kill, daemon, signal.SIGKILL)  # Which fails if it was not left alive.
        self.assertEqual(self.visible(*TESLA), "3 3")

    def test_a_killed_waiter_holds_up_nobody(self) -> None:
        self.hold("3", *TESLA)
        wide, narrow = self.enqueue("--count", "4"), self.enqueue()
        wide.kill()
        self.assertEqual(narrow.line(), "0")

    def test_files_that_outlive_a_reboot_hold_nothing(self) -> None:
        self.hold("0,1,2,3", "--count", "4")
        old, new = self.folder / "locks", self.folder / "rebooted"
        new.mkdir()
        shutil.copy(old / "heddle-ledger", new)
        os.mkfifo(new / "heddle-slot-0")
        self.assertEqual(self.visible(HEDDLE_LOCK_DIR=str(new)), "0 0")
        (new / "heddle-ledger").write_bytes(b"\xff" * 5000)
        self.assertEqual(self.visible(HEDDLE_LOCK_DIR=str(new)), "0 0")

    def test_a_lock_directory_that_cannot_be_used_is_named(self) -> None:
        (self.folder / "file").touch()
        for path in "file", "missing/locks":
            text = self.heddle("run", "touch", "ran", status=1, HEDDLE_LOCK_DIR=path)
            self.assertRegex(text, f'"{path}": .*HEDDLE_LOCK_DIR')
        self.assertFalse((self.folder / "ran").exists())

    def test_a_link_in_the_lock_directory_is_not_written_through(self) -> None:
        (self.folder / "locks").mkdir()
        (self.folder / "notes").write_text("mine")
        (self.folder / "locks" / "heddle-ledger").symlink_to(self.folder / "notes")
        self.heddle("run", "true", status=1)
        self.assertEqual((self.folder / "notes").read_text(), "mine")


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)  # Children would inherit it if it were ignored.
    unittest.main()
