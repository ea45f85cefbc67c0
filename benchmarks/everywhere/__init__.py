"""Every feature through the command line, the library and the page, on small and large inputs."""

import json
import re
import shutil
import sys
import tempfile
import time
from contextlib import contextmanager
from pathlib import Path

from harness import LIPWISE, PEER, Row, Run, in_turns, run
from peers import PEERS
from serving import Server

from everywhere.inputs import Inputs
from everywhere.jobs import JOBS

_ROUNDS = 3  # of each small job, and odd so that the median is one run; the others run once


def measure(bench):
    inputs = Inputs(bench)
    for job in (job for job in JOBS if re.search(bench.only, job.what)):
        with tempfile.TemporaryDirectory(dir=bench.work) as scratch:
            yield from _Timing(job, inputs, Path(scratch)).rows()
    if re.search(bench.only, "`serve`"):
        yield _serving()


class _Timing:
    def __init__(self, job, inputs, scratch):
        self.job, self.inputs, self.scratch = job, inputs, scratch
        self.make = getattr(inputs, job.data) if job.data else lambda size: None

    def rows(self):
        job = self.job
        small, usual, large = job.sizes or (None,) * 3
        sizes = [small, large] if job.sizes else [None]
        if job.first:
            self.command(usual)  # so that later runs find its kernels compiled
        pairs = [in_turns([lambda: self.command(small), lambda: self.baseline(small)], _ROUNDS)]
        ordinary = self.command(usual) if usual != small else pairs[0][0]
        pairs += [(self.command(large), self.baseline(large))] if job.sizes else []
        calls, requests = self.library(sizes), self.page(sizes)
        for k, (size, (ours, theirs)) in enumerate(zip(sizes, pairs, strict=True)):
            growth = f"; {ours.seconds / ordinary.seconds:.1f}x a tenth's time" if k else ""
            yield Row(
                self.title(size),
                _cell(ours) + growth,
                f"{PEERS[job.baseline.split()[0]].title}: {_cell(theirs)}",
                _ratio(ours, theirs),
                _cell(calls[k]) if calls else "",
                _cell(requests[k]) if requests else "",
            )
        if job.first:
            new = {name: self.folder() for name in ("NUMBA_CACHE_DIR", "MPLCONFIGDIR")}
            first = self.command(usual, **new)
            cells = _cell(first), f"later runs: {_cell(ordinary)}", _ratio(first, ordinary)
            yield Row(f"{self.title(usual)}, first run", *cells)

    def title(self, size):
        unit = size and (self.make.unit if size != 1 else self.make.unit.removesuffix("s"))
        return f"{self.job.what}, {size:,} {unit}" if size else self.job.what

    def folder(self):
        return tempfile.mkdtemp(dir=self.scratch)

    def filled(self, template, size, quoted=str):
        own = {
            "data": lambda: self.make(size),
            "out": self.folder,
            "copy": lambda: shutil.copy(self.make(size), self.folder()),
        }

        def value(match):
            return quoted(
                str(own[match[1]]() if match[1] in own else getattr(self.inputs, match[1]))
            )

        return re.sub(r"\{(\w+)\}", value, template)

    def command(self, size, **environment):
        words = (self.filled(word, size) for word in self.job.command.split())
        return run(*LIPWISE, *words, **environment)

    def baseline(self, size):
        return run(*PEER, *(self.filled(word, size) for word in self.job.baseline.split()))

    def library(self, sizes):
        if not self.job.library:
            return []
        calls = [self.filled(self.job.library, size, repr) for size in (sizes[0], *sizes)]
        lines = run(sys.executable, "-P", Path(__file__).with_name("calls.py"), *calls).out
        return [Run(*json.loads(line)) for line in lines.splitlines()]

    def page(self, sizes):
        if not self.job.page:
            return []
        timed = []
        with _server() as server:
            for size in (sizes[0], *sizes):
                requests = self.job.page(server, self.inputs, self.make(size))
                shutil.rmtree(server.log.parent / "lipwise" / "signals", ignore_errors=True)
                start = time.perf_counter()
                requests()
                timed.append(Run(time.perf_counter() - start, _peak(server)))
        return timed[1:]


@contextmanager
def _server():
    with tempfile.TemporaryDirectory() as home, Server(Path(home), XDG_CACHE_HOME=home) as server:
        yield server


def _serving():
    def started():
        start = time.perf_counter()
        with _server() as server:
            server.http.get(server.url).raise_for_status()
            return Run(time.perf_counter() - start, _peak(server))

    imports = (*PEER, "libraries", "numpy", "av", "onnxruntime", "fastapi", "uvicorn")
    ours, theirs = in_turns([started, lambda: run(*imports)], _ROUNDS)
    baseline = f"{PEERS['libraries'].title}: {_cell(theirs)}"
    return Row("`serve`, until the page is sent", _cell(ours), baseline, _ratio(ours, theirs))


def _peak(server):
    status = Path(f"/proc/{server.process.pid}/status").read_text()
    return int(re.search(r"VmHWM:\s*(\d+)", status)[1]) * 1024 / 1e6


def _cell(timed):
    seconds = timed.seconds
    taken = f"{seconds * 1e3:.0f} ms" if seconds < 0.1 else f"{seconds:.{1 + (seconds < 10)}f} s"
    return f"{taken}, {timed.megabytes:.0f} MB"


def _ratio(ours, theirs):
    ratio = ours.seconds / theirs.seconds
    return f"{ratio:.1f}x as long" if ratio >= 0.95 else f"{1 / ratio:.1f}x faster"
