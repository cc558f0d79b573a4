"""Tests a trace against the Trace Event Format's rules, and `heddle report` against figures worked out by hand."""

import json
import shutil
import subprocess
import sys
import unittest
from collections import Counter, defaultdict
from decimal import Decimal
from typing import Any
from xml.etree import ElementTree

from support import AWKWARD_LABEL, AWKWARD_NAME, AWKWARD_TEXT, HEDDLE, SEEDS, TraceCase, report


def microseconds(seconds: float) -> float:
    return round(seconds * 1e6, 1)


class Events(TraceCase):
    def setUp(self) -> None:
        super().setUp()
        self.record(60)
        self.file = json.loads(self.trace.read_text(), parse_float=Decimal)
        self.events: dict[str, list[Any]] = defaultdict(list)
        for event in self.file["traceEvents"]:
            self.events[event["ph"]].append(event)
        self.names = {event.get("tid"): event["args"]["name"] for event in self.events["M"]}

    def test_each_task_and_copy_is_on_a_named_track_where_none_overlap(self) -> None:
        self.assertEqual(next(iter(self.file)), "traceEvents")
        ends: dict[int, Decimal] = defaultdict(Decimal)
        for event in sorted(self.events["X"], key=lambda event: (event["ts"], event["dur"])):
            self.assertGreaterEqual(event["ts"], ends[event["tid"]], self.names[event["tid"]])
            ends[event["tid"]] = event["ts"] + event["dur"]
        tracks = Counter(self.names[event["tid"]].split(" stream")[0] for event in self.events["X"])
        expected = {"cpu 0": 20, "gpu 0": 20, "gpu 1": 20, "program": 2, "gpu 0 to gpu 1": 20}
        for link in "host to gpu 0", "gpu 1 to host":
            expected |= {link: 10, f"{link}, staged": 10}
        self.assertEqual(tracks, expected)

    def test_arrows_join_each_task_to_the_next_on_its_data(self) -> None:
        def enclosing_call(end: Any) -> int:
            (event,) = [
                event
                for event in self.events["X"]
                if (event["pid"], event["tid"]) == (end["pid"], end["tid"])
                and event["ts"] < end["ts"] < event["ts"] + event["dur"]
            ]
            return int(event["args"]["call"])

        tails = {event["id"]: enclosing_call(event) for event in self.events["s"]}
        arrows = sorted((tails[event["id"]], enclosing_call(event)) for event in self.events["f"] if event["bp"] == "e")
        self.assertEqual(arrows, [(call, call + 2) for call in range(58)])

    def test_a_real_run_adds_up(self) -> None:
        figures = json.loads(report(self.trace, "--json"))
        self.assertEqual(sum(link["bytes"] for link in figures["links"]), 60 * 4096)
        self.assertEqual(len(figures["critical_path"]["calls"]), 30)
        self.assertTrue(0 < figures["lower_bound"]["seconds"] <= figures["seconds"])
        for device in figures["devices"]:
            self.assertAlmostEqual((device["busy"] + sum(device["idle"].values())) / figures["seconds"], 1, places=4)


