"""Scores for word discovery (Kamper, Jansen and Goldwater, 2016; ZeroSpeech's spoken term task).

A recording is scored as `Stretch`es: its tokens, its true words, and their phones.
"""

import math
from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from itertools import accumulate
from typing import Generic, NamedTuple, TypeVar

import numpy as np
from rapidfuzz.distance import Levenshtein
from rapidfuzz.process import cpdist

from lipwise.metrics.edits import word_errors
from lipwise.results import Figure

PAUSE = 0.25  # seconds between true words that end an utterance
TOLERANCES = (0.02, 0.04)  # seconds

_EDGE_PHONE = 0.03  # seconds of a phone that count as all of it
_MOST_PAIRS = 20_000  # that are compared in one cluster
_ROUNDING = 1e-6  # seconds

Label = TypeVar("Label")


class Stretch(NamedTuple, Generic[Label]):
    start: float
    end: float
    label: Label


class Recording(NamedTuple):
    """Each in any order. They may overlap, as when two people speak at once."""

    tokens: Sequence[Stretch[int]]  # labelled with their clusters
    words: Sequence[Stretch[str]]
    phones: Sequence[Stretch[str]]  # without silences


class _Timeline(Generic[Label]):
    def __init__(self, stretches: Iterable[Stretch[Label]]) -> None:
        self.all = sorted(stretches)
        self.starts = [each.start for each in self.all]
        self.reached = list(accumulate((each.end for each in self.all), max))

    def under(self, other: Stretch[int] | Stretch[str]) -> list[tuple[int, float]]:
        """The number of each that it overlaps, and the seconds that they share."""
        near = range(bisect_right(self.reached, other.start), bisect_left(self.starts, other.end))
        shared = (
            (n, round(min(self.all[n].end, other.end) - max(self.starts[n], other.start), 6))
            for n in near
        )
        return [each for each in shared if each[1] > 0]


class _Laid:
    """One recording, with each token set against the truth."""

    def __init__(self, recording: Recording) -> None:
        self.tokens = sorted(recording.tokens)
        self.words, self.phones = _Timeline(recording.words), _Timeline(recording.phones)
        # For each token, the number of the word that it overlaps most, if any.
        self.under = [
            max(shared, key=lambda each: each[1])[0] if shared else None
            for shared in map(self.words.under, self.tokens)
        ]
        gaps = zip(self.words.starts, [-math.inf, *self.words.reached], strict=False)
        opens = (start - before >= PAUSE - _ROUNDING for start, before in gaps)
        self.utterance = list(accumulate(map(int, opens)))  # of each word

    def covered(self, fragment: Stretch[int] | Stretch[str]) -> list[int]:
        """The numbers of its phones."""
        phones = self.phones.all
        return [
            n
            for n, shared in self.phones.under(fragment)
            if shared + _ROUNDING >= min(_EDGE_PHONE, (phones[n].end - phones[n].start) / 2)
        ]


def spread(word: Stretch[str], phones: Sequence[str]) -> list[Stretch[str]]:
    """The phones, each with an equal share of the word's time."""
    step = (word.end - word.start) / max(len(phones), 1)
    return [
        Stretch(word.start + n * step, word.start + (n + 1) * step, p) for n, p in enumerate(phones)
    ]


def within(spans: Iterable[tuple[float, float]], times: Iterable[float]) -> list[bool]:
    """For each time, whether some span holds it."""
    line = _Timeline(Stretch(start, end, "") for start, end in spans)
    begun = ((time, bisect_right(line.starts, time)) for time in times)
    return [count > 0 and time <= line.reached[count - 1] for time, count in begun]


def scores(recordings: Sequence[Recording], phones: str) -> tuple[Figure, ...]:
    """`phones` says where they came from. A share of nothing is 0, and NED needs a pair."""
    laid = [_Laid(recording) for recording in recordings]
    found = _clustering(laid)
    for tolerance in TOLERANCES:
        found += _boundaries(laid, tolerance)
    for tolerance in TOLERANCES:
        found += _tokens(laid, tolerance)
    return (*found, *_lexicon(laid, phones))


