"""GRID sentences in babble, by lips, voice and both. Writes babble.png in the work folder."""

from dataclasses import replace

import numpy as np
from grid import GRAMMAR, part
from harness import Row
from matplotlib.figure import Figure
from roughen import in_babble, sound_of
from spoken import trained

from lipwise.corpora import records

LEVELS = (-5, 0, 5, 10, 15, 20)  # dB


def measure(bench):
    """Each model is trained by itself. Their babble is GRID's speech, and the test's is not."""
    train, test = part(bench, "train"), part(bench, "val" if bench.tuning else "test")
    talkers = [sound_of(r.path) for r in records(bench.data / "librispeech/sentences.csv")[::70]]
    noisy = {}
    for level in LEVELS:
        (folder := bench.work / f"babble{level}").mkdir(exist_ok=True)
        noisy[level] = [replace(each, path=folder / f"{each.path.stem}.mkv") for each in test]
        for seed, (clean, mixed) in enumerate(zip(test, noisy[level], strict=True)):
            if not mixed.path.exists():
                in_babble(clean.path, talkers, np.random.default_rng(seed), mixed.path, level)

    def rates(model, use=None):
        each = (model.evaluate(noisy[level], closed=True, use=use) for level in LEVELS)
        return [100 * evaluation.edits.wer.rate for evaluation in each]

    curves, common = {}, (*GRAMMAR, "--units", "words")
    for use, minutes, options in (
        ("both", 10, ()),
        ("lips", 10, ()),
        ("voice", 4, ("--set", f"babble={','.join(map(str, LEVELS))}")),
    ):
        model, seconds = trained(
            bench, f"grid-{use}", train, "--use", use, *common, *options, minutes=minutes
        )
        curves[use] = rates(model)
        cells = ", ".join(f"{rate:.1f}" for rate in curves[use])
        yield Row(f"WER by `{use}` at {', '.join(map(str, LEVELS))} dB ({seconds:.0f} s)", cells)
    both, lips, voice = np.array(list(curves.values()))
    yield Row(
        "`both` less the better stream, at worst", f"{(both - np.minimum(lips, voice)).max():+.1f}"
    )
    yield Row(
        "`both` / voice at 0 dB",
        f"{both[1]:.1f}%",
        f"{voice[1]:.1f}%",
        f"{both[1] / voice[1]:.2f}x",
    )

    figure = Figure((5.6, 3.2), layout="constrained")
    axes = figure.subplots()
    for (use, curve), marker in zip(curves.items(), "os^", strict=True):
        axes.plot(LEVELS, curve, marker=marker, label=use, clip_on=False)
    axes.set(xlabel="Speech over babble (dB)", ylabel="Word errors (%)", ylim=(0, None))
    axes.spines[["top", "right"]].set_visible(False)
    axes.legend(frameon=False)
    figure.savefig(bench.work / "babble.png", dpi=110)
