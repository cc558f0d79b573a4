"""Usage: discover_displays.py HEDDLE VIRTUALGL. Lists the screens of real X servers."""

import json
import signal
import subprocess
import sys
from typing import Any

from lab import Host, enter, scratch, until

HEDDLE, VIRTUALGL = sys.argv[1:3]


def start_server(number: int, options: str) -> subprocess.Popen[bytes]:
    log = scratch() / f"X{number}.log"
    server = desk.start("Xvfb", f":{number}", "-nolock", "-noreset", "-displayfd", "1", *options.split(), log=log)
    until(lambda: str(number) in log.read_text().splitlines(), f"the X server {number} is up")
    return server


def screens(**env: str) -> dict[str, Any]:
    result = desk.run(HEDDLE, "discover", "--displays", "--timeout", "100", "--json", env=env)
    (host,) = json.loads(result.stdout)["hosts"]
    assert not result.stderr and all(gpu["type"] == "GLX" for gpu in host["gpus"]), result
    return {f":{gpu['port']}.{gpu['device']}": gpu for gpu in host["gpus"]}


def flags(**env: str) -> dict[str, int]:
    return {name: gpu.get("flags", 0) for name, gpu in screens(**env).items()}


enter("Xvfb")
desk = Host("desk")
assert screens() == {}

start_server(0, "-screen 0 320x200x24 -screen 1 64x48x24")
start_server(3, "-screen 0 64x48x24 -extension GLX")
last = start_server(12, "-screen 0 80x60x24")
sizes = {name: (gpu["width"], gpu["height"]) for name, gpu in screens().items()}
assert sizes == {":0.0": (320, 200), ":0.1": (64, 48), ":12.0": (80, 60)}, sizes

assert flags(DISPLAY=":0.1", VGL_DISPLAY=":0") == {":0.0": 0, ":0.1": 8, ":12.0": 0}
assert flags(DISPLAY=":12", LD_PRELOAD=VIRTUALGL) == {":0.0": 3, ":0.1": 1, ":12.0": 9}
assert flags(DISPLAY=":0.1", VGL_DISPLAY=":0.1", LD_PRELOAD=VIRTUALGL) == {":0.0": 1, ":0.1": 11, ":12.0": 1}
assert flags(VGL_DISPLAY=":12", LD_PRELOAD=VIRTUALGL) == {":0.0": 1, ":0.1": 1, ":12.0": 3}
assert flags(VGL_DISPLAY="egl0", LD_PRELOAD=VIRTUALGL) == {":0.0": 1, ":0.1": 1, ":12.0": 1}

last.send_signal(signal.SIGSTOP)
assert ":12: it did not answer" in desk.run(HEDDLE, "discover", "--displays", "--timeout", "0.2").stderr
