"""The front of a network, run over a signal a block at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache

import numpy as np

from lipwise.frames import CROP, VIEW, Frames, Span
from lipwise.streams.signal import Signal

_BLOCK = 40  # frames encoded in one run: enough to be efficient, few enough to stay in cache
_REACHES = 8  # in a block, at the least, so that the overlap between blocks stays small
_KEPT_BLOCKS = 16
_VIEW = slice((CROP - VIEW) // 2, (CROP + VIEW) // 2)


def network_view(crops: np.ndarray) -> np.ndarray:
    """The middle of each crop, as a batch of one clip."""
    return np.ascontiguousarray(crops[None, :, _VIEW, _VIEW])


@dataclass(frozen=True)
class Encoder:
    """A signal's frames to vectors: one for every `stride`, which sees `reach` on either side."""

    graph: Callable[[np.ndarray], list[np.ndarray]]  # gives one batch of one clip
    reach: int  # a multiple of the stride
    stride: int = 1
    prepare: Callable[[np.ndarray], np.ndarray] = network_view  # makes the graph's input
    hushed: bool = False  # it is sound, and is heard as if silence lay before and after it

    def __call__(self, values: np.ndarray) -> np.ndarray:
        """(time / stride, dimension) float32, rounded up."""
        return self.graph(self.prepare(values))[0][0]


class Encoded:
    """A signal's frames on demand. Neighbouring words share the work, and memory stays bounded."""

    def __init__(self, signal: Signal, encoder: Encoder) -> None:
        stride = encoder.stride
        self._size = size = max(_BLOCK, _REACHES * encoder.reach // stride)

        @lru_cache(_KEPT_BLOCKS)
        def block(index: int) -> tuple[np.ndarray, np.ndarray]:
            start, stop = index * size * stride, (index + 1) * size * stride
            low = max(start - encoder.reach, 0)
            values, weights = signal.read(low, min(stop + encoder.reach, len(signal)))
            weights = weights[start - low : stop - low : stride]
            if encoder.hushed:
                before = encoder.reach - (start - low)
                after = max(start + len(weights) * stride + encoder.reach - len(signal), 0)
                held = np.pad(
                    values.reshape(-1), np.multiply((before, after), values[0].size), "edge"
                )
                values, low = held.reshape(-1, values[0].size), low - before
            return encoder(values)[(start - low) // stride :][: len(weights)], weights

        self.signal, self._block = signal, block
        self.rate, self._length = signal.rate / stride, -(-len(signal) // stride)

    def __len__(self) -> int:
        return self._length

    def span(self, start: float | None = None, end: float | None = None) -> Span:
        """Counted in the signal's frames."""
        return self.signal.span(start, end)

    def frames(self, start: int, stop: int) -> Frames:
        """Those of the frames from `start` up to `stop` that exist."""
        start, stop, size = max(start, 0), min(stop, len(self)), self._size
        blocks = [self._block(index) for index in range(start // size, -(-stop // size))]
        wanted = slice(start % size, start % size + stop - start)
        values, weights = (np.concatenate(parts)[wanted] for parts in zip(*blocks, strict=True))
        return Frames(values, weights, self.rate, start)
