"""What the benchmarks of sentences share."""

import json
import wave

import numpy as np
from harness import LIPWISE, run
from roughen import sound_of

import lipwise
from lipwise.frames import SAMPLE_RATE
from lipwise.tables import write_table


def trained(bench, name, data, *options, minutes=10):
    """A model from an empty cache, and the seconds that it took. `work` keeps it for reuse."""
    out, log = bench.work / f"{name}.lipwise", bench.work / f"{name}.json"
    if not (out.exists() and log.exists()):
        rows = [{"path": str(r.path), "text": r.text, "speaker": r.speaker or ""} for r in data]
        write_table(listed := bench.work / f"{name}.csv", rows)
        command = ("train", listed, "--task", "sentences", "--out", out, "--minutes", minutes)
        log.write_text(json.dumps(run(*LIPWISE, *command, *options).seconds))
    return lipwise.load(out), json.loads(log.read_text())


def wer(evaluation):
    errors = evaluation.edits.wer
    return f"{errors.rate:.1%} of {errors.total} words ({100 * errors.low:.1f}-{errors.high:.1%})"


def as_wav(sources, path):
    """The recordings end to end; returns when each starts, and when the last ends."""
    sounds = list(map(sound_of, sources))
    path.parent.mkdir(exist_ok=True)
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, SAMPLE_RATE, 0, "NONE", ""))
        file.writeframes((np.concatenate(sounds).clip(-1, 1) * 32767).astype("<i2").tobytes())
    return np.cumsum([0, *map(len, sounds)]) / SAMPLE_RATE
