"""Letter-to-sound errors on held-out CMUdict words."""

import time
import zlib

from harness import Row

from lipwise.language.lexicon import Lexicon, read_lexicon
from lipwise.language.pronouncer import Pronouncer
from lipwise.metrics.edits import word_errors


def measure(bench, sizes=(50, 1000, 10_000, None)):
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
