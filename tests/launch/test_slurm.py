"""Usage: test_slurm.py HEDDLE. Launches jobs in allocations of a real Slurm, on three hosts."""

import os
import shutil
from pathlib import Path
from typing import Any

from lab import Host, enter, run, scratch, until
from support import CORES, HEDDLE, check_apart, check_reports, machine_file, reporter, write

CONFIGURATION = """\
ClusterName=lab
SlurmctldHost=head
SlurmUser=root
AuthInfo=socket={lab}/munge
StateSaveLocation={lab}
SlurmdSpoolDir=/run
ProctrackType=proctrack/linuxproc
TaskPlugin=task/none
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
SlurmdParameters=config_overrides
TmpFS=/run
GresTypes=gpu
NodeName=weak,strong CPUs=4 Gres=gpu:4
NodeName=plain CPUs=4
PartitionName=all Nodes=ALL Default=YES
"""
MPI = {"SLURM_MPI_TYPE": "pmix", "OMPI_MCA_pml": "ob1", "OMPI_MCA_btl": "self,tcp", "OMPI_MCA_mpi_yield_when_idle": "1"}
# An srun that is slow to say that the input has ended, and fails if its step was over before then.
LATE_SRUN = """#!/bin/sh
ended=$(mktemp -u)
{{ sleep 0.5; touch "$ended"; }} | {{ '{srun}' "$@" && test -e "$ended"; }}
"""


def start_slurm() -> None:
    lab = scratch()
    os.environ["SLURM_CONF"] = str(write(lab / "slurm.conf", CONFIGURATION.format(lab=lab)))
    write(lab / "gres.conf", f"NodeName=weak,strong Name=gpu File={lab}/gpu[0-3]\n")
    write(lab / "cgroup.conf", "CgroupPlugin=cgroup/v1\n")
    for gpu in range(4):
        run("mknod", lab / f"gpu{gpu}", "c", "1", "3")
    run("mungekey", "--create", "--keyfile", lab / "munge.key")
    run("munged", "--force", f"--socket={lab}/munge", *(f"--{kind}-file={lab}/munge.{kind}"
                                                        for kind in ("key", "log", "pid", "seed")))
    hosts = [Host("weak"), Host("strong"), Host("plain")]
    run("slurmctld")
    # A job's environment is the same on all nodes, so each has its own machine at one path.
    for host, sm in zip(hosts, ("7.5", "9.0", "9.0")):
        host.run("cp", machine_file(lab / "machine.json", sm, 4), "/run/machine.json")
        host.run("slurmd")
    until(lambda: run("sinfo", "-h", "-t", "idle", "-o", "%D", status=None).stdout.strip() == "3", "the nodes are idle")


def launch(allocation: list[str], lines: str) -> list[Any]:
    write(Path("job"), lines)
    run(*allocation, "sh", "-ec", '"$0" map --json job >placement; "$0" launch job >output', HEDDLE)
    return check_reports(Path("output").read_text(), Path("placement").read_text(), scratch())


def check_input(allocation: list[str]) -> None:
    job = write(Path("job"), "--ranks 2 --count 2 cat")
    assert run(*allocation, "sh", "-c", 'seq 3 | "$0" launch job', HEDDLE).stdout == "1\n2\n3\n"

    write(job, "--ranks 2 --count 2 true")
    Path("late").mkdir()
    write(Path("late/srun"), LATE_SRUN.format(srun=shutil.which("srun"))).chmod(0o755)
    late = {"PATH": f"{scratch()}/late:{os.environ['PATH']}"}
    run(*allocation, HEDDLE, "launch", job, env=late)
    run(*allocation, HEDDLE, "batch", write(Path("brief"), "true"), env=late)


def main() -> None:
    enter("munged", "slurmctld", "slurmd", "salloc", "srun", str(HEDDLE.with_name("ring")))
    os.chdir(scratch())
    start_slurm()
    os.environ.update(HEDDLE_MACHINE="/run/machine.json", HEDDLE_LOCK_DIR="/run/leases", HEDDLE_HOME="/run/models")
    command = reporter(scratch())
    if CORES > 1:
        check_apart(*launch(["salloc", "--nodelist=plain", "--ntasks=4"], f"--ranks 2 {command}"))

    os.environ["HWLOC_SYNTHETIC"] = "core:4 pu:1"  # From here on, each node seems to have four cores.
    two_each = ["salloc", "--nodes=2", "--ntasks-per-node=3", "--gres=gpu:2"]
    reports = launch(two_each, f"--name new --sm 9.0 --count 2 {command}\n--name any --ranks 2 --count 1 {command}\n"
                               f"--name none --talk none:new {command}")
    assert [report["host"] for report in reports] == ["strong", "weak", "weak", "strong"], reports

    output = run(*two_each, HEDDLE, "launch", HEDDLE.with_name("ring"), env=MPI).stdout
    assert output == "4 solvers have 4 GPUs, and the writer has 0\n", output

    # A batch starts each command in a step of its own.
    run(*two_each, HEDDLE, "batch", write(Path("list"), "--sm 9.0 sh -c 'echo $SLURMD_NODENAME >where'"))
    assert Path("where").read_text() == "strong\n"

    check_input(two_each)

    # Steps inherit these options.
    for place, (gpus, *asking) in enumerate([
            ("4", "--ntasks=4", "--ntasks-per-node=2", "--gpus-per-task=1"), ("4", "--gres=gpu:2", "--ntasks-per-gpu=1"),
            ("2", "--ntasks=4", "--ntasks-per-gpu=2"), ("2", "--gpus=4", "--ntasks-per-gpu=1")]):
        allocation = ["salloc", "--nodelist=weak,strong", *asking]
        launch(allocation, f"--ranks {gpus} --count 1 {command}")
        launch(allocation, f"--sm 9.0 {command}")
        run(*allocation, HEDDLE, "batch", write(Path(f"list{place}"), "--sm 9.0 true"))

    # The nodes have more GPUs than the allocation.
    refusal = run(*two_each, HEDDLE, "launch", write(Path("job"), "--count 3 true"), status=69).stderr
    assert "the most that a host has is 2 GPUs" in refusal, refusal
    run("salloc", "--nodelist=plain", HEDDLE, "launch", write(Path("job"), "sh -c 'exit 7'"), status=7)


main()
