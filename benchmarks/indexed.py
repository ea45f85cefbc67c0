"""Indexed against exact search, on 100 hours made by perturbing the recordings that there are."""

import os
import shutil
import statistics
import time

import numpy as np
from harness import LIPWISE, Row, run
from roughen import elsewhere, sound_of

import lipwise
from lipwise.corpora import records
from lipwise.explore.index import Index
from lipwise.frames import SAMPLE_RATE
from lipwise.media.write import wav_bytes
from lipwise.tables import write_table

HOURS = int(os.environ.get("LIPWISE_BENCH_HOURS", 100))
_MINUTES = 5  # in each recording, whose clips all share one room, microphone and noise
_BATCH = 25  # hours of sound on the disk at a time
_HELD_OUT = 5  # one clip in so many gives queries, and is not in the archive
_QUERIES = 100
_MANIFESTS = ("librispeech/sentences", "arabic-commands/all", "an4/train", "digits/train")


def _clips(bench):
    """Those for the archive, and those for queries."""
    names = (*_MANIFESTS, "grid/sentences-train")
    found = records([bench.data / f"{name}.csv" for name in names])
    return [r for k, r in enumerate(found) if k % _HELD_OUT], found[::_HELD_OUT]


def build(bench):
    """The index is kept, and its sound is not."""
    folder, sound = bench.work / f"index-{HOURS}", bench.work / f"sound-{HOURS}"
    if (done := folder.with_suffix(".done")).exists():
        return folder
    clips = [sound_of(record.path) for record in _clips(bench)[0]]
    clips = [clip / (clip.std() + 1e-6) for clip in clips]
    noises = [sound_of(path) for path in sorted((bench.data / "noise").iterdir())]
    for hour in range(0, HOURS, _BATCH):
        sound.mkdir(exist_ok=True)
        for number in range(hour * 60 // _MINUTES, min(hour + _BATCH, HOURS) * 60 // _MINUTES):
            rng, length = np.random.default_rng(number), _MINUTES * 60 * SAMPLE_RATE
            drawn = [clips[k] for k in rng.permutation(len(clips))]
            enough = np.searchsorted(np.cumsum(list(map(len, drawn))), 1.2 * length) + 1
            heard = elsewhere(np.concatenate(drawn[:enough]), length, noises, rng)
            (sound / f"{number}.wav").write_bytes(wav_bytes(heard, SAMPLE_RATE))
        lipwise.index(sound, folder)
        shutil.rmtree(sound)
    done.touch()
    return folder


def queries(bench):
    """Half are LibriSpeech words of five or more letters, and half Arabic commands."""
    held, rng = _clips(bench)[1], np.random.default_rng(0)
    paths = {record.path for record in held}
    words = [r for r in records(bench.data / "librispeech" / "words.csv") if r.path in paths]
    words = [r for r in words if len(r.text) >= 5 and (r.speaker in ("163", "332")) == bench.tuning]
    arabic = [r for r in held if r.speaker and r.speaker.startswith("speaker")]
    arabic = [r for r in arabic if (r.speaker[-1] in "1234") == bench.tuning]
    return [
        each[k] for each in (words, arabic) for k in rng.permutation(len(each))[: _QUERIES // 2]
    ]


def kept(ours, exact):
    """The share of the exact hits that are found with the very same times and score."""
    return len(set(ours) & set(exact)) / len(exact)


def measure(bench):
    folder, asked = build(bench), queries(bench)
    index, times, hits = Index(folder), ([], []), ([], [])
    for number, query in enumerate(asked):
        for exact in (False, True):
            start = time.perf_counter()
            found = lipwise.search(query, index, exact=exact)
            times[exact].append(time.perf_counter() - start)
            hits[exact].extend((number, hit) for hit in found.hits)
    ours, exact = map(statistics.mean, times)
    what = f"{index.archive.seconds / 3600:.0f} hours"
    cells = f"{ours * 1e3:.0f} ms", f"{exact * 1e3:.0f} ms", f"{exact / ours:.1f}x faster"
    yield Row(f"{what}, one query of an open index / exact", *cells)
    yield Row(f"{what}, the exact top ten that are kept", f"{kept(*hits):.1%}")

    manifest = bench.work / "queries.csv"
    write_table(manifest, [{"path": r.path, "start": r.start, "end": r.end} for r in asked])
    command = (*LIPWISE, "search", manifest, folder, "--json")
    ours, exact = run(*command), run(*command, "--exact")
    cells = f"{ours.seconds:.1f} s", f"{exact.seconds:.1f} s"
    what += f", `lipwise search` of {len(asked)} queries"
    yield Row(f"{what} / `--exact`", *cells, f"{exact.seconds / ours.seconds:.1f}x faster")
    yield Row(f"{what}, top ten kept", f"{kept(ours.out.splitlines(), exact.out.splitlines()):.1%}")
    yield Row(f"{what}, peak memory", f"{ours.megabytes:.0f} MB", f"{exact.megabytes:.0f} MB")
