"""What a run measured, and the JSON file that keeps it."""

import json
import math
import statistics
from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

VERSION = 1


@dataclass
class Series:
    """The samples of one figure. An entrant is named "FAMILY" or "FAMILY, WAY", and a size of 0 means none."""

    contest: str
    unit: str
    entrant: str
    size: float
    samples: list[float] = field(default_factory=list)

    @property
    def median(self) -> float:
        return statistics.median(self.samples)

    @property
    def family(self) -> str:
        return self.entrant.split(",")[0]


@dataclass
class Results:
    machine: str
    series: list[Series] = field(default_factory=list)
    troubles: list[str] = field(default_factory=list)

    def add(self, new: Series) -> None:
        for old in self.of(new.contest):
            if (old.unit, old.entrant, old.size) == (new.unit, new.entrant, new.size):
                old.samples += new.samples
                return
        self.series.append(new)

    def of(self, contest: str) -> list[Series]:
        return [series for series in self.series if series.contest == contest]

    def tables(self) -> list[list[Series]]:
        """The series, grouped by contest and unit."""
        tables: dict[tuple[str, str], list[Series]] = {}
        for series in self.series:
            tables.setdefault((series.contest, series.unit), []).append(series)
        return list(tables.values())

    def save(self, path: Path) -> None:
        path.write_text(json.dumps({"version": VERSION, **asdict(self)}) + "\n")


def load_series(saved: dict[str, Any]) -> Series:
    size, samples = float(saved["size"]), [float(sample) for sample in saved["samples"]]
    if not samples or not all(math.isfinite(number) for number in (size, *samples)):
        raise ValueError(f"{saved['entrant']} has no samples, or a number that is not finite")
    return Series(str(saved["contest"]), str(saved["unit"]), str(saved["entrant"]), size, samples)


def load(path: Path) -> Results:
    """Raises OSError, or ValueError if the file is not one that save() wrote."""
    try:
        saved = json.loads(path.read_bytes())
        if saved["version"] != VERSION:
            raise ValueError(f"it has version {saved['version']!r}, not {VERSION}")
        return Results(str(saved["machine"]), list(map(load_series, saved["series"])), list(saved["troubles"]))
    except (KeyError, TypeError) as error:
        raise ValueError(f"it holds no results of bench/run ({error})") from error
