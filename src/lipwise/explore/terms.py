"""Term discovery: stretches that seem to be the same word, found with no labels."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from lipwise.explore.embedding import Downsampling, main_axes
from lipwise.explore.landmarks import changes
from lipwise.explore.speech import own_frames
from lipwise.kernels.distances import unit
from lipwise.kernels.dtw import Bank
from lipwise.results import OnProgress, Progress, ignore
from lipwise.streams.features import Passage

_SECONDS = (0.4, 1.0)  # of a candidate
_ALONE = (0.2, 1.5)  # of one that is a whole utterance
_WIDTH, _POINTS, _SIZE = 48, 8, 96  # principal components of a frame, and of its embedding
_SAMPLE = 4096  # rows from which principal components are found
_CHUNK = 4096  # candidates worked on at a time
_PARTS = 4  # of the speakers, each searched by itself
_NEAREST = 10  # in each part
_LIST, _PROBES = 48, 16  # candidates in a list of the index, and lists searched
_CELL = 0.3  # seconds within which matches count as one before rescoring
_RESCORED, _KEPT = 16, 8  # pairs for each second of speech, at most
_OWN = 0.25  # the share of those that is for one speaker's own pairs
_LONGER = 0.15  # added to a score for each e-fold of length, since short stretches match by chance
_LEAST, _SURE = 0.42, 0.55  # the score of a pair that is kept, and of one that makes a cluster
_SAME = 0.8  # the share of their joint length on which two stretches are one token
_LINKS = 8  # a pair joins two tokens only if it is among so many best of both


class Pairs(NamedTuple):
    """The best come first."""

    stretches: (
        np.ndarray
    )  # (count, 2, 3) of each side, the passage's number, the first and the stop
    scores: np.ndarray  # (count,)
    across: np.ndarray  # (count,) whether its speakers differ or, with no names, its recordings


class _Speech(NamedTuple):
    """The utterances end to end, and the candidates in them."""

    values: np.ndarray
    spans: np.ndarray  # (candidates, 2) in `values`
    utterances: np.ndarray  # the number of each one's utterance
    sources: np.ndarray  # and of its speaker
    places: np.ndarray  # (candidates, 3) as in `Pairs`


def sources(passages: Sequence[Passage]) -> np.ndarray:
    """A number for each passage's speaker or, where that is not known, for its recording."""
    numbers: dict[object, int] = {}
    return np.array([numbers.setdefault(p.speaker or p.path, len(numbers)) for p in passages], int)


def pairs(passages: Sequence[Passage], progress: OnProgress = ignore) -> Pairs:
    """No two of them overlap on both sides. There are none if nothing is said twice."""
    speech = _speech(passages)
    if speech is None:
        return Pairs(np.empty((0, 2, 3), int), np.empty(0), np.empty(0, bool))
    rate = passages[0].rate
    seconds = len(speech.values) / rate
    ends, likeness = _neighbours(speech, rate, progress)
    across = np.not_equal(*speech.sources[ends].T)
    chosen = _best(likeness, across, _RESCORED * seconds)
    ends, across = ends[chosen], across[chosen]
    shorter = np.diff(speech.spans[ends]).min((1, 2)) / rate
    scores = 1 - _distances(speech, ends, progress) + _LONGER * np.log(shorter)
    order = np.argsort(-scores, kind="stable")[: np.count_nonzero(scores >= _LEAST)]
    order = order[_distinct(speech, ends[order])]
    order = order[_best(scores[order], across[order], _KEPT * seconds)]
    return Pairs(speech.places[ends[order]], scores[order], across[order])