def r_value(precision: float, recall: float) -> float:
    """Räsänen, Laine and Altosaar's, which punishes too many cuts. 0 if none is right."""
    if not precision:
        return 0.0
    over = recall / precision - 1
    return 1 - (math.hypot(1 - recall, over) + abs(recall - 1 - over) / math.sqrt(2)) / 2


def ned(clusters: Iterable[Sequence[str]]) -> float | None:
    """Of strings with a character for each phone. A large cluster's pairs are a seeded sample."""
    rng, total, count = np.random.default_rng(0), 0.0, 0
    for cluster in (each for each in clusters if len(each) > 1):
        strings, size = np.array(cluster, object), len(cluster)
        if (pairs := size * (size - 1) // 2) <= _MOST_PAIRS:
            first, second = np.triu_indices(size, 1)
        else:
            first = rng.integers(size, size=_MOST_PAIRS)
            second = (first + rng.integers(1, size, size=_MOST_PAIRS)) % size
        distances = cpdist(strings[first], strings[second], scorer=Levenshtein.normalized_distance)
        empty = strings == ""
        distances[empty[first] & empty[second]] = 1
        total, count = total + pairs * float(distances.mean(dtype=float)), count + pairs
    return total / count if count else None


def _share(part: float, whole: float) -> float:
    return part / whole if whole else 0.0


def _three(name: str, right: int, proposed: int, true: int, convention: str) -> list[Figure]:
    """Precision, recall and F, whose letter takes the place of {} in the name."""
    values = _share(right, proposed), _share(right, true), _share(2 * right, proposed + true)
    return [Figure(name.format(k), v, convention) for k, v in zip("PRF", values, strict=True)]


def _clustering(laid: Sequence[_Laid]) -> list[Figure]:
    counts = Counter(
        (token.label, each.words.all[word].label)
        for each in laid
        for token, word in zip(each.tokens, each.under, strict=True)
        if word is not None
    )
    commonest: dict[int, str] = {}
    greedy: dict[int, str] = {}
    taken = set()
    for cluster, word in sorted(counts, key=lambda pair: (-counts[pair], pair)):
        commonest.setdefault(cluster, word)
        if cluster not in greedy and word not in taken:
            greedy[cluster] = word
            taken.add(word)
    sizes = Counter(token.label for each in laid for token in each.tokens)
    purity = _share(sum(counts[pair] for pair in commonest.items()), sizes.total())
    return [
        Figure(
            "WER (one-to-one)", _wer(laid, greedy), "greedy mapping; unmapped clusters are errors"
        ),
        Figure("WER (many-to-one)", _wer(laid, commonest), "each cluster is its commonest word"),
        Figure(
            "purity", purity, f"with {len(sizes)} clusters; a token is the word it overlaps most"
        ),
    ]


def _wer(laid: Sequence[_Laid], mapping: Mapping[int, str]) -> float:
    """Aligned within utterances. A token that overlaps no word is an insertion."""
    errors = 0
    for each in laid:
        said, answers = defaultdict(list), defaultdict(list)
        for utterance, word in zip(each.utterance, each.words.all, strict=True):
            said[utterance].append(word.label)
        for token, under in zip(each.tokens, each.under, strict=True):
            if under is not None:
                answers[each.utterance[under]].append(mapping.get(token.label, ""))
        errors += each.under.count(None) + sum(word_errors(said[n], answers[n]) for n in said)
    return _share(errors, sum(len(each.words.all) for each in laid))


def _boundaries(laid: Sequence[_Laid], tolerance: float) -> list[Figure]:
    right = proposed = true = 0
    for each in laid:
        cuts, edges = _inner_edges(each, tolerance + _ROUNDING)
        right += _matched(cuts, edges, tolerance + _ROUNDING)
        proposed, true = proposed + len(cuts), true + len(edges)
    within = f"({tolerance * 1000:g} ms)"
    convention = f"each claimed once; not at utterance edges or pauses of {PAUSE:g} s or more"
    found = _three(f"boundary {{}} {within}", right, proposed, true, convention)
    return [
        *found,
        Figure(f"R-value {within}", r_value(found[0].value, found[1].value), convention),
    ]


def _inner_edges(laid: _Laid, tolerance: float) -> tuple[list[float], list[float]]:
    """Those of the tokens and those of the words, less the edges of utterances.

    A token's edge that is nearest to an utterance's is taken for that, unless it cuts the
    utterance: it lies further inside than the tolerance, and another token meets it there.
    """
    opening: dict[int, float] = {}
    closing: dict[int, float] = {}
    for number, start, end in zip(
        laid.utterance, laid.words.starts, laid.words.reached, strict=True
    ):
        opening.setdefault(number, round(start, 6))
        closing[number] = round(end, 6)
    inwards = dict.fromkeys(opening.values(), 1) | dict.fromkeys(closing.values(), -1)
    edges = sorted({round(time, 6) for word in laid.words.all for time in word[:2]})
    starts, ends = ({round(token[side], 6) for token in laid.tokens} for side in (0, 1))
    cuts = []
    for time in sorted(starts | ends) if edges else ():
        after = bisect_left(edges, time)
        _, nearest = min((abs(edge - time), edge) for edge in edges[max(after - 1, 0) : after + 1])
        meeting = time in starts and time in ends
        if nearest not in inwards or (meeting and (time - nearest) * inwards[nearest] > tolerance):
            cuts.append(time)
    return cuts, [edge for edge in edges if edge not in inwards]


def _matched(proposed: Sequence[float], true: Sequence[float], tolerance: float) -> int:
    """Both are sorted, so taking the earliest free one gives the most pairs."""
    count = free = 0
    for time in proposed:
        free = bisect_left(true, time - tolerance, free)
        if free < len(true) and true[free] <= time + tolerance:
            count, free = count + 1, free + 1
    return count


def _tokens(laid: Sequence[_Laid], tolerance: float) -> list[Figure]:
    right, reach = 0, tolerance + _ROUNDING
    for each in laid:
        credited, starts = set[int](), each.words.starts
        for start, end, _ in each.tokens:
            for n in range(bisect_left(starts, start - reach), bisect_right(starts, start + reach)):
                if n not in credited and abs(each.words.all[n].end - end) <= reach:
                    credited.add(n)
                    break
        right += len(credited)
    proposed, true = sum(len(e.tokens) for e in laid), sum(len(e.words.all) for e in laid)
    convention = "both edges match one true word's; each word is credited once"
    return _three(f"token {{}} ({tolerance * 1000:g} ms)", right, proposed, true, convention)


def _lexicon(laid: Sequence[_Laid], phones: str) -> list[Figure]:
    letters: dict[str, str] = {}
    clusters: dict[int, list[str]] = defaultdict(list)
    right, true, covered = set[str](), set[str](), 0
    for each in laid:
        spelt = [letters.setdefault(p.label, chr(len(letters))) for p in each.phones.all]
        words = ["".join(spelt[n] for n in each.covered(word)) for word in each.words.all]
        fragments = [each.covered(token) for token in each.tokens]
        for token, numbers, under in zip(each.tokens, fragments, each.under, strict=True):
            clusters[token.label].append(string := "".join(spelt[n] for n in numbers))
            if under is not None and string == words[under]:
                right.add(string)
        true.update(words)
        covered += len({n for numbers in fragments for n in numbers})
    proposed = {string for strings in clusters.values() for string in strings}
    hits, offered, wanted = (len(strings - {""}) for strings in (right, proposed, true))
    convention = f"ZeroSpeech's, on {phones}"
    found = _three("type {}", hits, offered, wanted, convention)
    if (distance := ned(clusters.values())) is not None:
        found.append(Figure("NED", distance, f"{convention}; over pairs, and lower is better"))
    share = _share(covered, sum(len(each.phones.all) for each in laid))
    return [*found, Figure("coverage", share, convention)]
