"""The networks for the voice, trained on the spoken digits."""

import time

from harness import Row

import lipwise

RUNS = {"waveform-mstcn recipe=lean rate=0.003 batch=16 babble=none": 6, "lean": None}


def measure(bench):
    digits = bench.data / "digits"
    for arch, epochs in RUNS.items():
        start = time.perf_counter()
        out = bench.work / f"digits-{arch.split()[0]}.lipwise"
        model = lipwise.train(digits / "train.csv", out, arch=arch, epochs=epochs)
        about, seconds = model.description, time.perf_counter() - start
        cell = f"validation {about['validation']['accuracy'][about['precision']]:.1%}"
        if not bench.tuning:
            right = model.evaluate(digits / "test.csv", closed=True).accuracy
            cell = f"{right.share:.1%} of {right.total} ({right.low:.1%}-{right.high:.1%})"
        yield Row(f"`{arch}`", f"{cell}, {about['precision']}, {seconds:.0f} s")
