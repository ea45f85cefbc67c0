"""An acoustic model's scores for a recording of any length, made a block at a time."""

from functools import lru_cache
from itertools import pairwise

import numpy as np

from lipwise.frames import VIDEO_RATE, Frames, Span
from lipwise.recognizers.sentences.reader import Opened
from lipwise.recognizers.sentences.system import System
from lipwise.streams import activity

_FAINT = 0.75  # of the motion that reading takes for speech
# In frames of a reel:
_BLOCK, _CONTEXT = 250, 25  # that are scored at once, and on either side of them
_REST, _MARGIN = 75, 12  # of stillness in which a pause is favoured, less so many beside speech
_FASTEST = 5  # that a word takes on average


class Scores:
    """Those of a span on demand, counted in the acoustic model's frames."""

    def __init__(self, system: System, opened: Opened, span: Span, words: int) -> None:
        long = span.length > 3 * _BLOCK
        cuts = [span.first, *(_rests(system, opened, span, words) if long else ()), span.stop]
        blocks: list[tuple[Span, bool]] = []
        for index, (start, stop) in enumerate(pairwise(cuts)):
            count = max((stop - start) // _BLOCK * long, start < stop)
            own = np.linspace(start, stop, count + 1).round().astype(int).tolist()
            blocks += [(Span(*pair), index % 2 == 1) for pair in pairwise(own)]

        @lru_cache(8)
        def block(index: int) -> Frames:
            own, rest = blocks[index]
            heard = opened.hear(own.widened(_CONTEXT, span))
            if rest:
                # A block is levelled by its loudest part, so one with no speech seems full of it.
                # The pause is made to fit, but words are not barred: they may only be faint.
                pause = heard.values[:, : system.topology.quiet]
                np.maximum(pause, heard.values.max(1, keepdims=True) - system.fit.right, out=pause)
            return heard

        self._block, self.rate = block, block(0).rate
        edges = np.array([*(own.first for own, _ in blocks), span.stop])
        self._edges = (edges * self.rate / VIDEO_RATE).round().astype(int)
        self.whole = Span(*self._edges[[0, -1]].tolist())

    def frames(self, start: int, stop: int) -> Frames:
        parts = []
        for index, (low, high) in enumerate(pairwise(self._edges.clip(start, stop))):
            if low < high:
                block = self._block(index)
                parts.append(block.values[low - block.first : high - block.first])
        values = np.concatenate(parts)
        return Frames(values, np.ones(len(values), np.float32), self.rate, start)


def _rests(system: System, opened: Opened, span: Span, words: int) -> list[int]:
    """Where each long stillness starts and stops; none if the speech is too faint to tell."""
    least = _FAINT * system.manner.motion
    runs = activity.utterances(opened.reel.motion(span), span.first, least, _REST)
    edges = [span.first, *(edge for run in runs for edge in (run.first, run.stop)), span.stop]
    gaps = [(a, b) for a, b in zip(edges[::2], edges[1::2], strict=True) if b - a >= _REST]
    if span.length - sum(b - a for a, b in gaps) < max(_FASTEST * words, 1):
        return []
    # At the recording's own ends there is no word to leave room for.
    inner = ((a + _MARGIN * (a > span.first), b - _MARGIN * (b < span.stop)) for a, b in gaps)
    return [edge for rest in inner for edge in rest]
