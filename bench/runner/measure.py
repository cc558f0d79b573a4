"""Runs a contest's programs in turns, and collects the figures that they print."""

import os
import re
import subprocess
from pathlib import Path

from .contests import Contest, Entrant
from .results import Results, Series

SKIPPED = 77
OWN_PATIENCE = 3  # Heddle's programs get this many times a peer's limit, since their failure fails the run.
FIGURE = re.compile(r"^([^:\n]+): (-?[0-9.]+(?:e[-+][0-9]+)?)(?:; ([0-9.]+); (.*))?$", re.MULTILINE)


def run_program(contest: Contest, entrant: Entrant, directory: Path, home: Path) -> tuple[str, str, bool]:
    """Returns what it printed, its trouble if any, and whether that is a failure rather than a skip."""
    program = directory / entrant.program
    if not program.exists():
        return "", "not built", False
    command = [str(program), *(f"--{name}={value}" for name, value in (contest.options | entrant.options).items())]
    # StarPU measures the machine anew whenever the devices differ from those in its home.
    own_home = home / ("gpu" if contest.uses_gpu else "cpu")
    own_home.mkdir(exist_ok=True)
    environment = {**os.environ, "HEDDLE_HOME": str(own_home), "STARPU_HOME": str(own_home), **entrant.settings}
    if not contest.uses_gpu:
        environment["CUDA_VISIBLE_DEVICES"] = ""
    seconds = contest.seconds * (OWN_PATIENCE if entrant.is_own else 1)
    try:
        result = subprocess.run(command, env=environment, capture_output=True, timeout=seconds)
    except subprocess.TimeoutExpired as error:
        return (error.stdout or b"").decode(errors="replace"), f"stopped after {seconds:g} s", True
    output, message = result.stdout.decode(errors="replace"), result.stderr.decode(errors="replace").strip()[-500:]
    if result.returncode == SKIPPED:
        return "", message.splitlines()[-1], False
    trouble = f"{' '.join(command)} ended with status {result.returncode}: {message}" if result.returncode else ""
    return output, trouble, bool(trouble)


def hold(contest: Contest, directory: Path, home: Path, results: Results) -> bool:
    """Adds the contest's figures and troubles to the results. Returns whether Heddle's own programs all worked."""
    entrants, all_worked = list(contest.entrants), True
    for _ in range(contest.rounds):
        # In turns, so that a change in the machine's load falls on all alike.
        for entrant in list(entrants):
            output, trouble, has_failed = run_program(contest, entrant, directory, home)
            for unit, value, size, way in FIGURE.findall(output):
                name = f"{entrant.name}, {way}" if way else entrant.name
                results.add(Series(contest.title, unit, name, float(size or 0), [float(value)]))
            if trouble:
                verdict = "FAILED" if has_failed else "skipped"
                results.troubles.append(f"{verdict}: {contest.title}: {entrant.name}: {trouble}")
                entrants.remove(entrant)
                all_worked &= not (has_failed and entrant.is_own)
    return all_worked
