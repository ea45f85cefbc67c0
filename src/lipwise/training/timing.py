"""How long one clip takes through a design, with random weights: in lipwise, and in PyTorch."""

import statistics
import time
from collections.abc import Callable, Mapping

import numpy as np
import torch

from lipwise.frames import CLIP
from lipwise.nets import Network
from lipwise.nets.network import blank_inputs
from lipwise.nets.sizes import Size, size_of
from lipwise.presets import Architecture
from lipwise.runtime import Graph, threads_for
from lipwise.training.packaging import exported, samples_of
from lipwise.training.team import Team

Job = Callable[[], object]

CLASSES = 500

_ROUNDS = 7
_SETTLING = 0.03  # seconds in which one job's threads stop spinning before the next job's turn


@torch.no_grad()
def timed(spec: Architecture) -> tuple[Size, dict[str, float]]:
    """Milliseconds in float32, in int8, in eager PyTorch and, if there is one, on the GPU."""
    torch.manual_seed(0)
    network = Network(spec, CLASSES).eval()
    inputs = {name: each.random_(255) for name, each in blank_inputs(spec, CLIP).items()}
    inputs["boundary"] = torch.ones(1, CLIP)
    size = size_of(network)
    times = medians(runtime_jobs(network, inputs) | {"eager": lambda: network(inputs)})
    if (device := Team().device).type != "cpu":
        network.to(device)
        there = {name: each.to(device) for name, each in inputs.items()}
        times |= medians({"gpu": lambda: network(there).cpu()})
    return size, times


def runtime_jobs(network: Network, inputs: Mapping[str, torch.Tensor]) -> dict[str, Job]:
    """For each precision, what takes the clip through the exported network."""
    samples, threads = samples_of(network, inputs), threads_for(size_of(network).macs)
    weight = network.classifier.weight.detach().numpy()
    boundary = [inputs["boundary"][:, :, None].numpy()] * network.spec.boundary

    def job_for(graphs: Mapping[str, bytes]) -> Job:
        fronts = {name: Graph(graph, threads) for name, graph in graphs.items()}
        head = fronts.pop("head")

        def job() -> object:
            parts = [front(samples[name][0])[0] for name, front in fronts.items()]
            return np.vecdot(weight, head(np.concatenate([*parts, *boundary], 2))[0][0].mean(0))

        return job

    return {name: job_for(each) for name, each in exported(network, samples, int8=True).items()}


def medians(jobs: Mapping[str, Job], rounds: int = _ROUNDS) -> dict[str, float]:
    """In milliseconds. The jobs take turns, so that drift hits all alike."""
    times: dict[str, list[float]] = {name: [] for name in jobs}
    for _ in range(rounds):
        for name, job in jobs.items():
            job()  # wakes its threads and fills the caches
            start = time.perf_counter()
            job()
            times[name].append(1e3 * (time.perf_counter() - start))
            time.sleep(_SETTLING)
    return {name: statistics.median(each) for name, each in times.items()}
