"""Builds the image, and boots guests under emulation through a real libvirtd. Usage: test_guests.py HEDDLE"""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

import hypervisor
import lab
from hypervisor import virsh
from lab import PATIENCE, run, scratch, until

HEDDLE = os.path.abspath(sys.argv[1])
MACHINE = {"gpus": [{"name": "Small", "sm": "7.0", "memory": "1GiB", "count": 2},
                    {"name": "Large", "sm": "9.0", "memory": "8GiB"}]}


def build_image() -> None:
    """Outside the lab, which cannot reach apt's archives."""
    if os.geteuid() != 0 or not all(shutil.which(name, path=os.environ["PATH"] + ":/usr/sbin")
                                    for name in ("mmdebstrap", *hypervisor.PROGRAMS)):
        print("skipped: it needs root, mmdebstrap,", ", ".join(hypervisor.PROGRAMS))
        sys.exit(lab.SKIP)
    with tempfile.TemporaryDirectory() as folder:
        os.chmod(folder, 0o755)
        status = subprocess.call([Path(__file__).resolve().parents[2] / "scripts/vm-image", folder])
        if status != 0:
            sys.exit(lab.SKIP if status == os.EX_UNAVAILABLE else status)
        os.environ["HEDDLE_VM_IMAGE"] = folder
        lab.enter(*hypervisor.PROGRAMS)


def start(*words: str, **env: str) -> subprocess.Popen[str]:
    return subprocess.Popen([HEDDLE, *words], stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.PIPE,
                            text=True, env=os.environ | env, start_new_session=True)


def status() -> Any:
    return json.loads(run(HEDDLE, "status", "--json").stdout)


def remains() -> dict[str, list[Any]]:
    found: dict[str, list[Any]] = {
        "domains": virsh("list", "--all", "--name").split(),
        "disks": list(Path(os.environ["HEDDLE_VM_IMAGE"]).glob("disk.qcow2?*")),
        "leases": [gpu for gpu in status()["gpus"] if gpu["state"] != "free"],
        "folders": list(scratch().glob("heddle-vm-*/*")),
    }
    return {kind: things for kind, things in found.items() if things}


