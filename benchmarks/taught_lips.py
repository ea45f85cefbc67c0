"""Taught words by lips, for each GRID speaker but s1, with an encoder that never saw them."""

import subprocess
import sys
from functools import cache, partial
from pathlib import Path

import numpy as np
from draws import by_default, closed, draw, grouped, mean, moved, plain
from harness import Row
from roughen import in_babble, sound_of, webcam

from lipwise.corpora import records
from lipwise.media.write import write_video
from lipwise.sound.spectrum import cosine_basis
from lipwise.streams.lips import LipOptions

DRAWS = 10
WORDS = {"zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"}
WORDS |= {"again", "now", "please", "soon"}
FOLDS = (("s4",), ("s2", "s30"), ("s5", "s26"))  # the bundled encoder never saw s3 and s32


def encoders(bench, speaker):
    """Trains the fold's encoder if need be, which takes about ten minutes."""
    for fold in FOLDS:
        if speaker in fold:
            folder = bench.work / "-".join(("without", *fold))
            if not (path := folder / "lips-encoder.lipwise").exists():
                command = ["recipes", bench.data, "--only", "lips", "--out", folder, "--without"]
                subprocess.run(
                    [sys.executable, "-m", *command, *fold],
                    check=True,
                    cwd=Path(__file__).parents[1],
                )
            return [path]
    return []


def crops_of(path, cropped=False):
    signal = LipOptions(cropped=cropped).signal(path)
    return signal.read(0, len(signal))[0]


@cache
def dct(record, static, cropped):
    """The 8x8 lowest cosine terms of each standardised mouth, times `static`, and their slope."""
    mouths = crops_of(record.path, cropped)[:, 24:80, 16:80].astype(np.float32)
    mouths = (mouths - mouths.mean((1, 2), keepdims=True)) / (mouths.std((1, 2), keepdims=True) + 1)
    terms = (cosine_basis(56, 8).T @ mouths @ cosine_basis(64, 8)).reshape(len(mouths), -1)
    frames = np.hstack([static * (terms - terms.mean(0)), 6 * np.gradient(terms, axis=0)])
    return frames[round(record.start * 25) : round(record.end * 25)]


def best_dct(drawn, cropped=False):
    """Whichever weight of the static terms does best on these very trials."""
    tried = (partial(dct, static=static, cropped=cropped) for static in (0, 0.5, 1))
    return "DCT " + mean(
        max(([plain(t, frames, "cosine") for t in drawn] for frames in tried), key=sum)
    )


def copies(bench, name, suffix, make):
    """A function from a clip to its changed copy, which `make` writes when it is first wanted."""

    def copy(path):
        out = bench.work / name / f"{path.parent.name}-{path.stem}{suffix}"
        if not out.exists():
            out.parent.mkdir(exist_ok=True)
            make(path, np.random.default_rng(list(f"{name}{out.name}".encode())), out)
        return out

    return copy


def measure(bench):
    names = ["train"] if bench.tuning else ["train", "test"]
    found = records([bench.data / "grid" / f"words-others-{name}.csv" for name in names])
    people = grouped([r for r in found if r.text in WORDS], lambda record: record.speaker)

    def trials(count, **options):
        rngs = map(np.random.default_rng, range(DRAWS))
        return [
            [
                draw(pool, count, rng, encoders=encoders(bench, s), **options)
                for s, pool in people.items()
            ]
            for rng in rngs
        ]

    def changed(for_examples, for_tests, **options):
        return [[moved(t, for_examples, for_tests, **options) for t in each] for each in drawn]

    def accuracy(all_trials):
        return mean([closed(each)[0] for each in all_trials])

    drawn = trials(1)
    right, expected = zip(*map(closed, drawn), strict=True)
    what = "Lips, 14 words, 1 example"
    yield Row(what, f"{mean(right)}; expected {np.mean(expected):.0%}", best_dct(drawn))
    each = (f"{s} {closed([d[k] for d in drawn])[0]:.0%}" for k, s in enumerate(people))
    yield Row("The same, by speaker", ", ".join(each))

    def shaken(path, rng, out):
        write_video(out, webcam(crops_of(path), rng), quality=12)

    rough = changed(*(copies(bench, f"webcam-{k}", ".mp4", shaken) for k in "ab"), cropped=True)
    yield Row("The same, shaken, blurred and side-lit", accuracy(rough), best_dct(rough, True))

    for count in (3, 1):
        shares = zip(*map(by_default, trials(count, half=True)), strict=True)
        yield Row(
            f"Lips, half taught with up to {count}: right / unknown", " / ".join(map(mean, shares))
        )

    talkers = [
        sound_of(r.path) for r in records(bench.data / "librispeech" / "sentences.csv")[::70]
    ]
    noisy = copies(
        bench, "babble", ".mkv", lambda path, rng, out: in_babble(path, talkers, rng, out)
    )
    for what, for_examples in (("in quiet", Path), ("in it too", noisy)):
        lips, both = (accuracy(changed(for_examples, noisy, use=use)) for use in ("lips", "both"))
        voice = accuracy(changed(for_examples, noisy, use="voice", encoders=[]))
        yield Row(f"`both` in babble at 0 dB, taught {what}", both, f"lips {lips}; voice {voice}")
    both, voice = changed(Path, Path, use="both"), changed(Path, Path, use="voice", encoders=[])
    yield Row("`both` in quiet", accuracy(both), f"voice {accuracy(voice)}")