class Reports(TraceCase):
    def test_figures_of_a_known_run(self) -> None:
        figures = json.loads(report(SEEDS / "run.json", "--json"))
        self.assertEqual(microseconds(figures["seconds"]), 1000)
        # Busy; and idle for copies, scheduling, dependencies and want of tasks.
        times = [[microseconds(time) for time in (use["busy"], *use["idle"].values())] for use in figures["devices"]]
        self.assertEqual(times, [[250, 0, 350, 0, 400], [500, 80, 20, 90, 310]])
        self.assertEqual(figures["critical_path"]["calls"], [0, 1, 7])
        self.assertEqual(microseconds(figures["lower_bound"]["dependencies"]), 550)
        # The CPU ends with the GPU if it takes 250/4300 of the first solve.
        self.assertEqual(microseconds(figures["lower_bound"]["work"]), 482.6)
        errors = [(use["kernel"], use["device"], round(use["median_error"], 3)) for use in figures["kernels"]]
        self.assertEqual(errors, [("load", "host", 0.5), ("solve", "gpu 0", 0.15)])
        self.assertEqual(round(figures["median_error"], 3), 0.2)

    def test_text_of_a_known_run(self) -> None:
        rows = [" ".join(line.split()) for line in report(SEEDS / "run.json").splitlines()]
        self.assertIn("gpu 0 1 2 50.0% 8.0% 2.0% 9.0% 31.0% Card (virtual)", rows)
        self.assertIn("host gpu 0 1 2.0 KiB", rows)
        self.assertIn("critical path: 550 us, through 3 tasks", rows)
        self.assertIn("all 4 750 us 188 us 3 20.0% all", rows)

    def test_a_graph_by_hand(self) -> None:
        self.assertIn("critical path: 3.1 ms, through 3 tasks", report(SEEDS / "graph.json"))
        edges = [line.strip() for line in report("--dot", SEEDS / "graph.json").splitlines() if "->" in line]
        self.assertEqual(edges, ["0 -> 1;", "1 -> 2;"])

    def test_time_outside_the_workers_is_not_blamed_on_scheduling(self) -> None:
        graph = [
            {"task": "read", "at": 0, "worker": 0, "start": 0, "end": "1s", "released": "5s"},
            {"task": "guest", "after": 0, "at": 0, "in_caller": True, "start": "5s", "end": "9s"},
            {"task": "use", "after": 1, "at": 0, "worker": 0, "start": "9s", "end": "10s"},
            {"task": "pending", "after": 2, "at": 0},
        ]
        self.trace.write_text(json.dumps({"workers": [{"model": "Core"}], "graph": graph}))
        rows = [" ".join(line.split()) for line in report(self.trace).splitlines()]
        self.assertEqual(rows[0], "4 tasks, 1 run by their callers, 1 not ended, run in 10 s")
        self.assertIn("cpus 1 2 20.0% 0.0% 0.0% 80.0% 0.0% Core", rows)
        self.assertIn("critical path: 10 s, through 3 tasks", rows)

    def test_with_two_gpus_only_the_flow_of_values_bounds_a_run(self) -> None:
        uses = ("write", 1), ("read", 2), ("read_write", 4), ("read", 8), ("write", 3)
        graph = [{"data": "a", "bytes": 8}, *({"task": "t", mode: "a", "cost": {"gpu": f"{time}s"}} for mode, time in uses)]
        for gpus, bound in (1, 18), (2, 1 + 4 + 8):
            self.trace.write_text(json.dumps({"workers": [{"device": 1 + i} for i in range(gpus)], "graph": graph}))
            self.assertEqual(json.loads(report(self.trace, "--json"))["lower_bound"]["dependencies"], bound)

    def test_a_device_with_no_time_for_a_task_might_take_none(self) -> None:
        tasks = [{"task": "t", "worker": 1, "start": f"{i}s", "end": f"{i + 1}s", "cost": [None, "1s"]} for i in range(4)]
        workers = [{"device": 0}, {"device": 1}]
        self.trace.write_text(json.dumps({"workers": workers, "graph": tasks}))
        bound = json.loads(report(self.trace, "--json"))["lower_bound"]
        self.assertEqual((bound["seconds"], bound["untried_tasks"], round(bound["guess"], 3)), (0, 4, 4))
        self.assertIn("a guess, not a bound: 4 s", report(self.trace))
        self.trace.write_text(json.dumps({"workers": workers, "graph": [task | {"cost": "1s"} for task in tasks]}))
        bound = json.loads(report(self.trace, "--json"))["lower_bound"]
        self.assertEqual((round(bound["seconds"], 3), bound["guess"]), (2, None))

    def test_kernels_that_overlap_do_not_lift_the_bound_above_the_run(self) -> None:
        tasks = [{"task": "t", "worker": 0, "stream": i, "start": f"{i}s", "end": f"{i + 4}s", "charge": "4s"} for i in range(3)]
        self.trace.write_text(json.dumps({"workers": [{"device": 1}], "graph": tasks}))
        self.assertAlmostEqual(json.loads(report(self.trace, "--json"))["lower_bound"]["seconds"], 6, places=3)

    def test_the_page_plots_ready_tasks_and_gpu_memory(self) -> None:
        def plots() -> dict[str, list[float]]:
            run = json.loads(report(self.trace, "--html").split('type="application/json">')[1].split("</script>")[0])
            return {plot["name"]: plot["levels"] for plot in run["plots"]}

        tasks = [{"task": "t", "at": 0, "worker": 0, "start": 10 * i, "end": 10 * i + 10} for i in range(3)]
        self.trace.write_text(json.dumps({"workers": [{"device": 0}], "graph": tasks}))
        self.assertEqual(plots(), {"ready tasks": [0, 0, 0, 1, 0, 2, 10, 1, 20, 0]})
        self.record(60)
        for gpu in range(2):
            levels = plots()[f"gpu {gpu} memory"][1::2]
            self.assertEqual(levels[:3], [0, 4096, 2 * 4096])

    def test_a_run_with_no_tasks(self) -> None:
        self.record(0)
        self.assertTrue(report(self.trace).startswith("0 tasks"))

    def test_names_stay_text(self) -> None:
        self.record(2, AWKWARD_NAME)
        self.assertIn(AWKWARD_TEXT, [event["name"] for event in json.loads(self.trace.read_text())["traceEvents"]])
        self.assertIn('</script><img src=x onerror=\\"', self.trace.read_text())  # Perfetto decodes no \u003c.
        self.assertEqual(json.loads(report(self.trace, "--json"))["kernels"][0]["kernel"], AWKWARD_TEXT)
        self.assertIn(f"  {AWKWARD_LABEL}\n", report(self.trace))
        self.assertNotIn("<img", report(self.trace, "--html"))

    @unittest.skipUnless(shutil.which("dot"), "Graphviz is not installed")
    def test_graphviz_shows_names_as_text(self) -> None:
        self.record(2, AWKWARD_NAME)
        graph = report(self.trace, "--dot").encode()
        picture = subprocess.run(["dot", "-Tsvg"], input=graph, stdout=subprocess.PIPE, check=True).stdout
        self.assertIn(AWKWARD_LABEL, list(ElementTree.fromstring(picture).itertext()))

    def test_numbers_do_not_follow_the_locale(self) -> None:
        for name, mark in ("de_DE", ","), ("ps_AF", "\u066b"):
            command = ["localedef", "-i", name, "-f", "UTF-8", str(self.scratch / name)]
            if not shutil.which("localedef") or subprocess.run(command, check=False).returncode != 0:
                self.skipTest("no locale can be built")
            settings = {"LOCPATH": str(self.scratch), "LC_ALL": name, "HEDDLE_MODELS": "learn", "HEDDLE_HOME": str(self.scratch)}
            for _ in "stores", "reads":
                self.assertEqual(self.record(8, b"kernel", **settings).decode(), f"1{mark}5\n")
            file = json.loads(self.trace.read_text())
            self.assertEqual(file["workers"][1]["speed"], 2.5)
            self.assertEqual({call["work"] for call in file["graph"] if "work" in call}, {1.5})

    def test_mistakes_are_named(self) -> None:
        cases: list[tuple[list[str], int, str]] = [
            ([], 2, "needs a trace"),
            (["a.json", "--html", "a.html"], 2, '"a.html"'),
            ([str(self.trace)], 1, "No such file"),
            ([str(self.scratch)], 1, "Is a directory"),
        ]
        for arguments, status, cause in cases:
            result = subprocess.run([HEDDLE, "report", *arguments], capture_output=True, text=True, check=False)
            self.assertEqual((result.returncode, result.stdout), (status, ""))
            self.assertIn(cause, result.stderr)


if __name__ == "__main__":
    unittest.main(argv=sys.argv[:1])
