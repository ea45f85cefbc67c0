"""The candidates for words: every span of a few intervals between syllable-like landmarks."""

from dataclasses import dataclass

import numpy as np

from lipwise.explore.embedding import Downsampling, Embedder
from lipwise.explore.speech import RATE, Speech, nearby
from lipwise.kernels.segments import Arcs, best_arcs
from lipwise.kernels.subsequence import peaks

_INTERVALS = 6  # in a word, at most
_FRAMES = (3, 1.1 * RATE)  # in a word of several intervals
_POINTS, _WIDTH = 6, 24  # of its embedding
_USUAL = 0.21 * RATE  # frames in a syllable of ordinary speech
_WORD = 13  # and in its words
_SLOWEST = 2.2
_BATCH = 16_384  # candidates embedded at a time

# The odds of a word boundary at a landmark, in the unit of a cluster's cost. Set on four corpora.
_ODDS = 0.5
_CHANGE, _FALL, _LEVEL, _DEPTH = 3.0, 1.3, -0.8, 1.15
_HOPELESS = -3.5
_SHORT, _LONG, _VOWELLESS = 1.7, 2.5, 4.2  # and what is taken off for a word that is so
_SLOWNESS = 7.0  # and for each landmark, for each factor of e by which the speech is slow


@dataclass(frozen=True)
class Lattice:
    """Candidates are in the order of their ends. Each utterance has a way through them."""

    arcs: Arcs
    spans: np.ndarray  # (candidates, 2) frames of the speech
    vectors: np.ndarray  # (candidates, size + 1) each embedding, of length 1, followed by 1
    bonus: np.ndarray  # (candidates,) for a likely word, in frames times squared distance
    slowness: float = 1.0  # of the speech, against the ordinary

    @property
    def frames(self) -> np.ndarray:
        return np.diff(self.spans)[:, 0].astype(np.float32)

    @property
    def utterances(self) -> list[slice]:
        """The candidates of each."""
        return list(map(slice, self.arcs.bounds[:-1].tolist(), self.arcs.bounds[1:].tolist()))

    @classmethod
    def of(cls, speech: Speech, embedder: Embedder | None = None) -> "Lattice":
        """An `embedder` is given the passages' own frames; by default they are downsampled."""
        slowness = _slowness(speech)
        marks, owners, odds = _landmarks(speech, _ODDS - _SLOWNESS * np.log(slowness))
        lasts = np.arange(len(marks)).repeat(_INTERVALS)
        firsts = lasts - np.tile(np.arange(_INTERVALS, 0, -1), len(marks))
        frames = marks[lasts] - marks[firsts.clip(0)]
        fits = (frames >= _FRAMES[0]) & (frames <= _FRAMES[1]) | (lasts - firsts == 1)
        fits &= (firsts >= 0) & (owners[firsts.clip(0)] == owners[lasts])
        firsts, lasts, frames = firsts[fits], lasts[fits], frames[fits]
        bounds = np.searchsorted(owners[lasts], np.arange(len(speech.bounds)))
        start = np.searchsorted(owners, owners[lasts])
        arcs = Arcs(firsts - start, lasts - start, bounds)
        spans = np.stack([marks[firsts], marks[lasts]], 1)
        stretch = np.log(frames / (_WORD * slowness))
        bonus = odds[lasts] - np.where(stretch < 0, _SHORT, _LONG) * stretch**2
        bonus -= _VOWELLESS * _faintness(speech, spans)
        vectors = _embedded(speech, spans, embedder)
        return cls(arcs, spans, vectors, bonus.astype(np.float32), slowness)

    def likeliest(self) -> np.ndarray:
        """Which candidates are words, going by the landmarks alone."""
        return best_arcs(self.arcs, -self.bonus)


def _landmarks(speech: Speech, usual: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The frame, utterance and odds of each, with both ends of every utterance.

    A landmark is where the frames change the most. It is likely if the sonority falls there into a
    valley, as it does where a syllable begins with a consonant.
    """
    marks, odds = [], []
    for first, stop in zip(speech.bounds[:-1], speech.bounds[1:], strict=True):
        values = np.pad(speech.values[first:stop], ((2, 2), (0, 0)), "edge")
        pairs = values[1:] + values[:-1]
        change = np.square(pairs[2:] - pairs[:-2]).sum(1)  # across the start of each frame
        at = peaks(change, 1, 0)
        at = at[(at >= 2) & (at <= stop - first - 2)]
        level = nearby(speech.sonority[first:stop], 10, 10)[at]  # column 10 is the landmark's
        depth = np.minimum(level[:, 4:10].max(1), level[:, 11:18].max(1)) - level[:, 10:13].min(1)
        own = usual + _CHANGE * (change[at] / (change.mean() + 1e-9) - 1.2)
        if np.ptp(speech.sonority[first:stop]):
            own += _FALL * np.tanh((level[:, 8:10].mean(1) - level[:, 10:12].mean(1)) / 10)
            own += _LEVEL * (level[:, 10] - level.max(1)) / 10
            own += _DEPTH * (np.log1p(depth.clip(0)) - 1.5)
        marks.append(first + np.concatenate([[0], at[own > _HOPELESS], [stop - first]]))
        odds.append(np.pad(own[own > _HOPELESS], 1))
    owners = np.arange(len(marks)).repeat([len(own) for own in marks])
    return np.concatenate(marks), owners, np.concatenate(odds)


def _slowness(speech: Speech) -> float:
    """Deliberate speech has long syllables, and dips within them that are no edges.

    A list of words with pauses between them is the slowest of all.
    """
    if speech.is_list:
        return _SLOWEST
    vowels = peaks(speech.sonority - speech.sonority.min(), 3, 0)
    gaps = np.diff(vowels)[np.diff(speech.utterance(vowels)) == 0]
    return float(np.clip(gaps.mean() / _USUAL, 1, _SLOWEST)) if len(gaps) else 1.0


def _faintness(speech: Speech, spans: np.ndarray) -> np.ndarray:
    """From 0 for a span with a vowel as strong as those near it, to 2 for one with none."""
    level = np.append(speech.sonority, 0)
    near = nearby(speech.sonority, RATE // 2, RATE // 2).max(1)
    own = speech.utterance(spans[:, 0])
    tops = np.maximum.reduceat(speech.sonority, speech.bounds[:-1])[own]
    short = (
        np.minimum(near[spans.sum(1) // 2], tops) - np.maximum.reduceat(level, spans.ravel())[::2]
    )
    return np.clip(short - 8, 0, 20) / 10


def _embedded(speech: Speech, spans: np.ndarray, embedder: Embedder | None) -> np.ndarray:
    def embed(batch: np.ndarray) -> np.ndarray:
        if not embedder:
            return Downsampling(_POINTS)(speech.values[:, :_WIDTH], batch)
        numbers, own = speech.located(batch)
        whole = np.stack([np.floor(own[:, 0]), np.ceil(own[:, 1])], 1).astype(int)
        present, firsts = np.unique(numbers, return_index=True)
        parts = zip(present, np.split(whole, firsts[1:]), strict=True)
        return np.concatenate([embedder(speech.passages[n].values, each) for n, each in parts])

    vectors = np.ones((len(spans), embed(spans[:1]).shape[1] + 1), np.float32)
    for at in range(0, len(spans), _BATCH):
        vectors[at : at + _BATCH, :-1] = embed(spans[at : at + _BATCH])
    return vectors
