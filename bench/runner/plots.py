"""Draws each table of results as an SVG file: curves for efficiency, and otherwise bars."""

import math
import re
from collections.abc import Iterator
from html import escape
from pathlib import Path

from .results import Results, Series

WIDTH, TOP, ROW = 720, 58, 20
INK, FAINT, RULE = "#1f2328", "#59636e", "#d1d9e0"
COLOURS = {"Heddle": "#0969da", "StarPU": "#d1670a", "CUDASTF": "#1a7f37", "OpenMP": "#8250df"}
DASHES = ("none", "6 3")


def colour(series: Series) -> str:
    return COLOURS.get(series.family, "#818b98")


def text(x: float, y: float, words: str, anchor: str = "start", fill: str = INK, style: str = "") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="{fill}" {style}>{escape(words)}</text>'


def line(points: list[tuple[float, float]], stroke: str, width: float = 1, dashes: str = "none") -> str:
    path = " ".join(f"{x:.1f},{y:.1f}" for x, y in points)
    pen = f'stroke="{stroke}" stroke-width="{width}" stroke-dasharray="{dashes}"'
    return f'<polyline points="{path}" fill="none" {pen}/>'


def bars(table: list[Series]) -> tuple[list[str], float]:
    """A bar for each median and a whisker for the spread, grouped by size. Returns the marks and their height."""
    left, room = 300, WIDTH - 370
    most = 1.1 * max(series.median for series in table) or 1
    marks: list[str] = []
    y = TOP
    for size in sorted({series.size for series in table}):
        if size:
            marks.append(text(16, y + 13, f"{size:g}", style='font-weight="bold"'))
        for series in (series for series in table if series.size == size):
            values = (min(series.samples), series.median, max(series.samples))
            low, middle, high = (left + room * min(value / most, 1) for value in values)
            marks += [
                text(left - 8, y + 13, series.entrant, "end"),
                f'<rect x="{left}" y="{y + 2}" width="{middle - left:.1f}" height="14" fill="{colour(series)}"/>',
                line([(low, y + 9), (high, y + 9)], INK),
                text(high + 6, y + 13, f"{float(f'{series.median:.3g}'):g}"),
            ]
            y += ROW
        y += ROW // 2
    return marks, y


def curves(table: list[Series]) -> tuple[list[str], float]:
    """Percentages over a logarithmic axis of sizes. Returns the marks and their height."""
    left, right, bottom = 56, WIDTH - 200, TOP + 260
    sizes = sorted({series.size for series in table})

    def place(size: float, percent: float) -> tuple[float, float]:
        along = math.log(size / sizes[0]) / (math.log(sizes[-1] / sizes[0]) or 1)
        return left + (right - left) * along, bottom - (bottom - TOP - 10) * percent / top

    def axes() -> Iterator[str]:
        for percent in range(0, top + 1, 25):
            start, end = place(sizes[0], percent), place(sizes[-1], percent)
            yield line([start, end], FAINT if percent == 50 else RULE)
            yield text(left - 8, start[1] + 4, f"{percent}", "end", FAINT)
        for size in sizes:
            yield text(place(size, 0)[0], bottom + 18, f"{size:g}", "middle", FAINT)

    top = max(100, math.ceil(max(series.median for series in table)))
    marks = list(axes())
    for index, name in enumerate(dict.fromkeys(series.entrant for series in table)):
        curve = [series for series in table if series.entrant == name]
        key = TOP + 10.0 + index * ROW
        swatch = [(right + 16.0, key), (right + 40.0, key)]
        for points in ([place(series.size, series.median) for series in curve], swatch):
            marks.append(line(points, colour(curve[0]), 2, DASHES[index % 2]))
        marks.append(text(right + 46, key + 4, name))
    return marks, bottom + 30


def draw(results: Results, directory: Path) -> None:
    directory.mkdir(parents=True, exist_ok=True)
    for table in results.tables():
        title, unit = table[0].contest, table[0].unit
        is_efficiency = unit.startswith("%")
        marks, height = curves(table) if is_efficiency else bars(table)
        reading = "medians; higher is better" if is_efficiency else "median and range; lower is better"
        page = [
            f'<svg xmlns="http://www.w3.org/2000/svg" viewBox="0 0 {WIDTH} {height + 24}" width="{WIDTH}"'
            ' font-family="sans-serif" font-size="12">',
            '<rect width="100%" height="100%" fill="white"/>',
            text(16, 24, title[0].upper() + title[1:], style='font-size="15" font-weight="bold"'),
            text(16, 43, f"{unit} ({reading})", fill=FAINT),
            *marks,
            text(16, height + 12, results.machine, fill=FAINT, style='font-size="11"'),
            "</svg>\n",
        ]
        name = "-".join(re.findall("[a-z0-9]+", f"{title} {unit}".lower()))
        (directory / f"{name}.svg").write_text("\n".join(page), encoding="utf-8")
