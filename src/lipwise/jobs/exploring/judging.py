"""How the hits of a search score against the true words."""

import os
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cache
from statistics import fmean
from typing import NamedTuple

import numpy as np

from lipwise.corpora import Record
from lipwise.errors import DataError
from lipwise.jobs.exploring.queries import Query
from lipwise.metrics import retrieval
from lipwise.results import Figure, Hit

THRESHOLD = 0.3  # the score from which a hit counts as a detection

_TOLERANCE = 0.5  # seconds


class _Place(NamedTuple):
    path: str
    start: float
    end: float

    @property
    def middle(self) -> float:
        return (self.start + self.end) / 2

    def holds(self, other: "_Place", tolerance: float = 0.0) -> bool:
        """Whether the other's middle lies in it."""
        return self.path == other.path and (
            self.start - tolerance <= other.middle <= self.end + tolerance
        )


def judged(
    queries: Sequence[Query],
    hits: Sequence[Hit],
    words: Sequence[Record],
    searched: Iterable[Record],
    top: int,
) -> list[Figure]:
    """All records have times. Only recordings that were `searched` and have true `words` count."""
    real = cache(os.path.realpath)

    def place(each: Record | Hit) -> _Place:
        return _Place(real(each.path), each.start or 0.0, each.end or 0.0)

    said, spans, ranked = defaultdict(list), defaultdict(list), defaultdict(list)
    for word in words:
        said[real(word.path)].append((place(word), (word.text or "").casefold()))
    for span in (span for span in map(place, searched) if span.path in said):
        spans[span.path].append(span)
    for hit in (hit for hit in hits if real(hit.path) in spans):
        ranked[hit.query].append((place(hit), hit.score))
    sayings: dict[str, list[_Place]] = defaultdict(list)
    for path, own in spans.items():
        for where, text in said[path]:
            sayings[text] += [where] * any(span.holds(where) for span in own)

    terms = []
    for query in queries:
        own = list(map(place, query.examples))
        inside = (text for e in own for where, text in said.get(e.path, ()) if where.holds(e))
        text = query.text.casefold() if query.text else next(inside, "")
        true = [where for where in sayings[text] if not any(where.holds(each) for each in own)]
        found = [pair for pair in ranked[query.number] if not any(e.holds(pair[0]) for e in own)]
        if true:
            scores = np.array([score for _, score in found])
            terms.append((scores, _claims([where for where, _ in found], true), len(true)))
    if not terms:
        raise DataError(
            "the truth has no query's word anywhere else in what was searched; "
            "check its paths, and give the queries their text in a manifest"
        )
    return _figures(terms, sum(s.end - s.start for own in spans.values() for s in own), top)


def _claims(found: Sequence[_Place], true: Sequence[_Place]) -> list[bool]:
    """Each hit in turn claims the nearest saying that is still free."""
    free, right = defaultdict(list), []
    for where in true:
        free[where.path].append(where)
    for hit in found:
        near = [where for where in free[hit.path] if where.holds(hit, _TOLERANCE)]
        right.append(bool(near))
        if near:
            free[hit.path].remove(min(near, key=lambda where: abs(where.middle - hit.middle)))
    return right


def _figures(
    terms: Sequence[tuple[np.ndarray, list[bool], int]], seconds: float, top: int
) -> list[Figure]:
    thresholds, values = retrieval.term_weighted_values(terms, seconds)
    best, weighted = values.argmax(), f"beta {retrieval.NIST_BETA}, {seconds:.0f} s"
    return [
        Figure(
            "MAP",
            fmean(retrieval.average_precision(right, total) for _, right, total in terms),
            f"per occurrence, middle within {_TOLERANCE} s, own place left out; "
            f"top {top} of {len(terms)} {'query' if len(terms) == 1 else 'queries'}",
        ),
        Figure(
            "P@10",
            fmean(retrieval.precision_at(right, 10) for _, right, _ in terms),
            "per occurrence, out of 10 even where a word is said less often",
        ),
        Figure(
            "P@N",
            fmean(retrieval.precision_at(right, total) for _, right, total in terms),
            "per occurrence, N being how often the word is said",
        ),
        Figure(
            "MTWV",
            float(values[best]),
            f"each query a term, {weighted}; at the best shared threshold, {thresholds[best]:.3f}",
        ),
        Figure(
            "ATWV",
            float(values[thresholds >= THRESHOLD][-1]),
            f"each query a term, {weighted}; at the fixed threshold, {THRESHOLD}",
        ),
    ]
