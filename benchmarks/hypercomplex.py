"""ResNet-18 + DC-TCN with hypercomplex layers (n = 16) against the dense one: file and speed."""

import time
from dataclasses import replace

import numpy as np
import torch
from harness import Row
from probes import random_inputs

import lipwise
from lipwise import modelfile
from lipwise.nets import Network
from lipwise.presets import design
from lipwise.recognizers.words import Manner
from lipwise.training import packaging
from lipwise.training.timing import medians, runtime_jobs

NAMES = ("resnet18-dctcn-ph16", "resnet18-dctcn")


def row(what, pair, unit):
    small, dense = pair
    return Row(what, f"{small:.3g} {unit}", f"{dense:.3g} {unit}", f"{small / dense:.3f}x")


@torch.no_grad()
def measure(bench):
    jobs, sizes, loads, path = {}, {}, {}, bench.work / "sized.lipwise"
    for name in NAMES:
        network = Network(design(name).architecture, 500).eval()
        inputs = random_inputs(network.spec, 1, 29)
        jobs |= {(name, k): job for k, job in runtime_jobs(network, inputs).items()}
        manner = Manner(False, False, 40, 10, 0.1)
        about = packaging.describe(network, name, list(map(str, range(500))), manner)
        content = packaging.package(network, about, np.ones((500, 2)), None, [])
        forms = packaging.exported(network, packaging.samples_of(network, inputs), int8=True)
        for precision, graphs in forms.items():
            for kind, weights in (("", content.weights), (", `--strip`", {})):
                modelfile.save(replace(content, graphs=graphs, weights=weights), path)
                sizes.setdefault(f"File, {precision}{kind}", []).append(path.stat().st_size / 1e6)
            start = time.perf_counter()
            lipwise.load(path)
            loads.setdefault(f"Loading, {precision}", []).append(time.perf_counter() - start)
    yield from (row(what, pair, "MB") for what, pair in sizes.items())
    yield from (row(what, pair, "s") for what, pair in loads.items())
    times = medians(jobs, 31)
    for precision in forms:
        yield row(f"One clip, {precision}", [times[name, precision] for name in NAMES], "ms")
