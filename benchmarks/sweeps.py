"""The speed of discovery: a sweep beside the bare product, and growth with the data."""

import time
from itertools import islice

import numpy as np
from harness import LIPWISE, Row, in_turns, run
from roughen import elsewhere, sound_of
from threadpoolctl import threadpool_limits

from lipwise.corpora import records
from lipwise.explore.discovery import Plan
from lipwise.explore.gibbs import Prior, SegmentalMixture
from lipwise.explore.kmeans import SegmentalKMeans
from lipwise.explore.lattice import Lattice
from lipwise.explore.speech import Speech
from lipwise.frames import SAMPLE_RATE
from lipwise.jobs.exploring.discover import listen
from lipwise.media.write import wav_bytes
from lipwise.results import ignore
from lipwise.streams.features import Features
from lipwise.streams.lips import LipOptions

_MINUTES = 15


def timed(work):
    def job():
        start = time.perf_counter()
        work()
        return time.perf_counter() - start

    return job


def _sweeps(sentences):
    heard, _ = listen(sentences[::5], Features.named(None, "voice"), LipOptions(), ignore)
    speech = Speech.of(heard)
    lattice, rng = Lattice.of(speech), np.random.default_rng(0)
    size = lattice.vectors.shape[1] - 1
    candidates = lattice.vectors[:, :-1].copy()
    # The default, and the published fifth of the syllables.
    for count in (Plan().clusters_for(speech, lattice), int(lattice.likeliest().sum()) // 5):
        means = candidates[:count].T.copy()
        product = np.empty((len(candidates), count), np.float32)
        models = {
            "ES-KMeans": SegmentalKMeans(lattice, count, rng),
            "Gibbs": SegmentalMixture(lattice, count, rng, Prior(0.2 / size)),
            "bigram Gibbs": SegmentalMixture(lattice, count, rng, Prior(0.2 / size), True),
        }
        jobs = [lambda m=means, p=product: np.matmul(candidates, m, out=p)]
        with threadpool_limits(1):
            bare, *ours = in_turns(list(map(timed, jobs + [m.sweep for m in models.values()])), 7)
        for name, seconds in zip(models, ours, strict=True):
            yield Row(
                f"One {name} sweep of {speech.seconds / 60:.0f} minutes of speech; the product of "
                f"{len(candidates):,} candidates and {count} means",
                f"{seconds * 1000:.0f} ms",
                f"{bare * 1000:.0f} ms",
                f"{seconds / bare:.1f}x",
            )


def _growth(bench, sentences):
    sound = np.concatenate([sound_of(record.path) for record in sentences])
    noises = [sound_of(path) for path in sorted((bench.data / "noise").iterdir())]
    rng, length, files = np.random.default_rng(0), _MINUTES * 20 * SAMPLE_RATE, []
    for number in range(30):
        heard = elsewhere(np.roll(sound, -number * length)[: 2 * length], length, noises, rng)
        files.append(bench.work / f"speech-{number}.wav")
        files[-1].write_bytes(wav_bytes(heard, SAMPLE_RATE))
    for name, options in (("300 clusters", ("--clusters", 300)), ("the defaults", ())):
        command = (*LIPWISE, "discover", "--out", bench.work / "discovered", *options)
        _, small, large = (run(*command, *islice(files, count)) for count in (1, 3, 30))
        yield Row(
            f"`discover` with {name}, on {10 * _MINUTES} minutes and on {_MINUTES}",
            *(f"{each.seconds:.1f} s, {each.megabytes:.0f} MB" for each in (large, small)),
            f"{large.seconds / small.seconds:.1f}x, {large.megabytes / small.megabytes:.1f}x",
        )


def measure(bench):
    sentences = records(bench.data / "librispeech" / "sentences.csv")
    yield from _sweeps(sentences)
    yield from _growth(bench, sentences)
