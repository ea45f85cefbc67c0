"""The front of a network, run over a signal a block at a time."""

from functools import lru_cache

import numpy as np

from lipwise.frames import CROP, VIEW, Frames
from lipwise.runtime import Graph
from lipwise.streams.signal import Signal

_BLOCK = 40  # frames encoded in one run: enough to be efficient, few enough to stay in cache
_KEPT_BLOCKS = 16
_VIEW = slice((CROP - VIEW) // 2, (CROP + VIEW) // 2)


class Encoder:
    """Mouth crops to a vector for each frame, which depends on `reach` frames on either side."""

    def __init__(self, graph: Graph, reach: int) -> None:
        self._graph, self.reach = graph, reach

    def __call__(self, crops: np.ndarray) -> np.ndarray:
        """(time, CROP, CROP) uint8 to (time, dimension) float32."""
        return self._graph(network_view(crops))[0][0]


def network_view(crops: np.ndarray) -> np.ndarray:
    """The middle of each crop, as a batch of one clip."""
    return np.ascontiguousarray(crops[None, :, _VIEW, _VIEW])


class Encoded:
    """A signal's frames on demand. Neighbouring words share the work, and memory stays bounded."""

    def __init__(self, signal: Signal, encoder: Encoder) -> None:
        @lru_cache(_KEPT_BLOCKS)
        def block(index: int) -> tuple[np.ndarray, np.ndarray]:
            start, stop = index * _BLOCK, min((index + 1) * _BLOCK, len(signal))
            low = max(start - encoder.reach, 0)
            crops, weights = signal.read(low, min(stop + encoder.reach, len(signal)))
            return encoder(crops)[start - low : stop - low], weights[start - low : stop - low]

        self.signal, self._block = signal, block

    def frames(self, start: int, stop: int) -> Frames:
        """Those of the frames from `start` up to `stop` that exist."""
        start, stop = max(start, 0), min(stop, len(self.signal))
        blocks = [self._block(index) for index in range(start // _BLOCK, -(-stop // _BLOCK))]
        wanted = slice(start % _BLOCK, start % _BLOCK + stop - start)
        values, weights = (np.concatenate(parts)[wanted] for parts in zip(*blocks, strict=True))
        return Frames(values, weights, self.signal.rate, start)
