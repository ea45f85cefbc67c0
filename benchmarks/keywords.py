"""Keywords learned from pictures, beside the unigram, the oracle and shuffled pairs."""

import json
from dataclasses import replace

import numpy as np
import pairs
from harness import LIPWISE, Row, run

import lipwise
from lipwise.corpora import records
from lipwise.tables import write_table

_SPOTTING = ("P@10", "P@N", "EER")


def trained(bench, name, data, *options):
    """A model from an empty cache, and the seconds that it took. `work` keeps it for reuse."""
    out, log = (bench.work / f"{name}{'-tuning' * bench.tuning}.{x}" for x in ("lipwise", "json"))
    if not (out.exists() and log.exists()):
        command = ("train", data, "--task", "keywords", "--out", out, "--minutes", 10)
        log.write_text(json.dumps(run(*LIPWISE, *command, *options).seconds))
    return out, json.loads(log.read_text())


def digits(bench):
    folder = pairs.digits(bench.data, bench.work / f"mnist{'-tuning' * bench.tuning}", bench.tuning)
    return folder, *trained(bench, "mnist", folder / "train.csv", "--tagger", folder / "tagger.csv")


def figures(model, test, **options):
    found = lipwise.score_keywords(model, test, **options).figures
    return {system: {each.name: each.value for each in own} for system, own in found.items()}


def row(what, found, names, baseline="unigram"):
    ours, theirs = (
        " / ".join(f"{found[s][n]:.1%}" for n in names if n in found[s])
        for s in ("model", baseline)
    )
    return Row(f"{what}: {' / '.join(names)}; the {baseline}", ours, theirs)


def _digits(bench):
    folder, model, seconds = digits(bench)
    found = figures(model, folder / "test.csv", truth=folder / "words.csv")
    yield row(f"Digits, after {seconds:.0f} s", found, (*_SPOTTING, "located"))
    yield row("Digits", found, ("precision", "recall", "average precision"))
    yield row("Digits, among 1,000", found, ("R@10 (picture)", "R@10 (speech)"))
    spoken = records(folder / "train.csv")
    shown = np.random.default_rng(0).permutation([str(record.image) for record in spoken])
    rows = [{"path": str(r.path), "image": image} for r, image in zip(spoken, shown, strict=True)]
    write_table(shuffled := folder / "shuffled.csv", rows)
    given = ("--tagger", folder / "tagger.csv", "--epochs", 15)
    control, _ = trained(bench, "mnist-shuffled", shuffled, *given)
    yield row("Digits, with the pairs shuffled", figures(control, folder / "test.csv"), _SPOTTING)

    words = records(folder / "words.csv")
    tokens = lipwise.discover(
        [replace(r, text=None) for r in records(folder / "test.csv")], model=model
    ).tokens
    said = {}
    for word in words:
        said.setdefault(word.path, []).append(word)
    right = [
        any(w.text == t.text and w.start <= (t.start + t.end) / 2 < w.end for w in said[t.path])
        for t in tokens
        if t.text
    ]
    yield Row(
        "Discovered digits that get a name / of those, the right one",
        f"{len(right) / len(tokens):.1%} / {np.mean(right):.1%}",
    )


def _groceries(bench):
    folder = pairs.groceries(
        bench.data, bench.work / f"grocery{'-tuning' * bench.tuning}", bench.tuning
    )
    given = (folder / "train.csv", "--tagger", bench.data / "grocery" / "tagger.csv")
    oracle, _ = trained(bench, "grocery-oracle", *given, "--oracle")
    for name, what, options in (
        ("grocery", "Groceries", ()),
        (
            "grocery-dino",
            "With `facebook/dinov2-small`",
            ("--picture-model", "facebook/dinov2-small"),
        ),
    ):
        model, seconds = trained(bench, name, *given, *options)
        found = figures(model, folder / "test.csv", oracle=oracle)
        ratio = f"{found['model']['P@10'] / found['oracle']['P@10']:.0%} of its P@10"
        yield row(f"{what}, after {seconds:.0f} s", found, _SPOTTING, "oracle")._replace(
            ratio=ratio
        )
        yield row(what, found, ("P@10", "average precision", "R@10 (picture)", "R@10 (speech)"))


def measure(bench):
    yield from _digits(bench)
    yield from _groceries(bench)
