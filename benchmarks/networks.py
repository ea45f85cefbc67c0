"""One 29x88x88 clip through each network: lipwise's runtime against eager PyTorch, on all cores."""

import time
from functools import partial

import numpy as np
import reference
import torch
from harness import Row, in_turns

from lipwise.nets import Network
from lipwise.presets import PRESETS
from lipwise.runtime import Graph, threads_for
from lipwise.training.export import to_int8, to_onnx


def milliseconds(job):
    job()  # wakes its threads and fills the caches
    start = time.perf_counter()
    job()
    elapsed = time.perf_counter() - start
    time.sleep(0.05)  # lets its threads stop spinning before the next job's turn
    return elapsed * 1e3


def ours(graphs, threads, weight, crops):
    front, head = (Graph(graph, threads) for graph in graphs)
    return lambda: weight @ head(front(crops)[0])[0][0].mean(0)


@torch.inference_mode()
def measure(bench):
    crops = np.random.default_rng(0).integers(0, 255, (1, 29, 88, 88), np.uint8)
    for name, preset in PRESETS.items():
        network = Network(preset.architecture, 500).eval()
        eager = partial(network, torch.from_numpy(crops))
        if name in reference.NETWORKS:
            eager = partial(reference.NETWORKS[name]().eval(), reference.normalise(crops[0]))
        inputs = (crops, network.front(torch.from_numpy(crops)).numpy())
        exact = list(map(to_onnx, (network.front, network.head), inputs))
        small = [to_int8(graph, [sample]) for graph, sample in zip(exact, inputs, strict=True)]
        weight, threads = network.classifier.weight.detach().numpy(), threads_for(preset.macs)
        jobs = (eager, *(ours(graphs, threads, weight, crops) for graphs in (exact, small)))
        baseline, *times = in_turns([partial(milliseconds, job) for job in jobs], 15)
        for precision, taken in zip(("float32", "int8"), times, strict=True):
            ratio = f"{baseline / taken:.1f}x faster"
            yield Row(f"`{name}`, {precision}", f"{taken:.1f} ms", f"{baseline:.1f} ms", ratio)
