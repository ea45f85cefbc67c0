"""`lipwise read` against the usual pipeline: MediaPipe on every frame, then ResNet + DC-TCN."""

import sys
import tempfile
from pathlib import Path

from harness import LIPWISE, Row, run

NETWORK = """
import pathlib, sys, numpy, torch
sys.path.insert(0, sys.argv[1])
import reference
network = reference.resnet18_dctcn().eval()
with torch.inference_mode():
    for path in pathlib.Path(sys.argv[2]).iterdir():
        print(network(reference.normalise(numpy.load(path))).argmax().item())
"""


def measure(bench):
    what, here = "100 H.264 clips / the usual pipeline", Path(__file__).parent
    if not bench.mediapipe:
        yield Row(what, "not run: needs --mediapipe")
        return
    read = (*LIPWISE, "read", "--model", bench.model, *bench.clips)
    before = run(*read).seconds
    with tempfile.TemporaryDirectory() as crops:
        faces = run(bench.mediapipe, here / "usual_crops.py", crops, *bench.clips).seconds
        network = run(sys.executable, "-c", NETWORK, here, crops).seconds
    ours = (before + run(*read).seconds) / 2
    baseline = f"{faces:.0f} s + {network:.0f} s"
    yield Row(what, f"{ours:.2f} s", baseline, f"{(faces + network) / ours:.1f}x faster")