def terms(
    passages: Sequence[Passage], progress: OnProgress = ignore
) -> list[tuple[int, int, int, int]]:
    """The passage's number, the first frame, the stop and the cluster of each token, in order.

    Clusters are the connected components of the surest pairs, and 0 has the most tokens. Tokens
    do not overlap, and what is said only once has none.
    """
    found = pairs(passages, progress)
    owners = [np.full(len(passage.values), -1, np.int32) for passage in passages]
    tokens: list[list[int]] = []
    links, parents = Counter[int](), list[int]()

    def token(stretch: list[int]) -> int | None:
        """The one that it is; -1 if its place is free, and None if it lies across another."""
        number, first, stop = stretch
        if owners[number][first:stop].max() < 0:
            return -1
        owner = max(int(owners[number][(first + stop) // 2]), 0)
        there, *edges = tokens[owner]
        joint = max(stop, edges[1]) - min(first, edges[0])
        return owner if there == number and _overlap(stretch[1:], edges) >= _SAME * joint else None

    def root(node: int) -> int:
        while parents[node] != node:
            parents[node] = parents[parents[node]]
            node = parents[node]
        return node

    for sides in found.stretches[found.scores >= _SURE].tolist():
        ends = [end for end in map(token, sides) if end is not None]
        if len(ends) < 2:
            continue
        for side, (number, first, stop) in enumerate(sides):
            if ends[side] < 0:
                ends[side] = owners[number][first:stop] = len(tokens)
                tokens.append(sides[side])
                parents.append(ends[side])
        links.update(ends)
        if max(links[end] for end in ends) <= _LINKS:
            parents[root(ends[0])] = root(ends[1])
    roots = [root(node) for node in range(len(tokens))]
    clusters = {r: k for k, (r, size) in enumerate(Counter(roots).most_common()) if size > 1}
    placed = zip(tokens, roots, strict=True)
    return sorted((n, first, stop, clusters[r]) for (n, first, stop), r in placed if r in clusters)


def labelled_pairs(
    passages: Sequence[Passage], words: np.ndarray, labels: Sequence[str], seed: int
) -> Pairs:
    """Pairs drawn among the sayings of each label. `words` are one stretch of each passage."""
    rng, voices, sayings = np.random.default_rng(seed), sources(passages), defaultdict(list)
    for number, label in enumerate(labels):
        sayings[label].append(number)
    drawn = set[tuple[int, int]]()
    for group in map(np.array, sayings.values()):
        for one in group:
            others = rng.choice(group, min(len(group), 16 * _LINKS), replace=False)
            own = voices[others] == voices[one]
            mates = others[own & (others != one)][
                : round(_LINKS * _OWN) if (~own).any() else _LINKS
            ]
            drawn.update((min(one, k), max(one, k)) for k in (*others[~own][:_LINKS], *mates))
    ends = rng.permutation(np.array(sorted(drawn), int).reshape(-1, 2))
    return Pairs(words[ends], np.ones(len(ends)), np.not_equal(*voices[ends].T))


def _speech(passages: Sequence[Passage]) -> _Speech | None:
    parts, rows, at = [], [], 0
    each = zip(passages, sources(passages), own_frames(passages), strict=True)
    for number, (passage, source, own) in enumerate(each):
        spoken = passage.utterances.clip(*own)
        for first, stop in spoken[spoken[:, 0] < spoken[:, 1]]:
            parts.append(passage.values[first:stop])
            spans = _candidates(parts[-1], passage.rate)
            labels = np.broadcast_to((len(parts), source, number), (len(spans), 3))
            rows.append(np.hstack([spans + at, labels, spans + first]))
            at += stop - first
    if not any(map(len, rows)):
        return None
    table = np.concatenate(rows)
    axes = main_axes(np.concatenate([part[:: at // _SAMPLE + 1] for part in parts]), _WIDTH)
    values = np.concatenate([part @ axes for part in parts])
    return _Speech(values, table[:, :2], table[:, 2], table[:, 3], table[:, 4:])


def _candidates(values: np.ndarray, rate: float) -> np.ndarray:
    marks = changes(values, rate)
    lengths = (marks - marks[:, None]) / rate
    fits = (lengths >= _SECONDS[0]) & (lengths <= _SECONDS[1])
    fits[0, -1] = _ALONE[0] <= lengths[0, -1] <= _ALONE[1]
    return marks[np.argwhere(fits)]


def _embedded(speech: _Speech) -> np.ndarray:
    embed, spans = Downsampling(_POINTS), speech.spans
    sample = embed(speech.values, spans[:: len(spans) // _SAMPLE + 1])
    axes = main_axes(sample, _SIZE)
    chunks = np.split(spans, range(_CHUNK, len(spans), _CHUNK))
    return np.concatenate([unit(embed(speech.values, chunk) @ axes) for chunk in chunks])


def _index(vectors: np.ndarray) -> Any:
    """Its lists keep one length and a graph finds them, so a search hardly slows as it grows."""
    import faiss

    size = vectors.shape[1]
    if len(vectors) < 4 * _LIST * _PROBES:
        index: Any = faiss.IndexFlatIP(size)
    else:
        centres = faiss.IndexHNSWFlat(size, 16, faiss.METRIC_INNER_PRODUCT)
        for centre in vectors[::_LIST]:  # one by one, or threads would build it in any order
            centres.add(centre[None])
        index = faiss.IndexIVFFlat(centres, size, centres.ntotal, faiss.METRIC_INNER_PRODUCT)
        index.nprobe = _PROBES
    index.add(vectors)
    return index


def _neighbours(
    speech: _Speech, rate: float, progress: OnProgress
) -> tuple[np.ndarray, np.ndarray]:
    """(count, 2) candidates in different utterances, and the cosine of their embeddings."""
    vectors, utterances = _embedded(speech), speech.utterances
    # The nearest of all would be the speaker's own. One long recording is parted by time.
    several = speech.sources.min() < speech.sources.max()
    parts = speech.sources % _PARTS if several else np.arange(len(vectors)) * _PARTS // len(vectors)
    cells, found = (speech.spans.mean(1) / (_CELL * rate)).astype(int), []
    for part in np.unique(parts):
        members = np.flatnonzero(parts == part)
        index = _index(vectors[members])
        for at in range(0, len(vectors), _CHUNK):
            progress(Progress("Finding pairs", (part + at / len(vectors)) / _PARTS))
            likeness, near = index.search(vectors[at : at + _CHUNK], _NEAREST)
            apart = utterances[members[near]] != utterances[at : at + _CHUNK, None]
            row, rank = np.nonzero(apart & (near >= 0))
            ends = np.sort(np.stack([at + row, members[near[row, rank]]], 1))
            found.append(_likest(ends, likeness[row, rank], cells))
    ends, likeness = map(np.concatenate, zip(*found, strict=True))
    return _likest(ends, likeness, cells)


def _likest(
    ends: np.ndarray, likeness: np.ndarray, cells: np.ndarray
) -> tuple[np.ndarray, np.ndarray]:
    """One pair for each two cells."""
    order = np.argsort(-likeness, kind="stable")
    keys = cells[ends[order]] @ (1 << 32, 1)
    order = order[np.unique(keys, return_index=True)[1]]
    return ends[order], likeness[order]


def _best(scores: np.ndarray, across: np.ndarray, count: float) -> np.ndarray:
    """The places of the highest scores, in order. Each kind of pair has its own share."""
    order = np.argsort(-scores, kind="stable")
    across = across[order]
    own = _OWN if 0 < across.sum() < len(across) else float(not across.any())
    allowed = count * np.where(across, 1 - own, own)
    return order[np.where(across, across.cumsum(), (~across).cumsum()) <= np.ceil(allowed)]


def _distances(speech: _Speech, ends: np.ndarray, progress: OnProgress) -> np.ndarray:
    found, order = np.empty(len(ends), np.float32), np.argsort(ends[:, 0], kind="stable")
    groups = np.split(order, np.flatnonzero(np.diff(ends[order, 0])) + 1) if len(ends) else []
    for done, group in enumerate(groups):
        if done % 256 == 0:
            progress(Progress("Comparing pairs", done / len(groups)))
        spans = speech.spans[[ends[group[0], 0], *ends[group, 1]]]
        query, *others = (speech.values[first:stop] for first, stop in spans)
        found[group] = Bank(others, "dot").distances(query)
    return found


def _distinct(speech: _Speech, ends: np.ndarray) -> np.ndarray:
    """Whether each pair is clear, on one side at least, of every such pair before it."""
    taken: dict[tuple[int, int], list[list[list[int]]]] = defaultdict(list)
    clear = np.zeros(len(ends), bool)
    rows = zip(speech.utterances[ends].tolist(), speech.spans[ends].tolist(), strict=True)
    for index, ((one, other), sides) in enumerate(rows):
        if all(min(map(_overlap, sides, rival)) <= 0 for rival in taken[one, other]):
            taken[one, other].append(sides)
            clear[index] = True
    return clear


def _overlap(one: Sequence[int], other: Sequence[int]) -> int:
    return min(one[1], other[1]) - max(one[0], other[0])
