"""Whole `teach` and `read` processes from an empty cache, against only decoding their input."""

import sys
import wave

import numpy as np
from draws import grouped
from harness import LIPWISE, Row, run
from reading import DECODE, compare
from roughen import sound_of

from lipwise.corpora import records

DECODE_SOUND = """
import sys, av
for path in sys.argv[1:]:
    with av.open(path) as container:
        for frame in container.decode(audio=0):
            frame.to_ndarray()
"""


def manifest(found, path):
    path.write_text("path,text\n" + "".join(f"{r.path},{r.text}\n" for r in found), "utf-8")
    return path


def recording(found, minutes, path):
    """The clips over and over, half a second apart."""
    gap = np.random.default_rng(0).normal(0, 1e-4, 8000)
    once = np.concatenate([part for record in found for part in (sound_of(record.path), gap)])
    with wave.open(str(path), "wb") as file:
        file.setparams((1, 2, 16_000, 0, "NONE", ""))
        pcm = (once.clip(-1, 1) * 32767).astype("<i2")
        file.writeframes(np.resize(pcm, minutes * 60 * 16_000).tobytes())
    return path


def measure(bench):
    python, lips, voice = (sys.executable, "-c"), *(bench.work / f"{n}.lipwise" for n in "lv")
    videos = records(bench.data / "grid" / "sentences-val.csv")
    everyone = records(bench.data / "arabic-commands" / "all.csv")
    sounds = next(iter(grouped(everyone, lambda record: record.speaker).values()))
    for what, found, model, decode in (
        (f"`teach`, {len(videos)} videos", videos, lips, DECODE),
        (f"`teach`, {len(sounds[::2])} sound clips", sounds[::2], voice, DECODE_SOUND),
    ):
        teach = (*LIPWISE, "teach", manifest(found, model.with_suffix(".csv")), "--out", model)
        yield compare(f"{what} / decoding", teach, (*python, decode, *(r.path for r in found)), 3)

    clips = bench.clips
    read = (*LIPWISE, "read", "--model")
    yield compare(
        "`read`, 100 videos / decoding", (*read, lips, *clips), (*python, DECODE, *clips), 3
    )
    imports = (*python, "import numpy, av, onnxruntime")
    yield compare("`read`, one video / importing", (*read, lips, clips[0]), imports, 9)
    yield compare("`read`, one sound clip / importing", (*read, voice, sounds[1].path), imports, 9)

    long, short = (
        run(*read, voice, recording(sounds[1::2], minutes, bench.work / "long.wav"))
        for minutes in (30, 3)
    )
    yield Row(
        "`read`, 30 minutes of words / 3 minutes",
        *(f"{each.seconds:.1f} s, {each.megabytes:.0f} MB" for each in (long, short)),
        f"{long.seconds / short.seconds:.1f}x, {long.megabytes / short.megabytes:.2f}x",
    )
