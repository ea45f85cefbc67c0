"""Subsequence time warping: where in a long run of frames a short query is matched best.

Each query frame takes one frame of the run, 0, 1 or 2 after the last, and never the same one three
times. So a query of n frames matches n / 2 to 2n - 1, every path has n cells, and the greatest
total is also the greatest mean. A row needs only earlier rows, and NumPy fills it in four calls;
`dtw.Bank`, which runs across many templates, is ten times slower for one.
"""

import numpy as np

WALL = 2  # frames running that no path can step over


def totals(query: np.ndarray, frames: np.ndarray, walls: np.ndarray) -> np.ndarray:
    """For each frame, the greatest sum of dot products along a path that ends there.

    No path takes the frames whose indices are `walls`. Without a path the sum is minus infinity.
    """
    return _last_row(query @ frames.T, walls)


def lengths(query: np.ndarray, stretches: np.ndarray, walled: np.ndarray) -> np.ndarray:
    """The frames in the best path that ends where each stretch ends.

    `stretches` is (count, time, width), and `walled` (count, time). Of equal paths, the shortest.
    """
    count, time, width = stretches.shape
    rows = np.full((len(query), count, time + WALL), -np.inf, np.float32)
    products = (query @ stretches.reshape(-1, width).T).reshape(-1, count, time)
    rows[..., :time] = np.where(walled, -np.inf, products)[::-1, :, ::-1]
    rows[0, :, 1:] = -np.inf  # the rules are the same backwards, where every path starts at once
    sums = _last_row(rows.reshape(len(query), -1), np.empty(0, int)).reshape(count, -1)
    return sums.argmax(1) + 1


def peaks(values: np.ndarray, reach: int, floor: float = -np.inf) -> np.ndarray:
    """The places above `floor` with nothing greater within `reach`; of equal ones, the first."""
    found = np.flatnonzero(values > floor)
    if not (reach and len(found)):
        return found
    most, width = np.pad(values, reach, constant_values=-np.inf), 1
    while width < reach:
        step = min(width, reach - width)
        most, width = np.maximum(most[:-step], most[step:]), width + step
    return found[(values[found] > most[found]) & (values[found] >= most[found + reach + 1])]


def _last_row(rows: np.ndarray, walls: np.ndarray) -> np.ndarray:
    """Overwrites `rows`, each with the totals of the paths that have just moved on."""
    rows[:, walls] = -np.inf
    padded = np.full(rows.shape[1] + 2, -np.inf, np.float32)
    best, one_back, two_back = padded[2:], padded[1:-1], padded[:-2]
    best[:], moved, arriving = rows[0], rows[0], np.empty_like(best)
    for row in rows[1:]:
        np.maximum(one_back, two_back, out=arriving)
        np.maximum(arriving, moved, out=best)
        best += row
        moved = np.add(row, arriving, out=row)
    return best
