"""Warping and MFCCs against their peers, and matching against cropping; all on one thread."""

import time
from functools import partial

import audioflux
import librosa
import numpy as np
from dtaidistance import dtw_ndim
from harness import Row, in_turns
from roughen import sound_of
from threadpoolctl import threadpool_limits

from lipwise.face.mouth import MouthCutter
from lipwise.frames import Frames
from lipwise.kernels.dtw import Bank, Warping
from lipwise.kernels.recursion import sweep
from lipwise.media.video import pictures
from lipwise.recognizers.templates import Digest, Space, Templates, Tuning, averages
from lipwise.sound.analysis import Analysis
from lipwise.sound.extractor import Extractor
from lipwise.streams.senses import bundled_encoder


def timed(*jobs, rounds=15):
    def seconds(job):
        start = time.perf_counter()
        job()
        return time.perf_counter() - start

    for job in jobs:
        job()
    return in_turns([partial(seconds, job) for job in jobs], rounds)


def row(what, ours, theirs):
    return Row(
        what, f"{ours * 1e3:.3g} ms", f"{theirs * 1e3:.3g} ms", f"{theirs / ours:.1f}x faster"
    )


def warping(count, length):
    rng = np.random.default_rng(0)
    query, *templates = (
        rng.normal(size=(round(length * rng.uniform(0.8, 1.2)), 39)) for _ in range(count + 1)
    )
    bank, rule = Bank(templates, "squared"), Warping(slopes=(0.5, 1, 1), normalise=False)

    def ours():
        return np.sqrt(bank.distances(query, rule))

    def theirs():
        return [dtw_ndim.distance_fast(query, each, use_pruning=False) for each in templates]

    np.testing.assert_allclose(ours(), theirs(), rtol=1e-4)
    return row(f"DTW, {count:,} of {length:,} frames / dtaidistance", *timed(ours, theirs))


def cepstra(sound, what):
    scale, power = (
        audioflux.type.SpectralFilterBankScaleType.MEL,
        audioflux.type.SpectralDataType.POWER,
    )
    bands = audioflux.BFT(40, 9, 16_000, slide_length=160, scale_type=scale, data_type=power)
    cosines = audioflux.XXCC(40)
    sizes = {"n_mfcc": 13, "n_fft": 512, "win_length": 400, "hop_length": 160, "n_mels": 40}

    def by_audioflux():
        spectrum = bands.bft(sound, result_type=1)
        cosines.set_time_length(spectrum.shape[-1])
        return cosines.xxcc(spectrum, 13)

    ours, *theirs = timed(
        lambda: Extractor(Analysis()).whole([sound]),
        lambda: librosa.feature.mfcc(y=sound, sr=16_000, **sizes),
        by_audioflux,
        rounds=41,
    )
    for name, seconds in zip(("librosa", "audioflux"), theirs, strict=True):
        yield row(f"MFCC of {what} / {name}", ours, seconds)


def matching(clip, averaged):
    about, rng = bundled_encoder("lips", "text").about, np.random.default_rng(0)

    def frames():
        return rng.normal(size=(rng.integers(20, 31), about["width"])).astype(np.float32)

    takes = [[frames() for _ in range(5)] for _ in range(1000)]
    space = Space(takes[0], 1000)
    takes = [[space.example(take) for take in own] for own in takes]
    digest = Digest(1, 0.3, np.ones(5000), averages(takes))
    templates = Templates(
        list(map(str, range(1000))), takes, Tuning(**about["tuning"]), digest, averaged
    )
    query = Frames(frames()[:1].repeat(25, 0), np.ones(25, np.float32), 25, 0)

    def crop():
        cutter = MouthCutter()
        for tick, picture in pictures(clip):
            cutter.push(tick, picture)
        cutter.finish()

    ours, three_seconds = timed(lambda: templates.match(space.query(query)), crop)
    what = f"1,000 words x 5{', `--average`' * averaged} / cropping 1 s"
    return row(what, ours, three_seconds / 3)


def measure(bench):
    sweep.compiled()
    speech = np.concatenate(
        [sound_of(p) for p in sorted((bench.data / "librispeech" / "163").iterdir())[:12]]
    )
    with threadpool_limits(1):
        yield from (warping(*sizes) for sizes in ((1000, 60), (50, 60), (1, 2000)))
        yield from cepstra(speech[: 60 * 16_000], "60 s")
        yield from cepstra(speech[: 3 * 16_000], "3 s")
        yield from (matching(bench.clips[0], averaged) for averaged in (False, True))
