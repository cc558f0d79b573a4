"""Hosts made of namespaces on a private bridge, for heavy tests.

    enter()                                  # First: the script starts again, cut off from the machine.
    a, b = Host("a"), Host("b")              # 10.77.0.2 and up. The script itself is `head`, 10.77.0.1.
    start_avahi(a, b)
    a.start(HEDDLE, "announce")
    until(lambda: "a" in b.run(HEDDLE, "discover").stdout, "a is seen")
    run("mpirun", "--mca", "plm_rsh_agent", RSH, "-H", "a,b", "hostname")

Each host has its own name, network, /run, /dev/shm, leases and X sockets. All share the other files, a private
/etc/hosts and scratch(). Whatever is started dies with the script.
"""

import ctypes
import functools
import itertools
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import TypeVar

Word = str | Path
T = TypeVar("T")

RSH = Path(__file__).resolve().with_name("rsh")  # Stands in for ssh.
LOCKS = "/run/lock/heddle"
SKIP = 77
PATIENCE = 120  # Seconds. Only a failing test waits so long.

BUS = """<busconfig><type>system</type><listen>unix:path=/run/dbus/system_bus_socket</listen><auth>EXTERNAL</auth>
<policy context="default"><allow user="*"/><allow own="*"/><allow send_destination="*"/><allow receive_sender="*"/>
</policy></busconfig>
"""
AVAHI = "[server]\nuse-ipv6=no\n[wide-area]\nenable-wide-area=no\n[publish]\npublish-workstation=no\n"

_numbers = itertools.count(2)


def scratch() -> Path:
    """A folder that all hosts see, and that goes with the lab. It is also $TMPDIR."""
    return Path(os.environ["LAB"])


def run(*command: Word, env: Mapping[str, str] = {}, status: int | None = 0) -> subprocess.CompletedProcess[str]:
    """Runs a command on `head`, with `env` added. Unless `status` is None, the command must exit with it."""
    result = subprocess.run(command, env={**os.environ, **env}, stdin=subprocess.DEVNULL, capture_output=True,
                            text=True, errors="replace", timeout=PATIENCE)
    if status is not None and result.returncode != status:
        raise AssertionError(f"{command} exited with {result.returncode}:\n{result.stdout}{result.stderr}")
    return result


