"""Scoring features by how well their distances tell the same word from different ones."""

from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lipwise.corpora import Data, Record
from lipwise.errors import DataError, MediaError, UsageError
from lipwise.explore.embedding import Downsampling, Embedder, Recurrent
from lipwise.jobs.choices import Place
from lipwise.jobs.exploring.passages import chosen_features, passages
from lipwise.jobs.exploring.sayings import label_of, labelled, saying
from lipwise.kernels.dtw import Bank
from lipwise.metrics.pairs import separation
from lipwise.presets.settings import named
from lipwise.results import Figure, OnProgress, Progress, followed, ignore
from lipwise.runtime import usable_cores
from lipwise.streams import cache
from lipwise.streams.features import WORDS, Features
from lipwise.streams.lips import LipOptions

MAX_TOKENS = 10_000  # which make 50 million pairs

_BLOCK = 256  # tokens that are compared with all those before them at a time

# Given the tokens, returns what gives the distances from those in a range to all before its stop.
_Comparer = Callable[[Sequence[np.ndarray], Features], Callable[[range], np.ndarray]]


@dataclass(frozen=True)
class SameDifferent:
    figures: tuple[Figure, ...]  # AP, break-even and, given two speakers, the speaker-robust AP
    tokens: int
    same_pairs: int  # of one word
    errors: tuple[str, ...]  # one line for each row that could not be read


def _warped(tokens: Sequence[np.ndarray], features: Features) -> Callable[[range], np.ndarray]:
    def block(members: range) -> np.ndarray:
        bank = Bank(tokens[members.start : members.stop], "cosine")
        return np.transpose([bank.distances(token) for token in tokens[: members.stop]])

    return block


def _embedded(embedder: Callable[[Features], Embedder]) -> _Comparer:
    def comparer(tokens: Sequence[np.ndarray], features: Features) -> Callable[[range], np.ndarray]:
        edges = np.cumsum([0, *map(len, tokens)])
        vectors = embedder(features)(np.concatenate(tokens), np.stack([edges[:-1], edges[1:]], 1))
        return lambda members: 1 - vectors[members] @ vectors[: members.stop].T

    return comparer


class _Way(NamedTuple):
    comparer: _Comparer
    convention: str


_WAYS = {
    "dtw": _Way(_warped, "DTW of cosine distances over both lengths"),
    "downsampling": _Way(_embedded(lambda _: Downsampling()), "cosine of 10 slices' means"),
    "recurrent": _Way(
        _embedded(lambda features: Recurrent(features.graphs[WORDS])),
        "cosine of recurrent embeddings",
    ),
}


@cache.in_use()
def same_different(
    data: Data,
    *,
    features: Place | None = None,
    by: str | None = None,
    min_seconds: float = 0.0,
    min_letters: int = 0,
    use: str | None = None,
    face: int = 1,
    cropped: bool = False,
    progress: OnProgress = ignore,
) -> SameDifferent:
    """Rank every pair of the labelled words of DATA by distance, and score that ranking.

    `by` is "dtw", "downsampling" or "recurrent"; by default the last if the features have it, and
    else the first. Tokens under `min_seconds` or `min_letters` are left out; 0.5 and 5 are usual.
    """
    if not (min_seconds >= 0 and min_letters >= 0):
        raise UsageError("--min-seconds and --min-letters cannot be negative; give 0 or more")
    way = named("way to compare", by, _WAYS) if by else None
    found = [r for r in labelled(data) if r.fault or _may_pass(r, min_seconds, min_letters)]
    if len(found) > MAX_TOKENS:
        raise DataError(
            f"DATA has {len(found):,} words, and at most {MAX_TOKENS:,} can be compared; list "
            "fewer in a manifest, or add --min-seconds 0.5 --min-letters 5"
        )
    chosen = chosen_features(features, use, found)
    way = way or _WAYS["recurrent" if WORDS in chosen.learned else "dtw"]
    if way is _WAYS["recurrent"] and WORDS not in chosen.learned:
        raise UsageError(
            f"the features {chosen.name} have no recurrent embedding; make some with lipwise embed "
            "--form recurrent, or leave out --by"
        )
    kept, tokens, errors = [], [], []
    outcomes = passages(found, chosen, LipOptions(face, cropped))
    for record, passage in followed(found, outcomes, "Reading", progress):
        try:
            if isinstance(passage, MediaError):
                raise passage
            first, stop = saying(record, passage)
        except MediaError as error:
            errors.append(str(error))
            continue
        if record.end is not None or stop - first >= min_seconds * passage.rate:
            kept.append(record)
            tokens.append(passage.values[first:stop])

    same = _equal([label_of(record) for record in kept])
    if errors and not kept:
        raise DataError(errors[0])
    if same.all() or not same.any():
        way_out = "lower --min-seconds or --min-letters" if min_seconds or min_letters else ""
        raise DataError(
            f"the {len(kept)} usable tokens of DATA do not hold both a word said twice and another "
            f"word; {way_out or 'add more'}"
        )
    known = _equal([record.speaker and "known" for record in kept])
    across = known & ~_equal([record.speaker for record in kept])
    scores = separation(_distances(way.comparer(tokens, chosen), len(kept), progress), same, across)
    which = f" of at least {min_seconds:g} s and {min_letters} letters"
    convention = f"{way.convention}; {len(kept)} tokens{which * bool(min_seconds or min_letters)}"
    figures = [
        Figure("average precision", scores.average_precision, f"all pairs; {convention}"),
        Figure("break-even", scores.break_even, "the same, where precision equals recall"),
    ]
    if scores.across is not None:
        robust = "the same, averaged over one word's pairs across speakers"
        figures.append(Figure("speaker-robust average precision", scores.across, robust))
    return SameDifferent(tuple(figures), len(kept), int(same.sum()), tuple(errors))


def _may_pass(record: Record, seconds: float, letters: int) -> bool:
    lasts = seconds if record.end is None else round(record.end - (record.start or 0), 6)
    return lasts >= seconds and len(record.text or "") >= letters


def _equal(names: Sequence[str | None]) -> np.ndarray:
    """For each token and each before it, whether both have a name and it is the same."""
    numbers = np.unique([name or "" for name in names], return_inverse=True)[1]
    rows = [(numbers[:k] == numbers[k]) & bool(name) for k, name in enumerate(names)]
    return np.concatenate([np.empty(0, bool), *rows])


def _distances(block: Callable[[range], np.ndarray], count: int, report: OnProgress) -> np.ndarray:
    """In the order of `_equal`."""
    found = np.empty(count * (count - 1) // 2, np.float32)
    blocks = [range(at, min(at + _BLOCK, count)) for at in range(0, count, _BLOCK)]
    pool = ThreadPoolExecutor(usable_cores())
    try:
        for members, rows in zip(blocks, pool.map(block, blocks), strict=True):
            report(Progress("Comparing", (members.stop / count) ** 2))
            for k, row in zip(members, rows, strict=True):
                found[k * (k - 1) // 2 :][:k] = row[:k]
    finally:
        pool.shutdown(cancel_futures=True)
    return found
