"""Spotting a word in an hour of speech, beside the same network in eager PyTorch."""

import sys
from pathlib import Path

import numpy as np
from harness import LIPWISE, Row, in_turns, run

import lipwise
from lipwise.corpora import Record, records
from lipwise.jobs.exploring.passages import passages
from lipwise.presets.keywords import NETWORKS
from lipwise.streams.lips import LipOptions

_BATCHES = (1, 4, 16, 64)  # PyTorch gets its best


def eager(model, values, batch):
    """The same windows through the same layers. Random weights take the same time."""
    import torch

    from lipwise.nets.keywords import Hearing, SpeechNetwork

    about, rate = model.description, model.reader.features.rate
    network = SpeechNetwork(NETWORKS[about["arch"]], values.shape[1], torch.zeros(1), rate).eval()
    length = int(about["window"] * rate) // network.stride * network.stride
    windows = torch.from_numpy(values).unfold(0, length, length - int(rate)).transpose(1, 2)

    @torch.inference_mode()
    def job():
        for some in windows.split(batch):
            states = Hearing(network)(some)[1]
            network.words(states.transpose(1, 2)[:, :, None]).logsumexp(3)

    return job


def frames(model, path):
    (passage,) = passages([Record(path)], model.reader.features, LipOptions())
    return passage


def measure(bench):
    import torch
    from keywords import digits
    from spoken import as_wav
    from sweeps import timed
    from threadpoolctl import threadpool_limits

    folder, default, _ = digits(bench)
    sentences = [record.path for record in records(bench.data / "librispeech" / "sentences.csv")]
    starts = as_wav(sentences, hour := bench.work / "hour.wav")
    as_wav(sentences[: np.searchsorted(starts, 3600)], hour)
    few, models = records(folder / "train.csv")[:300], [lipwise.load(default)]
    for arch in ("cnn", "psc"):
        out = bench.work / f"{arch}.lipwise"
        models.append(lipwise.train(few, out, task="keywords", oracle=True, arch=arch, epochs=4))
    torch.set_num_threads(1)
    for model in models:
        passage = frames(model, hour)
        jobs = [lambda m=model, p=passage: m.reader.hear(p, [0])]
        jobs += [eager(model, passage.values, batch) for batch in _BATCHES]
        with threadpool_limits(1):
            ours, *theirs = in_turns(list(map(timed, jobs)), 3)
        about = f"`{model.description['arch']}` in {model.description['precision']}"
        yield Row(
            f"An hour through {about}, one thread",
            f"{ours:.2f} s",
            f"{min(theirs):.2f} s",
            f"{min(theirs) / ours:.1f}x",
        )
    commands = (
        (*LIPWISE, "spot", "seven", hour, "--model", default),
        (sys.executable, __file__, default, hour),
    )
    ours, theirs = in_turns([lambda c=c: run(*c).seconds for c in commands], 3)
    yield Row(
        "The whole `spot` command; both decode and make the features in the same way",
        *(f"{ours:.1f} s", f"{theirs:.1f} s", f"{theirs / ours:.1f}x"),
    )


if __name__ == "__main__":
    loaded = lipwise.load(sys.argv[1])
    eager(loaded, frames(loaded, Path(sys.argv[2])).values, 16)()