def until(condition: Callable[[], T | None], what: str) -> T:
    """Polls until the condition gives something true, and returns that."""
    deadline = time.monotonic() + PATIENCE
    while not (result := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting until {what}")
        time.sleep(0.05)
    return result


def enter(*programs: str) -> None:
    """Returns only inside a new lab. Exits with SKIP if none can be made, or if one of the programs is missing."""
    if "LAB" in os.environ:
        _set_up_head()
        return
    os.environ["PATH"] += ":/usr/sbin:/sbin"
    unshare = ["unshare", "--net", "--mount", "--uts", "--ipc", "--pid", "--fork", "--mount-proc", "--kill-child"]
    missing = [name for name in ("unshare", "nsenter", "ip", *programs) if not shutil.which(name)]
    if missing or run(*unshare, "ip", "link", "add", "lab", "type", "bridge", status=None).returncode != 0:
        print("skipped: it needs", ", ".join(missing) or "the right to make namespaces and bridges")
        sys.exit(SKIP)
    with tempfile.TemporaryDirectory(prefix="lab") as folder:
        # The shell is the lab's first process, and so reaps the daemons that end.
        command = [*unshare, "bash", "-c", '"$@"; exit', "lab", sys.executable, *sys.argv]
        die_with_us = functools.partial(ctypes.CDLL(None).prctl, 1, signal.SIGKILL)  # PR_SET_PDEATHSIG
        status = subprocess.call(command, env={**os.environ, "LAB": folder, "TMPDIR": folder}, preexec_fn=die_with_us)
    sys.exit(status)


def _own_folders(name: str) -> str:
    return f"""hostname {name}; ip link set lo up; mount -t tmpfs -o mode=755 lab /run; mkdir -m 1777 /run/lock
        mkdir -p -m 1777 /tmp/.X11-unix; mount -t tmpfs lab /tmp/.X11-unix; mount -t tmpfs lab /dev/shm"""


def _set_up_head() -> None:
    if os.getppid() != 1:
        sys.exit("LAB is set, but this is no new lab; unset it")
    for way_out in "DISPLAY", "DBUS_SYSTEM_BUS_ADDRESS":
        os.environ.pop(way_out, None)
    os.environ["HEDDLE_LOCK_DIR"] = LOCKS
    scratch().chmod(0o755)
    (scratch() / "hosts").write_text("127.0.0.1 localhost\n10.77.0.1 head\n")
    (scratch() / "bus.conf").write_text(BUS)
    (scratch() / "avahi.conf").write_text(AVAHI)
    run("sh", "-ec", _own_folders("head") + """; mount --bind "$LAB/hosts" /etc/hosts
        ip link add lab type bridge mcast_snooping 0; ip address add 10.77.0.1/24 dev lab; ip link set lab up""")


def _assignments(env: Mapping[str, str]) -> list[str]:
    return [f"{key}={value}" for key, value in env.items()]


class Host:
    """`env` is added for all that runs there, also through RSH: HEDDLE_MACHINE gives the host virtual GPUs."""

    def __init__(self, name: str, env: Mapping[str, str] = {}) -> None:
        number = next(_numbers)
        self.name, self.address = name, f"10.77.0.{number}"
        self.avahi: subprocess.Popen[bytes] | None = None
        holder = subprocess.Popen(["unshare", "--net", "--mount", "--uts", "sh", "-c", "echo; exec sleep infinity"],
                                  stdout=subprocess.PIPE)
        assert holder.stdout and holder.stdout.readline()
        self._holder = holder
        self._enter = ["nsenter", f"--target={holder.pid}", "--net", "--mount", "--uts", "env", "-C", os.getcwd(),
                       *_assignments({"HEDDLE_LOCK_DIR": LOCKS, **env})]
        (scratch() / f"{name}.enter").write_text("".join(word + "\0" for word in self._enter))
        with open("/etc/hosts", "a") as hosts:
            hosts.write(f"{self.address} {name}\n")
        run("sh", "-ec", f"ip link add v{number} type veth peer name eth0 netns {holder.pid}\n"
                         f"ip link set v{number} master lab up")
        self.run("sh", "-ec", f"{_own_folders(name)}; ip address add {self.address}/24 dev eth0; ip link set eth0 up")

    def run(self, *command: Word, env: Mapping[str, str] = {},
            status: int | None = 0) -> subprocess.CompletedProcess[str]:
        """As run(), on this host."""
        return run(*self._enter, *_assignments(env), *command, status=status)

    def start(self, *command: Word, env: Mapping[str, str] = {}, log: Path | None = None) -> subprocess.Popen[bytes]:
        """Starts a command, whose own process is returned. Its output goes to `log`, by default the host's."""
        with open(log or scratch() / f"{self.name}.log", "ab") as output:
            return subprocess.Popen([*self._enter, *_assignments(env), *command], stdin=subprocess.DEVNULL,
                                    stdout=output, stderr=output)


def start_avahi(*hosts: Host) -> None:
    """Starts D-Bus and Avahi on each host, and waits for them. To restart one, end `host.avahi` and call it again."""
    logs = [scratch() / f"{host.name}.avahi.log" for host in hosts]
    for host, log in zip(hosts, logs):
        if host.avahi is None:
            host.run("sh", "-ec", 'mkdir -p /run/dbus; dbus-daemon --config-file="$LAB/bus.conf" --fork')
        log.write_text("")
        host.avahi = host.start("avahi-daemon", "--file", scratch() / "avahi.conf", "--no-drop-root", "--no-chroot",
                                "--no-rlimits", log=log)
    until(lambda: all("startup complete" in log.read_text() for log in logs), "Avahi has started")
