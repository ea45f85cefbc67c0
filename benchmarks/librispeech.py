"""A large vocabulary, and aligning an hour, with a model of three LibriSpeech readers."""

import json
from itertools import accumulate

import numpy as np
from harness import LIPWISE, Row, run
from sphinx_peer import english_trigram
from spoken import as_wav, trained

from lipwise.corpora import records
from lipwise.metrics.edits import word_errors

WORDS = 20_000


def measure(bench):
    found = records(bench.data / "librispeech" / "sentences.csv")
    reader = "332" if bench.tuning else "460"
    train, test = ([r for r in found if (r.speaker == reader) == side] for side in (False, True))
    lexicon = bench.data / "formats/lexicon/cmudict/cmudict.dict"
    ngram = english_trigram(lm := bench.work / "english.arpa", WORDS)
    model, _ = trained(bench, f"libri-{reader}", train, "--lexicon", lexicon, "--lm", lm, minutes=6)
    seconds = as_wav([record.path for record in test], bench.work / "reader.wav")[-1]
    what = f"{len(model.labels):,} words and {sum(ngram.counts):,} n-grams"
    said = [record.text.split() for record in test]
    for how, options in (("", ()), (", rescored", ("--rescore", "distilbert/distilgpt2"))):
        paths = (record.path for record in test)
        done = run(*LIPWISE, "read", *paths, "--model", model.path, "--closed", "--json", *options)
        heard = [(json.loads(line)["text"] or "").split() for line in done.out.splitlines()]
        rate = sum(map(word_errors, said, heard)) / sum(map(len, said))
        yield Row(
            f"{what}{how}: {seconds / 60:.0f} minutes of a new reader / real time",
            f"WER {rate:.1%}, {done.seconds:.1f} s, {done.megabytes:.0f} MB",
            ratio=f"{seconds / done.seconds:.0f}x",
        )
    for share in (6, 1):
        yield aligned(bench, model, (found * 2)[: round(len(found) * 1.3 / share)])


def aligned(bench, model, found):
    """Sentences end to end, with one word in fifty left out or replaced in the transcript."""
    starts = as_wav([record.path for record in found], wav := bench.work / "hour.wav")
    said, rng = [record.text.split() for record in found], np.random.default_rng(0)
    words = [word for sentence in said for word in sentence]
    fate = rng.choice(["kept", "dropped", "replaced"], len(words), p=[0.98, 0.01, 0.01])
    written = np.where(fate == "replaced", rng.permutation(words), words)
    (text := bench.work / "hour.txt").write_text(" ".join(written[fate != "dropped"]))
    done = run(*LIPWISE, "align", wav, "--text", text, "--model", model.path, "--json")
    result = json.loads(done.out)
    middles = np.array([(word["start"] + word["end"]) / 2 for word in result["words"]])
    owners = np.searchsorted(list(accumulate(map(len, said))), np.arange(len(words)), "right")
    placed = np.searchsorted(starts, middles) - 1 == owners[fate != "dropped"]
    flagged = np.array([bool(word["reason"]) for word in result["words"]])
    wrong = (written != words)[fate != "dropped"]
    return Row(
        f"Aligning {starts[-1] / 60:.0f} minutes / real time",
        f"{placed.mean():.1%} of words in their own sentence; doubted {flagged[wrong].mean():.0%} "
        f"of the replaced and {flagged[~wrong].mean():.1%} of the rest; "
        f"{done.seconds:.1f} s, {done.megabytes:.0f} MB",
        ratio=f"{starts[-1] / done.seconds:.0f}x",
    )
