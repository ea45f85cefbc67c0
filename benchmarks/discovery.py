"""How well words are discovered with no labels, at the default settings unless a row says not."""

import statistics
from collections import defaultdict

import numpy as np
import voices
from harness import Row
from roughen import sound_of
from spoken import as_wav

import lipwise
from lipwise.corpora import Record, records
from lipwise.frames import SAMPLE_RATE
from lipwise.jobs.exploring.truth import score_tokens, true_words
from lipwise.results import Token

_SEEDS = 3
_WER, _TOKENS = "WER (one-to-one)", "token F (40 ms)"
_BOTH = ("token F (20 ms)", _TOKENS)
_TUNED_ON = ("163", "332")  # of LibriSpeech's speakers


def strings(clips, folder):
    """Each speaker's clips, joined three to seven at a time with no gap; returns the true words."""
    rng, own, words = np.random.default_rng(0), defaultdict(list), []
    for clip in clips:
        own[clip.speaker].append(clip)
    for left in ([each[k] for k in rng.permutation(len(each))] for each in own.values()):
        while len(left) >= 3:
            count = rng.integers(3, 8)
            part, left, path = left[:count], left[count:], folder / f"{len(words)}.wav"
            sounds = [sound_of(clip.path) for clip in part]
            voices.write(path, np.concatenate(sounds))
            times = np.cumsum([0, *map(len, sounds)]) / SAMPLE_RATE
            words += map(Record, [path] * count, (c.text for c in part), times[:-1], times[1:])
    return words


def recordings(words):
    """Bare paths: neither labels nor speakers."""
    return list(dict.fromkeys(word.path for word in words))


def found(paths, seeds=_SEEDS, **options):
    return [lipwise.discover(paths, seed=seed, **options).tokens for seed in range(seeds)]


def scored(runs, truth, *names):
    """The mean of each figure over the runs."""
    tables = [{each.name: each.value for each in score_tokens(run, truth)} for run in runs]
    return [statistics.mean(table[name] for table in tables) for name in names]


def shown(runs, truth, *names):
    clusters = statistics.mean(len({token.cluster for token in run}) for run in runs)
    return " / ".join(f"{each:.1%}" for each in scored(runs, truth, *names)) + (
        f", {clusters:.0f} clusters"
    )


def even_cuts(words, seconds):
    """From the true start of each recording's speech to its true end."""
    own = defaultdict(list)
    for word in words:
        own[word.path] += word.start, word.end
    return [
        Token(path, at, min(at + seconds, max(times)), 0)
        for path, times in own.items()
        for at in np.arange(min(times), max(times) - 0.01, seconds)
    ]


def beside_even_cuts(what, runs, words):
    mean = statistics.mean(word.end - word.start for word in words)
    ours, even = scored(runs, words, *_BOTH), scored([even_cuts(words, mean)], words, *_BOTH)
    yield Row(
        f"{what}: token F at 20 / 40 ms; cuts every {mean:.2f} s, the mean word",
        shown(runs, words, *_BOTH),
        " / ".join(f"{each:.1%}" for each in even),
        " / ".join(f"{a / b:.1f}x" for a, b in zip(ours, even, strict=True)),
    )


def digits(bench):
    train, test = (records(bench.data / "digits" / f"{name}.csv") for name in ("train", "test"))
    train, test = (train[300:], train[::9]) if bench.tuning else (train, test)
    words = strings(test, bench.work / "strings-test")
    everything = recordings(words + strings(train, bench.work / "strings-train"))
    what = f"One-to-one WER on {len(words)} joined digits"
    yield Row(f"{what}, among all 3,000", shown(found(everything), words, _WER))
    yield Row(f"{what}, alone", shown(found(recordings(words)), words, _WER))
    for name, options in {
        "`--clusters 10`": {"clusters": 10},
        "`--method gibbs`": {"method": "gibbs"},
        "`--method bigram`": {"method": "bigram"},
        "`--no-polish --clusters 15`": {"polish": False, "clusters": 15},
    }.items():
        yield Row(f"Among all, {name}", shown(found(everything, **options), words, _WER))


def grid(bench):
    parts = [bench.data / "grid" / f"words-{name}.csv" for name in ("train", "val", "test")]
    words, everything = true_words(parts[2 - bench.tuning]), recordings(true_words(parts))
    what = f"GRID s1, token F at 40 ms on {len(recordings(words))} sentences"
    for name, paths, options in (
        ("among all 850, voice", everything, {}),
        ("alone, voice", recordings(words), {}),
        ("among all, lips", everything, {"use": "lips"}),
        ("among all, both", everything, {"use": "both"}),
        ("among all, voice, `--method gibbs`", everything, {"method": "gibbs"}),
        ("among all, voice, `--no-polish`", everything, {"polish": False}),
    ):
        yield Row(f"{what}, {name}", shown(found(paths, **options), words, _TOKENS))


def arabic(bench):
    speakers = "1234" if bench.tuning else "5678"
    clips = records(bench.data / "arabic-commands" / "all.csv")
    clips = [clip for clip in clips if clip.speaker[-1] in speakers]
    figures = shown(found(recordings(clips)), clips, _WER, "purity")
    yield Row("Arabic commands, one to a file: one-to-one WER / purity", figures)


def librispeech(bench):
    words = true_words(bench.data / "librispeech" / "words.csv")
    words = [word for word in words if word.speaker in _TUNED_ON or not bench.tuning]
    paths = recordings(words)
    runs = found(paths)
    yield from beside_even_cuts("LibriSpeech", runs, words)
    best = [
        max(scored([even_cuts(words, ms / 1000)], words, name)[0] for ms in range(80, 320, 20))
        for name in _BOTH
    ]
    ratios = (a / b for a, b in zip(scored(runs, words, *_BOTH), best, strict=True))
    yield Row(
        "The same beside the best interval from 0.08 to 0.30 s, chosen on the truth",
        "",
        " / ".join(f"{each:.1%}" for each in best),
        " / ".join(f"{each:.1f}x" for each in ratios),
    )
    if others := [word for word in words if word.speaker not in _TUNED_ON]:
        yield from beside_even_cuts("The two speakers not tuned on", runs, others)
    lexical = ("boundary F (40 ms)", "purity", "NED", "coverage")
    yield Row(" / ".join(lexical), shown(runs, words, *lexical))
    yield Row("`--method terms`, the same", shown(found(paths, 1, method="terms"), words, *lexical))
    starts = dict(zip(paths, as_wav(paths, uncut := bench.work / "uncut.wav"), strict=False))
    moved = [Record(uncut, w.text, w.start + starts[w.path], w.end + starts[w.path]) for w in words]
    yield from beside_even_cuts("As one uncut recording", found(uncut, 1), moved)
    for name in ("mfcc", "facebook/wav2vec2-base-960h"):
        yield from beside_even_cuts(f"`--features {name}`", found(paths, 1, features=name), words)


def measure(bench):
    for part in (digits, grid, arabic, librispeech):
        yield from part(bench)
