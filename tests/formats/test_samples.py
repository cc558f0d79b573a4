"""Opens a sample of each version of each format, and checks what was read. Usage: test_samples.py HEDDLE DECLARED"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
import unittest
from pathlib import Path
from typing import Any

HEDDLE, DECLARED = (os.path.abspath(word) for word in sys.argv[1:3])
MIB, GIB = 1 << 20, 1 << 30


def rows(entries: list[dict[str, Any]], keys: str) -> list[tuple[Any, ...]]:
    return [tuple(entry.get(key) for key in keys.split()) for entry in entries]


class Samples(unittest.TestCase):
    def setUp(self) -> None:
        scratch = tempfile.TemporaryDirectory()
        self.addCleanup(scratch.cleanup)
        self.folder = Path(scratch.name)
        shutil.copytree(Path(__file__).with_name("1"), self.folder, dirs_exist_ok=True)
        shutil.copytree(Path(__file__).with_name("2"), self.folder / "2")

    def heddle(self, *words: str, status: int = 0) -> Any:
        env = {key: value for key, value in os.environ.items() if not key.startswith(("HEDDLE_", "CUDA_"))}
        env |= {"HEDDLE_MACHINE": "machine.json", "HEDDLE_HOME": "home", "HEDDLE_LOCK_DIR": "locks"}
        result = subprocess.run([HEDDLE, *words, "--json"], cwd=self.folder, env=env, capture_output=True, text=True)
        if result.returncode == os.EX_UNAVAILABLE and "libcsv" in result.stderr:
            self.skipTest(result.stderr)
        self.assertEqual(result.returncode, status, result.stderr)
        if words[0] != "batch":  # Which shows its progress there.
            self.assertEqual(result.stderr, "")
        return json.loads(result.stdout)

    def test_machine_file(self) -> None:
        info = self.heddle("info")
        gpus = [worker for worker in info["workers"] if worker["device"] == "gpu"]
        self.assertEqual(rows(gpus, "model speed"), [("Small", 4), ("Large", 20), ("Large", 20)])
        simulated = self.heddle("simulate", "graph.json", "--machine", "machine.json", "--sched", "eager")
        self.assertEqual(rows([simulated], "cpus gpus"), [(2, 3)])  # Only a simulation takes the file's cores.
        self.assertEqual(rows(self.heddle("status")["gpus"], "sm memory"),
                         [("7.5", 64 * MIB), ("9.0", GIB), ("9.0", GIB)])
        self.assertEqual(set(rows(info["links"], "bandwidth latency")), {(16e9, 5e-6), (200e9, 5e-6)})

    def test_models(self) -> None:
        store = self.heddle("model", "show", "--all", "--virtual")
        self.assertEqual(rows(store["estimates"], "kernel version tag device kind shape size samples"),
                         [("step", 2, "rack", "Small", "shape", "512x1:8", 4096, 7),
                          ("step", 2, "rack", "Small", "work", "", 1000, 8)])
        for estimate in store["estimates"]:
            self.assertAlmostEqual(estimate["seconds"], 290e-6, delta=30e-6)
        self.assertCountEqual(rows(store["links"], "from to tag samples"),
                              [("AMD EPYC", "virtual-0", "rack", 8), ("virtual-0", "AMD EPYC", "rack", 8)])

    def test_hosts_file(self) -> None:
        hosts = self.heddle("discover", "--hosts", "hosts.json")["hosts"]
        self.assertEqual(rows(hosts, "name session cores memory link"),
                         [("one", "lab", 16, 64 * GIB, "25000000000B/s"), ("two", "lab", 4, 8 * GIB, None)])
        *cards, display = hosts[0]["gpus"]
        large = ("Large", "9.0", 80 * GIB, 100, "32000000000B/s", "400000000000B/s")
        self.assertEqual(rows(cards[:2], "name sm memory speed host_link peer_link"), [large, large])
        self.assertEqual(rows(cards[2:], "device uuid leased virtual"), [(5, "GPU-0123", 0.25, True)])
        written = json.loads((self.folder / "hosts.json").read_text())["hosts"]
        self.assertEqual((display, hosts[1]["ssh"]), (written[0]["gpus"][-1], written[1]["ssh"]))

    def test_job_file(self) -> None:
        placed = self.heddle("map", "--hosts", "hosts.json", "ranks.job")
        self.assertEqual([(rank["group"], rank["cores"], len(rank["gpus"])) for rank in placed["ranks"]],
                         [("mesh", 2, 0)] * 4 + [("cards", 1, 1)] * 2 + [("group2", 1, 1)] * 3)
        self.assertEqual(placed["traffic"], 4 * 10 + 4 * 1000 + 20 + 3 + 4 * 2 + 0.5)

    def test_note(self) -> None:
        placed = self.heddle("map", "--hosts", "hosts.json", DECLARED)
        self.assertEqual([(rank["group"], rank["cores"], len(rank["gpus"])) for rank in placed["ranks"]],
                         [("pair", 3, 0), ("pair", 3, 0), ("other", 1, 1)])
        self.assertEqual(placed["traffic"], 3)

    def test_batch_list_and_record(self) -> None:
        summary = self.heddle("batch", "batch.txt", "--local", "--logs", ".", status=1)
        self.assertEqual(rows(summary["jobs"], "job line status"), [(1, 2, 0), (2, 3, 3), (3, 4, 0), (4, 5, 0)])
        self.assertCountEqual([log.name for log in self.folder.glob("*.log")], ["3.log", "4.log"])
        self.assertEqual([(self.folder / name).read_text() for name in ("third", "fourth")], ["a b\n", ""])

    def test_batch_tables(self) -> None:
        result = self.heddle("batch", "--simulate", "--trace", "jobs.csv", "--nodes", "nodes.csv")
        self.assertEqual(rows([result], "nodes gpus jobs jobs_unfit makespan"), [(1, 2, 3, 0, 150)])

    def test_trace(self) -> None:
        report = self.heddle("report", "trace.json")
        self.assertEqual(rows([report], "sched tasks failed cancelled lost"), [("model", 8, 1, 1, 0)])
        self.assertEqual(rows(report["devices"], "model workers tasks"),
                         [("AMD EPYC", 2, 1), ("Small", 1, 1), ("Large", 1, 2), ("Large", 1, 3)])
        self.assertEqual(report["critical_path"]["calls"], [1, 2, 9, 10])
        recorded = self.heddle("simulate", "trace.json", "--sched", "eager")["recorded"]
        self.assertEqual(rows([recorded], "bytes_to_gpus bytes_to_host bytes_between_gpus"), [(40960, 36992, 65792)])

    def test_trace_with_planes_and_lengths(self) -> None:
        run, = self.heddle("simulate", "2/trace.json", "--sched", "eager")["simulated"]
        self.assertEqual(rows([run], "bytes_to_gpus bytes_to_host"), [(4 * 5 * 6 * 4, 25 * 4)])

    def test_graph_by_hand(self) -> None:
        run, = self.heddle("simulate", "graph.json", "--machine", "machine.json", "--sched", "eager")["simulated"]
        self.assertAlmostEqual(run["makespan"], 2 + 1 + 4, delta=0.01)
        self.assertEqual(rows([run], "bytes_to_gpus bytes_to_host"), [(12 * MIB, 4 * MIB)])

    def test_groups_homes_and_tasks_that_end_elsewhere(self) -> None:
        run, = self.heddle("simulate", "groups.json", "--machine", "machine.json", "--sched", "eager")["simulated"]
        self.assertAlmostEqual(run["makespan"], 1 / 4 + 4 + 8, delta=0.01)
        self.assertEqual(rows([run], "bytes_to_gpus bytes_to_host"), [(0, 0)])
        self.assertEqual(self.heddle("report", "groups.json")["critical_path"]["seconds"], 78 - 54)

    @unittest.skipUnless(sys.byteorder == "little", "a ledger never leaves its machine, and has its byte order")
    def test_ledger_of_leases(self) -> None:
        locks = self.folder / "locks"
        locks.mkdir()
        shutil.copy(self.folder / "ledger", locks / "heddle-ledger")
        for slot in "heddle-slot-0", "heddle-slot-1":  # An entry counts while its pipe has a reader.
            os.mkfifo(locks / slot)
            self.addCleanup(os.close, os.open(locks / slot, os.O_RDONLY | os.O_NONBLOCK))
        status = self.heddle("status")
        self.assertEqual(rows(status["holders"], "name gpus memory share"), [("sleep 4", [1], 16 * MIB, True)])
        self.assertEqual(rows(status["waiters"], "name count share"), [("true", 3, False)])


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
