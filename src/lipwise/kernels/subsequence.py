"""Subsequence time warping: where in a long run of frames a short query is matched best.

Each query frame takes one frame of the run, 0, 1 or 2 after the last, and never the same one three
times. So a query of n frames matches n / 2 to 2n - 1, every path has n cells, and the greatest
total is also the greatest mean. A row needs only earlier rows, and NumPy fills it in four calls;
`dtw.Bank`, which runs across many templates, is ten times slower for one.
"""

import numpy as np

WALL = 2  # frames running that no path can step over

_TILE = 4  # BLAS multiplies 20 rows in less time than 19
_PIECE = 1 << 18  # values that are made float32 at a time, and multiplied while they are in cache


def products(query: np.ndarray, frames: np.ndarray) -> np.ndarray:
    """(query frame, frame) dot products. `frames` may be of any type, such as int8."""
    step = max(_PIECE // frames.shape[1] // 64, 1) * 64
    padded = np.zeros((len(query) + -len(query) % _TILE, query.shape[1]), np.float32)
    padded[: len(query)], rows = query, np.empty((len(padded), len(frames)), np.float32)
    for at in range(0, len(frames), step):
        np.matmul(padded, frames[at : at + step].astype(np.float32).T, out=rows[:, at : at + step])
    return rows[: len(query)]


def totals(rows: np.ndarray, walls: np.ndarray | None = None) -> np.ndarray:
    """For each frame, the greatest sum of `products` along a path that ends there.

    No path takes the frames whose indices are `walls`. Without a path the sum is minus infinity.
    `rows` is overwritten.
    """
    if walls is not None:
        rows[:, walls] = -np.inf
    padded = np.full(rows.shape[1] + 2, -np.inf, np.float32)
    best, one_back, two_back = padded[2:], padded[1:-1], padded[:-2]
    best[:], moved, arriving = rows[0], rows[0], np.empty_like(best)
    for row in rows[1:]:
        np.maximum(one_back, two_back, out=arriving)
        np.maximum(arriving, moved, out=best)
        best += row
        moved = np.add(row, arriving, out=row)  # the best of the paths that may stay next
    return best


def lengths(query: np.ndarray, stretches: np.ndarray, walled: np.ndarray) -> np.ndarray:
    """The frames in the best path that ends where each stretch ends.

    `stretches` is (count, time, width), and `walled` (count, time). Of equal paths, the shortest.
    """
    count, time, width = stretches.shape
    rows = np.full((len(query), count, time + WALL), -np.inf, np.float32)
    similar = products(query, stretches.reshape(-1, width)).reshape(-1, count, time)
    rows[..., :time] = np.where(walled, -np.inf, similar)[::-1, :, ::-1]
    rows[0, :, 1:] = -np.inf  # the rules are the same backwards, where every path starts at once
    sums = totals(rows.reshape(len(query), -1)).reshape(count, -1)
    return sums.argmax(1) + 1


def peaks(values: np.ndarray, reach: int, floor: float = -np.inf) -> np.ndarray:
    """The places above `floor` with nothing greater within `reach`; of equal ones, the first."""
    high = values > floor
    if reach:  # this is cheap, and leaves few
        high[1:] &= values[1:] > values[:-1]
        high[:-1] &= values[:-1] >= values[1:]
    found, near = np.flatnonzero(high), np.arange(-reach, reach + 1)
    best = found + near[values.take(found[:, None] + near, mode="clip").argmax(1)]
    return found[np.maximum(best, 0) == found]
