"""Speech as a string of templates, in one pass (Ney, 1984), and the templates that fit it best.

Each frame is given one state of a template. The next frame stays there, moves on or skips a state.
A frame x costs |x - mean|^2 / 2 in its state, with |x| taken as 1.
"""

from collections.abc import Sequence

import numpy as np

from lipwise.kernels.compiling import Kernel

STAY, SKIP = np.float32(0.08), np.float32(0.12)
_FAR = np.float32(1e30)
_CELLS = 1 << 18  # of costs at a time, which stay in cache
_LEAST_FRAMES = 64  # at a time, for the product's sake


class Loop:
    """Templates of which any may follow any, each at its own cost. Threads may share it."""

    def __init__(self, templates: Sequence[np.ndarray], costs: np.ndarray) -> None:
        # Two places before each template hold what enters it, and keep out the one before.
        self._starts = np.cumsum([0, *(len(each) + 2 for each in templates)])
        rows = np.concatenate([np.pad(each, ((2, 0), (0, 0))) for each in templates])
        lifted = np.hstack([-rows, (1 + np.square(rows).sum(1, keepdims=True)) / 2])
        lifted[[self._starts[:-1], self._starts[:-1] + 1], -1] = _FAR
        self._lifted, self._costs = lifted.T.astype(np.float32, "C"), costs.astype(np.float32)

    def read(self, values: np.ndarray, fresh: np.ndarray) -> np.ndarray:
        """The first frame, the stop and the template of each token of the cheapest string.

        `fresh` marks the frames that begin an utterance, of which each must fit some template.
        """
        states = self._lifted.shape[1]
        totals, entered = np.full((2, states), _FAR), np.zeros((2, states), np.int32)
        ends, best = np.empty((len(values), 2), np.int32), np.zeros(1, np.float32)
        step = max(_CELLS // states // 2 * 2, _LEAST_FRAMES)
        frames = np.pad(values, ((0, 0), (0, 1)), constant_values=1)
        costs = np.empty((step, states), np.float32)
        for at in range(0, len(values), step):
            some = frames[at : at + step]
            given = (np.matmul(some, self._lifted, out=costs[: len(some)]), at, fresh)
            _ADVANCE.compiled()(*given, self._starts, self._costs, totals, entered, best, ends)
        tokens, stop, links = [], len(values), ends.tolist()
        while stop:
            first, template = links[stop - 1]
            tokens.append((first, stop, template))
            stop = first
        return np.array(tokens[::-1])


def _advance(
    costs: np.ndarray,
    at: int,
    fresh: np.ndarray,
    starts: np.ndarray,
    entries: np.ndarray,
    totals: np.ndarray,
    entered: np.ndarray,
    best: np.ndarray,
    ends: np.ndarray,
) -> None:
    for frame in range(at, at + len(costs)):
        old, since = totals[frame % 2], entered[frame % 2]
        if fresh[frame]:
            old[:] = _FAR
            best[0] = 0
        for k in range(len(entries)):
            old[starts[k] + 1], since[starts[k] + 1] = best[0] + entries[k], frame
        new, began, own = (
            totals[1 - frame % 2, 2:],
            entered[1 - frame % 2, 2:],
            costs[frame - at, 2:],
        )
        for s in range(len(new)):
            stay, move, skip = old[s + 2] + STAY, old[s + 1], old[s] + SKIP
            stayed, moved, skipped = since[s + 2], since[s + 1], since[s]
            least, first = (move if move < stay else stay), (moved if move < stay else stayed)
            began[s] = skipped if skip < least else first
            new[s] = (skip if skip < least else least) + own[s]
        best[0] = np.inf
        for k in range(len(entries)):
            if new[starts[k + 1] - 3] < best[0]:
                best[0] = new[starts[k + 1] - 3]
                ends[frame, 0], ends[frame, 1] = began[starts[k + 1] - 3], k


_ADVANCE = Kernel(_advance, {})


def aligned(
    values: np.ndarray, tokens: np.ndarray, templates: Sequence[np.ndarray]
) -> tuple[list[np.ndarray], np.ndarray]:
    """Warp each token onto its template, with no limit to the slope. `tokens` are as `read` gives.

    Returns for each template the sum of the frames in each state followed by their number, and for
    each token the mean product of its frames with their states.
    """
    starts, means = np.cumsum([0, *map(len, templates)]), np.concatenate(templates)
    sums, products = np.zeros((len(means), means.shape[1] + 1)), np.empty(len(tokens))
    shape = (2, np.diff(tokens[:, :2]).max() + 1, np.diff(starts).max() + 1)
    lifted = np.hstack([-means, (1 + np.square(means).sum(1, keepdims=True)) / 2])
    given = (values, tokens, starts, lifted.T.astype(np.float32, "C"), np.empty(shape, np.float32))
    _ALIGN.compiled()(*given, sums, products)
    return np.split(sums, starts[1:-1]), products


def _align(
    values: np.ndarray,
    tokens: np.ndarray,
    starts: np.ndarray,
    lifted: np.ndarray,
    space: np.ndarray,
    sums: np.ndarray,
    products: np.ndarray,
) -> None:
    totals, costs, width, aside = space[0], space[1], values.shape[1], STAY / 2
    for token in range(len(tokens)):
        frames, low = values[tokens[token, 0] : tokens[token, 1]], starts[tokens[token, 2]]
        states = starts[tokens[token, 2] + 1] - low
        totals[0, : states + 1] = _FAR
        totals[0, 0] = 0
        for t in range(len(frames)):
            own = costs[t, :states]
            own[:] = 0
            for d in range(width):
                row, value = lifted[d, low : low + states], frames[t, d]
                for s in range(states):
                    own[s] += value * row[s]
            totals[t + 1, 0] = _FAR
            for s in range(states):
                before = min(totals[t, s], min(totals[t, s + 1], totals[t + 1, s]) + aside)
                totals[t + 1, s + 1] = before + own[s] + lifted[width, low + s]
        t, s, total, cells = len(frames), states, 0.0, 0
        while t and s:
            for d in range(width):
                sums[low + s - 1, d] += frames[t - 1, d]
            sums[low + s - 1, width] += 1
            total, cells = total - costs[t - 1, s - 1], cells + 1
            both, up, left = totals[t - 1, s - 1] - aside, totals[t - 1, s], totals[t, s - 1]
            t, s = t - (min(both, up) <= left), s - (both <= up or left < up)
        products[token] = total / cells


_ALIGN = Kernel(_align, {})
