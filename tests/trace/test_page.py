"""Uses the page of `heddle report --html` in headless Chromium."""

import json
import shutil
import subprocess
import sys
import unittest
from pathlib import Path
from typing import Any
from urllib.parse import unquote

from support import AWKWARD_LABEL, AWKWARD_NAME, AWKWARD_TEXT, SEEDS, TraceCase, report

# Goes after the page. `x` is a share of the timeline's width, and `row` a row's number.
USER = """<script>
const text = id => document.getElementById(id).textContent;
const place = (x, row) => [160 + x * (canvas.clientWidth - 160), 24 + 22 * row + 10];
function send(Kind, type, x, row, more) {
  const box = canvas.getBoundingClientRect(), [left, top] = place(x, row);
  canvas.dispatchEvent(new Kind(type, {clientX: box.left + left, clientY: box.top + top, ...more}));
  return text("view");
}
const scroll = (x, deltaY) => send(WheelEvent, "wheel", x, 0, {deltaY});
const drag = share =>
  send(PointerEvent, "pointermove", 0, 0, {buttons: 1, movementX: share * (canvas.clientWidth - 160)});
const point = (x, row) => (send(PointerEvent, "pointermove", x, row), text("detail"));
const click = id => (document.getElementById(id).click(), text("view"));
const isPainted = (x, row) => pen.getImageData(...place(x, row), 1, 1).data[3] === 255;
document.body.textContent = "ANSWER " + encodeURIComponent(JSON.stringify(%s)) + " ";
</script>"""


class Page(TraceCase):
    def use(self, trace: Path, actions: str) -> Any:
        page = self.scratch / "page.html"
        page.write_text(report(trace, "--html") + USER % actions)
        command = ["chromium", "--headless", "--no-sandbox", "--disable-gpu", "--disable-background-networking"]
        command += ["--host-resolver-rules=MAP * ~NOTFOUND", "--window-size=1200,800"]
        command += [f"--user-data-dir={self.scratch / 'profile'}", "--dump-dom", page.as_uri()]
        result = subprocess.run(command, capture_output=True, text=True, check=True, timeout=200)
        self.assertIn("<body>ANSWER ", result.stdout, result.stderr)
        return json.loads(unquote(result.stdout.split("<body>ANSWER ")[1].split()[0]))

    def test_the_timeline_zooms_moves_and_tells(self) -> None:
        painted, detail, views = self.use(
            SEEDS / "run.json",
            """[[0.03, 0.55, 0.97].map(x => isPainted(x, 1)), point(0.3, 2),
                [click("in"), drag(0.25), click("all"), scroll(0, -Math.log(8) / 0.003), scroll(0, 1e4)]]""",
        )
        self.assertEqual(painted, [True, False, True])
        self.assertEqual(detail, "solve, call 1: 300 µs from 1.200 ms, gpu 0 stream 0")
        lengths = [view.split(" from ")[0] for view in views]
        self.assertEqual(lengths, ["500 µs", "500 µs", "1.00 ms", "125 µs", "1.00 ms"])
        self.assertEqual([round(float(view.split()[3]), 1) for view in views], [1.2, 1.1, 1, 1, 1])

    def test_names_stay_text(self) -> None:
        self.record(6, AWKWARD_NAME)
        title, images, legend, summary = self.use(
            self.trace, '[document.title, document.images.length, text("legend"), text("text")]'
        )
        self.assertEqual((title, images, legend), ("Heddle report", 0, AWKWARD_TEXT))
        self.assertIn(AWKWARD_LABEL, summary)

    def test_one_of_a_million_tasks_can_be_found(self) -> None:
        tasks = (f'{{"task":"step","worker":0,"start":{10 * i},"end":{10 * i + 9}}}' for i in range(1_000_000))
        self.trace.write_text(f'{{"workers":[{{}}],"graph":[{",".join(tasks)}]}}')
        painted, detail = self.use(self.trace, "[isPainted(0.55, 1), (scroll(1, -4000), point(0.95, 1))]")
        self.assertTrue(painted)
        self.assertRegex(detail, r"^step, call 999999: 9\.00 µs")


if __name__ == "__main__":
    if not shutil.which("chromium"):
        sys.exit(77)
    unittest.main(argv=sys.argv[:1])
