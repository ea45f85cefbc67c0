"""One 29x88x88 clip: lipwise's runtime against the published networks in eager PyTorch."""

import reference
import torch
from harness import Row
from probes import random_inputs

from lipwise.nets import Network
from lipwise.presets import design
from lipwise.training.timing import medians, runtime_jobs

FINAL, USUAL = "mobilenetv4-star-eca", "resnet18-dctcn"


@torch.inference_mode()
def measure(bench):
    jobs = {}
    for name in (FINAL, USUAL):
        spec, plain = design(name).architecture, reference.NETWORKS[name]().eval()
        inputs = random_inputs(spec, 1, 29)
        clip = reference.normalise(inputs["lips"][0].numpy())
        jobs[name, "eager"] = lambda plain=plain, clip=clip: plain(clip)
        jobs |= {(name, k): job for k, job in runtime_jobs(Network(spec, 500), inputs).items()}
    times = medians(jobs, 31)
    for name, baseline in ((FINAL, FINAL), (USUAL, USUAL), (FINAL, USUAL)):
        for precision in ("int8", "float32"):
            ours, theirs = times[name, precision], times[baseline, "eager"]
            what = f"`{name}`, {precision} / `{baseline}`"
            yield Row(what, f"{ours:.1f} ms", f"{theirs:.1f} ms", f"{theirs / ours:.1f}x faster")
