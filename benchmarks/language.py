"""Letter-to-sound errors on held-out CMUdict words, and ARPA loading against KenLM."""

import sys
import time
import zlib

import numpy as np
from harness import Row, run

from lipwise.language.arpa import write_arpa
from lipwise.language.lexicon import Lexicon, read_lexicon
from lipwise.language.ngram import train_ngram
from lipwise.language.pronouncer import Pronouncer
from lipwise.metrics.edits import word_errors

OURS = "import sys, lipwise.language as language; language.read_language(sys.argv[1])"
KENLM = "import sys, kenlm; kenlm.Model(sys.argv[1])"


def measure(bench):
    yield from guessing(bench)
    yield from loading(bench)


def guessing(bench, sizes=(50, 1000, 10_000, None)):
    start = time.process_time()
    whole = read_lexicon(bench.data / "formats/lexicon/cmudict/cmudict.dict")
    yield Row("Reading CMUdict", f"{time.process_time() - start:.2f} s")
    shuffled = sorted(whole.entries, key=lambda word: zlib.crc32(word.encode()))
    held_out = shuffled[2000:4000] if bench.tuning else shuffled[:2000]
    for size in sizes:
        words = shuffled[4000:][:size]
        lexicon = Lexicon({word: whole.entries[word] for word in words}, whole.spellings)
        start = time.process_time()
        arrays = Pronouncer("phones", lexicon).arrays()
        seconds, megabytes = (
            time.process_time() - start,
            sum(a.nbytes for a in arrays.values()) / 1e6,
        )
        pronouncer, start = Pronouncer.of("phones", arrays), time.process_time()
        guesses = [(pronouncer.pronounce(word) or [()])[0] for word in held_out]
        each = (time.process_time() - start) / len(held_out)
        nearest = [
            min((word_errors(way, guess), len(way)) for way in whole.entries[word])
            for word, guess in zip(held_out, guesses, strict=True)
        ]
        errors, lengths = zip(*nearest, strict=True)
        phones, wrong = sum(errors) / sum(lengths), sum(map(bool, errors)) / len(errors)
        yield Row(
            f"Guessing from {len(words):,} words",
            f"{phones:.1%} of phones and {wrong:.1%} of words wrong; {seconds:.1f} s to learn, "
            f"{megabytes:.2f} MB with the lexicon, {each * 1e3:.1f} ms a word",
        )


def loading(bench):
    """A trigram of 3.6 million n-grams, learnt from words drawn by Zipf's law."""
    chances = 1 / np.arange(1, 70_001)
    words = np.array([f"w{n}" for n in range(len(chances))], object)
    text = np.random.default_rng(1).choice(words, (130_000, 18), p=chances / chances.sum())
    start, path = time.process_time(), bench.work / "zipf.arpa"
    ngram = train_ngram(text)
    yield Row(
        f"Learning a trigram from {text.size:,} words", f"{time.process_time() - start:.1f} s"
    )
    write_arpa(ngram, path)
    ours, theirs = (run(sys.executable, "-c", code, path) for code in (OURS, KENLM))
    cells = (f"{each.seconds:.1f} s, {each.megabytes:.0f} MB" for each in (ours, theirs))
    ratio = f"{theirs.seconds / ours.seconds:.2f}x"
    yield Row(f"Loading its {sum(ngram.counts):,} n-grams from ARPA, against KenLM", *cells, ratio)
