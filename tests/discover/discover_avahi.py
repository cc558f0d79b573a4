"""Usage: discover_avahi.py HEDDLE. Announces and discovers through real Avahi daemons on three hosts."""

import json
import re
import signal
import subprocess
import sys
from collections.abc import Callable
from typing import Any

from lab import Host, enter, scratch, start_avahi, until

HEDDLE = sys.argv[1]
SERVICE = "_gpu-sd._tcp"
MODEL = "NVIDIA H100 80GB HBM3"

Hosts = dict[str, Any]


def discover(host: Host, *options: str) -> tuple[Hosts, str]:
    result = host.run(HEDDLE, "discover", "--json", *options)
    return {found["name"]: found for found in json.loads(result.stdout)["hosts"]}, result.stderr


def until_seen(host: Host, what: str, holds: Callable[[Hosts, str], bool]) -> Hosts:
    def look() -> list[Hosts]:
        hosts, warnings = discover(host, "--network")
        return [hosts] if holds(hosts, warnings) else []
    return until(look, what)[0]


def until_logged(host: Host, text: str, times: int = 1) -> None:
    until(lambda: (scratch() / f"{host.name}.log").read_text().count(text) >= times, f"{host.name} says {text}")


def publish(host: Host, instance: str, *keys: str) -> subprocess.Popen[bytes]:
    return host.start("avahi-publish", "--service", "--", instance, SERVICE, "4242", *keys)


def stop(process: subprocess.Popen[bytes] | None, how: signal.Signals) -> None:
    assert process and process.poll() is None
    process.send_signal(how)
    process.wait()


def check_without_avahi() -> None:
    assert "start avahi-daemon" in big.run(HEDDLE, "announce", status=69).stderr
    assert "start avahi-daemon" in big.run(HEDDLE, "discover", "--network", status=69).stderr
    hosts, warnings = discover(big)
    assert "start avahi-daemon" in warnings and len(hosts["big"]["gpus"]) == 16, (hosts, warnings)


def check_we_read_all() -> None:
    hosts = until_seen(plain, "all are seen", lambda hosts, warnings: len(hosts) == 3 and '"evil"' in warnings)
    assert hosts["big"] == discover(big, "--local")[0]["big"] | {"session": "default"}, hosts
    assert [gpu["name"] for gpu in hosts["big"]["gpus"]] == [MODEL] * 16 and hosts["big"]["link"] == "1250000000B/s"
    assert hosts["plain-ib"]["session"] == "a lab" and hosts["plain-ib"]["cores"] > 0 and not hosts["plain-ib"]["gpus"]
    assert hosts["old"]["gpus"] == [{"type": "GLX", "port": 0, "device": 1, "width": 800, "height": 600, "flags": 3}]
    assert discover(plain)[0] == hosts, "this machine must appear once, as it is announced"


def check_others_read_us() -> None:
    lines = old.run("avahi-browse", "--resolve", "--parsable", "--terminate", SERVICE).stdout.splitlines()
    (line,) = [line for line in lines if line.startswith(f"=;eth0;IPv4;big;{SERVICE};local;big.local;")]
    keys = dict(re.findall(r'"([^=]*)=([^"]*)"', line))
    assert ";4242;" in line and re.fullmatch("[0-9a-f]+:[0-9a-f]+", keys["NodeID"]), line
    assert (keys["Session"], keys["Hostname"], keys["GPU Count"]) == ("default", "big", "16"), line
    assert all((keys[f"GPU{i} Type"], keys[f"GPU{i} Device"]) == ("CUDA", str(i)) for i in range(16)), line


def leased(hosts: Hosts) -> int:
    return sum(gpu.get("leased") == 1 for gpu in hosts.get("big", {"gpus": []})["gpus"])


def check_leases_are_current() -> None:
    job = big.start(HEDDLE, "run", "--count", "15", "--", "sleep", "infinity")
    until_seen(old, "the lease shows", lambda hosts, _: leased(hosts) == 15)
    stop(job, signal.SIGTERM)
    until_seen(old, "the lease ends", lambda hosts, _: "big" in hosts and leased(hosts) == 0)


def check_restart_and_collision() -> None:
    """While its daemon is down, another machine takes the name of the record."""
    stop(big.avahi, signal.SIGTERM)
    until_seen(old, "big drops out", lambda hosts, _: "big" not in hosts)
    publish(old, "big", "Hostname=usurper")
    until_logged(old, "Established under name 'big'")
    start_avahi(big)
    until_logged(big, 'announced as "big #2"')
    until_seen(plain, "big is back", lambda hosts, _: "usurper" in hosts and "big" in hosts)


def check_stopped_host_drops_out() -> None:
    stop(big_announcer, signal.SIGKILL)
    until_seen(plain, "big drops out", lambda hosts, _: set(hosts) == {"old", "plain-ib", "usurper"})


enter("avahi-daemon", "avahi-browse", "avahi-publish", "dbus-daemon")
machine = scratch() / "machine.json"
machine.write_text(json.dumps({"gpus": [{"name": MODEL, "memory": "80GiB", "count": 16}], "peer_link": "400GB/s"}))
big = Host("big", {"HEDDLE_MACHINE": str(machine)})
plain, old = Host("plain", {"CUDA_VISIBLE_DEVICES": ""}), Host("old")
check_without_avahi()

start_avahi(big, plain, old)
big_announcer = big.start(HEDDLE, "announce")
publish(plain, "plain-ib", "Session=a lab")  # So that the name is taken on its own machine.
until_logged(plain, "Established")
plain.start(HEDDLE, "announce", "--session", "a lab", "--hostname", "plain-ib")
publish(old, "old", "Session=default", "Hostname=", "NodeID=1:2", "GPU Count=1", "GPU0 Type=GLX", "GPU0 Port=0",
        "GPU0 Device=1", "GPU0 X=0", "GPU0 Y=0", "GPU0 Width=800", "GPU0 Height=600", "GPU0 Flags=3")
publish(old, "evil", "Hostname=-oProxyCommand=x")
until_logged(plain, 'announced as "plain-ib #2"')

check_we_read_all()
check_others_read_us()
check_leases_are_current()
check_restart_and_collision()
check_stopped_host_drops_out()
