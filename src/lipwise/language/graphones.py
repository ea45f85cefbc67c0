"""Which phones each letter of a word stands for, found by expectation-maximisation."""

from collections import defaultdict
from collections.abc import Callable, Sequence

import numpy as np

MAX_WIDTH = 4  # phones for one letter

_SAMPLE = 12_000  # entries that EM sees; more do not change the alignments
_ROUNDS = 8
_UNSEEN = 1e-9  # the weight of a graphone that the sample lacks
_UNEVEN = 0.3  # weighs a letter that has no phone or several; small lexicons overfit without it
_BATCH = 2000  # entries
_TABLED = 1 << 20  # codes

Pair = tuple[Sequence[int], Sequence[int]]  # letters, numbered from 0, and phones, from 1


def align(pairs: Sequence[Pair], base: int) -> tuple[np.ndarray, np.ndarray]:
    """Every letter of the entries that can be aligned, end to end; and where each entry ends.

    A row is a letter and then its phones, padded with 0. Phones are numbered below `base`.
    """
    needs = np.array([-(-len(phones) // len(letters)) for letters, phones in pairs])
    # A few abbreviations are not worth a wider search, but a syllabary is.
    width = int(np.clip(np.quantile(needs, 0.97, method="higher"), 2, MAX_WIDTH))
    pairs = [pair for pair, need in zip(pairs, needs, strict=True) if need <= width]
    if not pairs:
        return np.zeros((0, 1 + width), np.int64), np.zeros(0, np.int64)
    prior = np.where(np.arange(width + 1) == 1, 1, _UNEVEN)[:, None]
    sample = [_codes(batch, base, width) for batch in _batches(pairs[:: 1 + len(pairs) // _SAMPLE])]
    known = np.unique(np.concatenate([np.unique(codes) for codes in sample]))
    place = _finder(known)
    sample = list(map(place, sample))
    weight = np.ones(len(known))
    for _ in range(_ROUNDS):
        counts = np.zeros(len(known))
        for at in sample:
            np.add.at(counts, at.ravel(), _posteriors(weight[at] * prior[..., None]).ravel())
        weight = np.maximum(counts / counts.sum(), _UNSEEN)
    paths = []
    for batch in _batches(pairs):
        codes = _codes(batch, base, width)
        at = np.minimum(place(codes), len(known) - 1)
        weights = np.where(known[at] == codes, weight[at], _UNSEEN) * prior[..., None]
        paths.append(_best(codes, weights))
    rest, phones = np.concatenate([path.ravel() for path in paths]), []
    for _ in range(width):
        rest, phone = np.divmod(rest, base)
        phones.append(phone)
    lengths = np.concatenate([np.full(len(path), path.shape[1]) for path in paths])
    return np.column_stack([rest, *phones]), np.cumsum(lengths)


def _finder(known: np.ndarray) -> Callable[[np.ndarray], np.ndarray]:
    """Where codes belong among the `known`. An alphabet's are few enough to look up in a table."""
    if known[-1] > _TABLED:
        return known.searchsorted
    table = known.searchsorted(np.arange(known[-1] + 1))
    return lambda codes: table.take(codes, mode="clip")


def _batches(pairs: Sequence[Pair]) -> list[list[Pair]]:
    """Entries of one shape go through the recursions side by side."""
    shapes = defaultdict(list)
    for pair in pairs:
        shapes[len(pair[0]), len(pair[1])].append(pair)
    return [same[n : n + _BATCH] for same in shapes.values() for n in range(0, len(same), _BATCH)]


def _codes(batch: list[Pair], base: int, width: int) -> np.ndarray:
    """[letter, k, j, entry]: the graphone in which that letter takes k phones, from phone j on."""
    letters, phones = (np.array(side, np.int64).T for side in zip(*batch, strict=True))
    chunks = np.zeros((width + 1, len(phones) + 1, len(batch)), np.int64)
    for k in range(width):
        chunks[k + 1 :, : len(phones[k:])] += phones[k:] * base**k
    return letters[:, None, None] * base**width + chunks


def _posteriors(weights: np.ndarray) -> np.ndarray:
    letters, kinds, places, entries = weights.shape
    forward, backward = np.zeros((2, letters + 1, places + kinds, entries))
    forward[0, 0] = backward[letters, places - 1] = 1
    for i in range(letters):
        for k in range(kinds):
            forward[i + 1, k : k + places] += forward[i, :places] * weights[i, k]
    through = np.empty_like(weights)
    for i in reversed(range(letters)):
        for k in range(kinds):
            through[i, k] = weights[i, k] * backward[i + 1, k : k + places]
        backward[i, :places] = through[i].sum(0)
    return through * forward[:-1, None, :places] / np.maximum(backward[0, 0], 1e-300)


def _best(codes: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """(entries, letters): the graphones on the likeliest path."""
    letters, kinds, places, entries = weights.shape
    # Whole numbers, so that the tie between the two letters of "ll" always goes the same way.
    scores = np.round(np.log(weights) * 1000)
    best = np.full((places + kinds, entries), -np.inf)
    best[places - 1] = 0
    choices = np.empty((letters, places, entries), np.int64)
    for i in reversed(range(letters)):
        options = scores[i] + np.stack([best[k : k + places] for k in range(kinds)])
        choices[i], best[:places] = options.argmax(0), options.max(0)
    path, place, each = [], np.zeros(entries, np.int64), np.arange(entries)
    for i in range(letters):
        taken = choices[i, place, each]
        path.append(codes[i, taken, place, each])
        place += taken
    return np.column_stack(path)
