"""The bundled model on GRID's sentences, and word edges against GRID's own."""

import numpy as np
from harness import ROOT, Row
from spoken import trained, wer

import lipwise
from lipwise.corpora import records

GRAMMAR = ("--grammar", ROOT / "recipes" / "grid.jsgf")


def part(bench, name):
    return records(bench.data / "grid" / f"sentences-{name}.csv")


def measure(bench):
    model, split = lipwise.load("grid"), "val" if bench.tuning else "test"
    for name, what in [(split, "s1"), ("others-test", "people it never saw")][: 2 - bench.tuning]:
        found = part(bench, name)
        unknown = sum(not reading.text for reading in model.read_all(found))
        yield Row(f"`grid`, {what}: WER", f"{wer(model.evaluate(found))}; {unknown} unknown")
        answers = [(reading.text or "? " * 6).split() for reading in model.read_all(found)]
        wrong = np.array(answers) != [record.text.split() for record in found]
        yield Row("Wrong, by place in the sentence", ", ".join(f"{x:.0%}" for x in wrong.mean(0)))
        yield Row("Wrong, of the digits and last words", f"{wrong[:, 4:].mean():.1%}")

    words = records(bench.data / "grid" / f"words-{split}.csv")
    theirs = np.array([(word.start, word.end) for word in words])
    options = ("--use", "voice", "--acoustic", "hmm", *GRAMMAR)
    by_voice, _ = trained(bench, "grid-hmm", part(bench, "train"), *options)
    for what, aligner in (("by voice, with an HMM-GMM of letters", by_voice), ("by `grid`", model)):
        aligned = aligner.align_all(part(bench, split))
        apart = np.abs([(w.start, w.end) for reading in aligned for w in reading.words] - theirs)
        cell = (
            f"{(apart < 0.0601).mean():.1%} of {apart.size}; median {np.median(apart) * 1e3:.0f} ms"
        )
        yield Row(f"Word edges within 60 ms, aligned {what}", cell)
