"""Usage: discover_slurm.py HEDDLE. A real Slurm runs on the lines of `heddle discover --slurm`."""

import json
import os
import sys

from lab import Host, enter, run, scratch, until

HEDDLE = sys.argv[1]
MACHINES = {"mixed": [{"name": "NVIDIA H100 PCIe", "memory": "80GiB", "count": 2}, {"name": "3090", "memory": "24GiB"}],
            "plain": []}

enter("slurmctld", "slurmd", "srun", "sinfo", "munged", "mungekey")
folder = scratch()
os.chdir(folder)
os.environ["SLURM_CONF"] = str(folder / "slurm.conf")
(folder / "state").mkdir()

hosts, found = [], []
for name, gpus in MACHINES.items():
    (folder / f"{name}.json").write_text(json.dumps({"gpus": gpus}))
    hosts.append(Host(name, {"HEDDLE_MACHINE": str(folder / f"{name}.json")}))
    found += json.loads(hosts[-1].run(HEDDLE, "discover", "--local", "--json").stdout)["hosts"]
(folder / "hosts.json").write_text(json.dumps({"hosts": found}))


def lines_for(file: str) -> str:
    return run(HEDDLE, "discover", "--hosts", "hosts.json", f"--slurm={file}").stdout


# Nothing here overrides what the nodes report, so Slurm holds the lines to their real cores, memory and devices.
(folder / "slurm.conf").write_text(f"""ClusterName=lab
SlurmctldHost=head
AuthInfo=socket={folder}/munge.socket
StateSaveLocation={folder}/state
SlurmdSpoolDir=/run/slurmd
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
{lines_for("slurm.conf")}
PartitionName=all Nodes=ALL Default=YES
""")
(folder / "gres.conf").write_text(lines_for("gres.conf"))
(folder / "cgroup.conf").write_text("CgroupPlugin=cgroup/v1\n")

hosts[0].run("sh", "-ec", """mkdir /run/dev; mount -t tmpfs lab /run/dev; cp -a /dev/null /dev/*random /run/dev
    for i in 0 1 2; do mknod /run/dev/nvidia$i c 1 3; done; mount --bind /run/dev /dev""")
run("mungekey", "--create", "--keyfile", "munge.key")
run("munged", "--force", f"--key-file={folder}/munge.key",
    *(f"--{kind}={folder}/munge.{kind}" for kind in ("socket", "pid-file", "log-file", "seed-file")))
run("slurmctld", "-L", folder / "slurmctld.log")
for host in hosts:
    host.start("slurmd", "-D")


def nodes() -> list[list[str]]:
    rows = [line.split() for line in run("sinfo", "-hN", "-o", "%t %N %c %m %G", status=None).stdout.splitlines()]
    return rows if rows and not any(row[0].startswith("unk") for row in rows) else []


sizes = [str(found[0]["cores"]), str(found[0]["memory"] >> 20)]
seen = until(nodes, "the nodes have registered")
assert seen == [["idle", "mixed", *sizes, "gpu:nvidia_h100_pcie:2,gpu:gpu_3090:1"],
                ["idle", "plain", *sizes, "(null)"]], (seen, (folder / "slurmctld.log").read_text())
granted = run("srun", "--gres=gpu:gpu_3090:1", "sh", "-c", "echo $(hostname) $CUDA_VISIBLE_DEVICES").stdout
assert granted == "mixed 2\n", granted
run("srun", "--gres=gpu:nvidia_h100_pcie:3", "true", status=1)
