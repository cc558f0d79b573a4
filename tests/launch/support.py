"""What the tests of `heddle map` and `heddle launch` share."""

import json
import os
import sys
from pathlib import Path
from typing import Any

HEDDLE = Path(sys.argv[1]).resolve()
CORES = len({Path(f"/sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list").read_text()
             for cpu in os.sched_getaffinity(0)})

# A rank that prints a line of JSON on where it runs.
REPORT = """\
import json, os, socket, sys
env = os.environ
print(json.dumps({"rank": int(env["HEDDLE_RANK"]), "group": env["HEDDLE_GROUP"], "ranks": int(env["HEDDLE_RANKS"]),
                  "host": env.get("SLURMD_NODENAME", socket.gethostname()), "cwd": os.getcwd(), "words": sys.argv[1:],
                  "gpus": [int(gpu) for gpu in env["CUDA_VISIBLE_DEVICES"].split(",") if gpu],
                  "is_leased": bool(env["HEDDLE_LEASED"]), "cpus": sorted(os.sched_getaffinity(0)),
                  "plan": [name for name in env if "PLAN" in name and "HEDDLE" in name]}) + "\\n", end="")
"""
WORDS = ["a b", "it's", "", ":", "--mca", "$(exit 1)", "*", "é\\"]
QUOTED_WORDS = """'a b' "it's" '' : --mca '$(exit 1)' * 'é\\'"""


def write(path: Path, text: str) -> Path:
    path.write_text(text, encoding="utf-8")
    return path


def machine_file(path: Path, sm: str, count: int) -> Path:
    return write(path, json.dumps({"gpus": [{"name": "Card", "sm": sm, "memory": "8GiB", "count": count}]}))


def reporter(folder: Path) -> str:
    """The command for a line of a job."""
    return f"'{sys.executable}' -IS '{write(folder / 'report.py', REPORT)}' {QUOTED_WORDS}"


def check_reports(output: str, placement: str, directory: Path) -> list[Any]:
    """Checks that the ranks ran as `heddle map --json` said they would, and returns their reports in order."""
    reports = sorted(map(json.loads, output.splitlines()), key=lambda report: int(report["rank"]))
    places = json.loads(placement)["ranks"]
    assert len(reports) == len(places), output
    for report, place in zip(reports, places):
        assert all(report[key] == place[key] for key in ("rank", "group", "host", "gpus")), (report, place)
        assert report["is_leased"] == bool(place["gpus"]) and report["ranks"] == len(places), report
        assert report["words"] == WORDS and report["cwd"] == str(directory) and not report["plan"], report
    return reports


def check_apart(first: Any, second: Any) -> None:
    """Two ranks on one host have different cores, unless this machine has only one."""
    assert first["host"] == second["host"]
    assert CORES == 1 or not set(first["cpus"]) & set(second["cpus"]), (first, second)