class Guests(unittest.TestCase):
    libvirtd: subprocess.Popen[bytes]

    def tearDown(self) -> None:
        self.addCleanup(run, HEDDLE, "vm", "down", "--all")
        self.assertEqual(remains(), {})

    def booting(self) -> tuple[subprocess.Popen[str], int]:
        """A wrapper whose guest has just begun to run, and its keeper."""
        wrapper = start("run", "--vm", "--", "touch", "ran")
        until(lambda: wrapper.poll() is not None or virsh("list", "--state-running", "--name").strip(), "it starts")
        self.assertEqual(set(remains()), {"domains", "disks", "leases", "folders"})
        return wrapper, int(run("pgrep", "--parent", str(wrapper.pid)).stdout)

    def test_a_job_runs_as_it_would_outside(self) -> None:
        job = """trap 'echo caught; exit 7' TERM
            "$0" status --json >seen; printf '[%s]' "$PWD" "$WORD" "$HEDDLE_LEASED" "$(umask)" "$(nproc)" "$@" >told
            "$0" info >info; uname -r >kernel
            echo complaint >&2; read -r line; echo "$line"; while sleep 1; do :; done"""
        arguments = ["two words", "", "$HOME; 'a' \"b\" *\n"]
        wrapper = start("run", "--vm", "--sm", "9.0", "--share", "--memory", "2GiB", "--", "sh", "-c", job, HEDDLE,
                        *arguments, WORD="it's $here")
        assert wrapper.stdin and wrapper.stdout
        print("input", file=wrapper.stdin, flush=True)
        self.assertEqual(wrapper.stdout.readline() or wrapper.communicate()[1], "input\n")
        self.assertEqual([gpu["state"] for gpu in status()["gpus"]], ["free", "free", "shared"])
        wrapper.terminate()
        self.assertEqual(wrapper.communicate(timeout=PATIENCE), ("caught\n", "complaint\n"))
        self.assertEqual(wrapper.returncode, 7)

        told = [os.getcwd(), "it's $here", "0", "0027", "1", *arguments]
        self.assertEqual(Path("told").read_text(), "".join(f"[{word}]" for word in told))
        self.assertIn("cloud", Path("kernel").read_text())
        self.assertRegex(Path("info").read_text(), r"gpu 0 .*9\.0 .*Large")
        seen = json.loads(Path("seen").read_text())["gpus"]
        self.assertEqual([(gpu["model"], gpu["sm"], gpu["memory"]) for gpu in seen], [("Large", "9.0", 2 << 30)])

    def test_a_node_is_a_host_to_launch_on_and_outlasts_another(self) -> None:
        other = start("run", "--vm", "--sm", "9.0", "--", "sh", "-c",
                      "touch /mine; echo up; read _; echo o >/proc/sysrq-trigger; sleep infinity")
        self.assertEqual(run(HEDDLE, "vm", "up", "guest", "--count", "2").stdout, "guest\n")
        assert other.stdout
        self.assertEqual(other.stdout.readline() or other.communicate()[1], "up\n")
        self.assertEqual([gpu["state"] for gpu in status()["gpus"]], ["leased"] * 3)
        self.assertIn("has ended", other.communicate(timeout=PATIENCE)[1])
        self.assertEqual(other.returncode, 1)

        self.assertIn("already", run(HEDDLE, "vm", "up", "guest", status=75).stderr)
        self.assertRegex(run(HEDDLE, "vm", "list").stdout, r"guest +10\.77\.1\.\d+ +1 core, 1\.0 GiB, Small.*Small")
        Path("hosts.json").write_text(run(HEDDLE, "vm", "list", "--json").stdout)
        rank = "test ! -e /mine && echo $(hostname) $OMPI_COMM_WORLD_SIZE $HEDDLE_LEASED"
        Path("job").write_text(f"--count 2 -- sh -c '{rank}'\n")
        self.assertEqual(run(HEDDLE, "launch", "--hosts", "hosts.json", "job").stdout, "guest 1 0,1\n")
        run(HEDDLE, "batch", "--hosts", "hosts.json", "job")
        self.assertEqual(Path("job.logs/1.log").read_text(), "guest 0,1\n")
        run(HEDDLE, "vm", "down", "guest")

    def test_an_interrupt(self) -> None:
        wrapper, _ = self.booting()
        os.killpg(wrapper.pid, signal.SIGINT)
        self.assertEqual(wrapper.wait(PATIENCE), 128 + signal.SIGINT)
        wrapper.communicate()

    def test_a_killed_wrapper(self) -> None:
        wrapper, _ = self.booting()
        os.killpg(wrapper.pid, signal.SIGKILL)
        wrapper.communicate(timeout=PATIENCE)  # The keeper has its standard error.

    def test_a_killed_keeper(self) -> None:
        wrapper, keeper = self.booting()
        os.kill(keeper, signal.SIGKILL)
        wrapper.communicate(timeout=PATIENCE)
        self.assertEqual(wrapper.returncode, 1)
        until(lambda: not remains(), "libvirt has cleaned up")

    def test_a_killed_libvirtd(self) -> None:
        wrapper, _ = self.booting()
        until(lambda: any(path.stat().st_size for path in scratch().glob("heddle-vm-*/*/console")), "it has started")
        Guests.libvirtd.kill()
        Guests.libvirtd.wait()
        Guests.libvirtd = hypervisor.start_libvirtd()
        wrapper.communicate(timeout=PATIENCE)
        self.assertEqual(wrapper.returncode, 1)


if __name__ == "__main__":
    if "HEDDLE_VM_IMAGE" not in os.environ:
        build_image()
    lab.enter(*hypervisor.PROGRAMS)
    Guests.libvirtd = hypervisor.set_up()
    (scratch() / "machine.json").write_text(json.dumps(MACHINE))
    os.environ |= {"HEDDLE_MACHINE": f"{scratch()}/machine.json", "HEDDLE_LOCK_DIR": f"{scratch()}/locks",
                   "OMPI_ALLOW_RUN_AS_ROOT": "1", "OMPI_ALLOW_RUN_AS_ROOT_CONFIRM": "1"}
    (scratch() / "my work, <it's>").mkdir()
    os.chdir(scratch() / "my work, <it's>")
    os.umask(0o027)
    unittest.main(argv=sys.argv[1:], verbosity=2)
