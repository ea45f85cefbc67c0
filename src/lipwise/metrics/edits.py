"""Word and character error rates, by the fewest edits that turn a transcript into an answer.

RapidFuzz aligns in linear memory (Hirschberg's method), so a transcript may be hours long.
"""

from collections import Counter, defaultdict
from collections.abc import Sequence
from itertools import zip_longest

import numpy as np
from rapidfuzz.distance import Levenshtein

from lipwise.errors import DataError
from lipwise.metrics.accuracy import accuracy
from lipwise.results import Edits, ErrorRate

_RESAMPLES = 2000


def word_errors(said: Sequence[str], answer: Sequence[str]) -> int:
    """Substitutions, deletions and insertions together."""
    return Levenshtein.distance(said, answer)


def paired(said: Sequence[str], answer: Sequence[str]) -> list[tuple[str | None, str | None]]:
    """Each word beside what it was taken for, in order. None stands where one side has no word."""
    pairs: list[tuple[str | None, str | None]] = []
    for step in Levenshtein.opcodes(said, answer):
        left, right = said[step.src_start : step.src_end], answer[step.dest_start : step.dest_end]
        pairs += zip_longest(left, right)
    return pairs


def edits(
    said: Sequence[Sequence[str]], answers: Sequence[Sequence[str]], speakers: Sequence[str | None]
) -> Edits:
    """Score utterances, whose words must match exactly. Characters include one space a gap."""
    if not any(said):
        raise DataError("DATA: its transcripts hold no words to score; fill them in")
    both = list(zip(said, answers, strict=True))
    words = np.array([_counts(one, other) for one, other in both])
    characters = np.array([_counts(" ".join(one), " ".join(other)) for one, other in both])
    rows = defaultdict(list)
    for row, (speaker, _) in enumerate(zip(speakers, both, strict=True)):
        if speaker is not None:
            rows[speaker].append(row)
    own = {speaker: words[rows[speaker]] for speaker in sorted(rows)}
    return Edits(
        _rate(words, words[:, 3].sum()),
        _rate(characters, words[:, 3].sum()),
        {name: _rate(each, each[:, 3].sum()) for name, each in own.items() if each[:, 3].any()},
        dict(Counter(pair for one, other in both for pair in paired(one, other))),
    )


def _counts(said: Sequence[str], answer: Sequence[str]) -> tuple[int, int, int, int]:
    kinds = Counter(step.tag for step in Levenshtein.editops(said, answer))
    return kinds["replace"], kinds["delete"], kinds["insert"], len(said)


def _rate(counts: np.ndarray, words: int) -> ErrorRate:
    """From `_counts` of each utterance, with a bootstrap over them (Bisani and Ney, 2004).

    One utterance, or no error, gives a bootstrap of no width. So the interval also covers Wilson's,
    with one trial for each of the `words`: the letters of a word do not fail independently.
    """
    errors, totals, size = counts[:, :3].sum(axis=1), counts[:, 3], len(counts)
    rate = errors.sum() / totals.sum()
    rng = np.random.default_rng(0)
    draws = (rng.integers(size, size=size) for _ in range(_RESAMPLES))
    rates = [errors[draw].sum() / max(totals[draw].sum(), 1) for draw in draws]
    # Few utterances understate their own spread; this is close to Student's correction.
    stretch = (size + 1) / max(size - 1, 1)
    low, high = rate + stretch * (np.quantile(rates, [0.025, 0.975]) - rate)
    scale = max(rate, 1)  # insertions can take a rate past 1
    wrong = round(rate / scale * words)
    wilson = accuracy([True] * wrong + [False] * (words - wrong))
    substitutions, deletions, insertions, total = counts.sum(axis=0).tolist()
    low, high = max(min(low, scale * wilson.low, rate), 0), max(high, scale * wilson.high, rate)
    return ErrorRate(substitutions, deletions, insertions, total, float(low), float(high))
