"""Taught words and speakers by voice: spoken digits, and Arabic, which no encoder has heard."""

from dataclasses import replace
from functools import cache

import numpy as np
from draws import Trial, by_default, closed, draw, grouped, mean, plain
from harness import Row

from lipwise.corpora import records
from lipwise.media.audio import sample_rate, samples
from lipwise.sound.analysis import Analysis
from lipwise.sound.extractor import Extractor

DRAWS = 6


@cache
def mfcc(record):
    """Cepstra and their deltas, from the first to the last frame within 25 dB of the peak."""
    rate = min(sample_rate(record.path), 16_000)
    analysis = Analysis(bands=23, energy=True, deltas=1)
    frames = Extractor(analysis, rate).whole(samples(record.path, rate))
    first, last = np.flatnonzero(frames[:, 0] > frames[:, 0].max() - 25 / 4.343)[[0, -1]]
    return frames[first : last + 1, 1:] * np.repeat([1, 2], [12, 13])


def by_speaker(found):
    return grouped(found, lambda record: record.speaker)


def situations(bench):
    """Each row's name, and what makes the trials of one draw."""
    train = records(bench.data / "digits" / "train.csv")
    tests = records(bench.data / "digits" / "test.csv")
    arabic = list(by_speaker(records(bench.data / "arabic-commands" / "all.csv")).values())
    arabic = arabic[:4] if bench.tuning else arabic[4:]
    if bench.tuning:
        tests, train = train[::9], [record for index, record in enumerate(train) if index % 9]
    pools, said = by_speaker(train), by_speaker(tests)

    def same(count, **options):
        return lambda rng: [draw(pools[s], count, rng, tests=said[s], **options) for s in pools]

    def others(rng):
        own = {s: draw(pool, 5, rng).examples for s, pool in pools.items()}
        return [Trial([e for o in own if o != s for e in own[o]], said[s], {}) for s in pools]

    def speakers(rng):
        def named(found):
            words = grouped(found, lambda record: record.text).values()
            return [[replace(record, text=record.speaker) for record in word] for word in words]

        pairs = zip(named(train), named(tests), strict=True)
        return [draw(pool, 1, rng, tests=own, label="speaker") for pool, own in pairs]

    def commands(count, half=False):
        return lambda rng: [draw(pool, count, rng, half=half) for pool in arabic]

    return {
        "Digits, same speaker, 1 example": same(1),
        "Digits, same speaker, 5 examples": same(5),
        "The same, `--average`": same(5, average=True),
        "Digits, 5 examples from each of five other speakers": others,
        "Arabic, 40 words, same speaker, 1 example": commands(1),
        "Speaker identity, 1 example of the digit": speakers,
    }, {
        "Arabic, half taught with 3 examples": commands(3, half=True),
        "Arabic, half taught with 1 example": commands(1, half=True),
        "Digits, half taught with 3 examples": same(3, half=True),
    }


def measure(bench):
    known, half_known = situations(bench)
    for what, make in known.items():
        drawn = [make(np.random.default_rng(seed)) for seed in range(DRAWS)]
        right, expected = zip(*map(closed, drawn), strict=True)
        baseline = mean([plain(trials, mfcc, "euclidean") for trials in drawn])
        yield Row(what, f"{mean(right)}; expected {np.mean(expected):.0%}", f"MFCC {baseline}")
    for what, make in half_known.items():
        shares = (by_default(make(np.random.default_rng(seed))) for seed in range(DRAWS))
        yield Row(f"{what}: right / unknown", " / ".join(map(mean, zip(*shares, strict=True))))
