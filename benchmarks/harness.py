"""What the benchmarks share: the data, timed processes, and the rows of the table."""

import csv
import os
import statistics
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

ROOT = Path(__file__).resolve().parents[1]
LIPWISE = (sys.executable, "-m", "lipwise")
PEER = (sys.executable, Path(__file__).with_name("peers.py"))

# On Linux a child's peak memory starts from its parent's, so a small process stands between.
_MEASURE = """
import resource, subprocess, sys, time
start = time.perf_counter()
subprocess.run(sys.argv[1:], check=True)
seconds = time.perf_counter() - start
print(chr(0), seconds, resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e6)
"""


class Row(NamedTuple):
    what: str
    ours: str  # a time is the command line's, unless `what` says otherwise
    baseline: str = ""
    ratio: str = ""
    library: str = ""
    page: str = ""


class Run(NamedTuple):
    seconds: float
    megabytes: float  # peak resident memory
    out: str = ""


@dataclass(frozen=True)
class Bench:
    data: Path
    work: Path  # keeps the model and the videos made for the benchmarks between runs
    mediapipe: Path | None  # the Python of an environment that has MediaPipe
    tuning: bool = False  # measure on the data that settings may be tuned on, not the test data
    only: str = ""  # a pattern for the jobs of `everywhere`

    @property
    def model(self):
        path = self.work / "grid.lipwise"
        if not path.exists():
            sys.exit("run the accuracy benchmark first: it trains the model that the others use")
        return path

    def rows(self, name):
        with (self.data / "grid" / f"{name}.csv").open(encoding="utf-8") as file:
            return list(csv.DictReader(file))

    @property
    def clips(self):
        """The 100 GRID test clips."""
        return [self.data / "grid" / row["path"] for row in self.rows("sentences-test")]


def run(*command, **environment):
    """Time a whole process, which starts with an empty cache. Matplotlib's fonts stay listed."""
    fonts = {"MPLCONFIGDIR": str(Path(tempfile.gettempdir()) / "matplotlib-benchmarks")}
    with tempfile.TemporaryDirectory() as cache:
        done = subprocess.run(
            [sys.executable, "-c", _MEASURE, *map(str, command)],
            env={**os.environ, "XDG_CACHE_HOME": cache, **fonts, **environment},
            stdout=subprocess.PIPE,
            text=True,
            check=True,
        )
    out, _, figures = done.stdout.rpartition("\0")
    return Run(*map(float, figures.split()), out)


def in_turns(jobs, rounds):
    """The median of each job's result, with the jobs interleaved so that drift hits all alike."""
    results = [[job() for job in jobs] for _ in range(rounds)]
    return [statistics.median(column) for column in zip(*results, strict=True)]
