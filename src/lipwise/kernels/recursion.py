"""The recursion of dynamic time warping, for many templates side by side.

A row belongs to a frame of the query. It holds a column for each frame of the templates, and in
each column a lane for each template, so that every operation runs over neighbouring numbers.
"""

import numpy as np

from lipwise.kernels.compiling import Kernel

REACH = 2  # rows and columns that a move may go back; a row of totals starts with so many spare
UNTAGGED, MOVES, STARTS = range(3)  # what is noted of the best path into each cell


def _offer(
    totals: np.ndarray,
    sources: np.ndarray,
    costs: np.ndarray,
    weight: np.float32,
    passed: np.ndarray,
    passed_weight: np.float32,
    tags: np.ndarray,
    source_tags: np.ndarray,
) -> None:
    """Lower each total to what one move would make it. On a tie, the earlier move stays."""
    offers = sources + passed_weight * passed + weight * costs
    if len(tags):
        np.copyto(tags, source_tags, where=offers < totals)
    np.minimum(totals, offers, out=totals)


def _offer_loop(
    totals: np.ndarray,
    sources: np.ndarray,
    costs: np.ndarray,
    weight: np.float32,
    passed: np.ndarray,
    passed_weight: np.float32,
    tags: np.ndarray,
    source_tags: np.ndarray,
) -> None:
    if len(tags):
        for k in range(len(totals)):
            offer = sources[k] + passed_weight * passed[k] + weight * costs[k]
            tag, source_tag = tags[k], source_tags[k]
            tags[k] = source_tag if offer < totals[k] else tag
    for k in range(len(totals)):
        offer = sources[k] + passed_weight * passed[k] + weight * costs[k]
        totals[k] = offer if offer < totals[k] else totals[k]


def _sweep(
    costs: np.ndarray,
    corner: tuple[int, int],
    rows: tuple[int, int],
    moves: np.ndarray,
    weights: np.ndarray,
    totals: np.ndarray,
    tags: np.ndarray,
    tagging: int,
    numbers: np.ndarray,
    last: np.ndarray,
    ends: np.ndarray,
) -> None:
    """Fill `rows` of the totals, in the columns that `costs` covers.

    `costs` has its first cell at the row and column `corner`. Each of `moves` is the rows and the
    columns that it goes back, and whether it passes through the cell above; `weights` are those of
    the cell reached and of the cell passed. `totals` and `tags` are rings of rows. `numbers` has a
    row full of each move's number. With `STARTS`, a path may begin in any row, and `ends` receives
    each row's total and start at `last`, the place of each lane's last column.
    """
    lanes, width = len(last), costs.shape[1]
    left, tagged = (corner[1] + REACH) * lanes, int(tagging != UNTAGGED)
    for i in range(rows[0], rows[1]):
        row, tag_row, cost = totals[i % len(totals)], tags[i % len(tags)], costs[i - corner[0]]
        row[:] = np.inf
        if corner[1] == 0 and (i == 0 or tagging == STARTS):
            for lane in range(lanes):
                row[left + lane] = cost[lane]
            tag_row[left : left + lanes] = i
        for move in range(len(moves)):
            up, back = moves[move, 0], moves[move, 1] * lanes
            if up > i:
                continue
            source, passed = totals[(i - up) % len(totals)], costs[i - corner[0] - moves[move, 2]]
            source_tags = numbers[move] if tagging == MOVES else tags[(i - up) % len(tags)]
            run = width if up else lanes  # along a row, each column waits for the one before
            for at in range(0, width, run):
                to, come = left + at, left + at - back
                _offer(
                    row[to : to + run],
                    source[come : come + run],
                    cost[at : at + run],
                    weights[move, 0],
                    passed[at : at + run],
                    weights[move, 1],
                    tag_row[to : to + run * tagged],
                    source_tags[come : come + run],
                )
        if tagging == STARTS:
            for lane in range(lanes):
                ends[0, i, lane], ends[1, i, lane] = row[last[lane]], tag_row[last[lane]]


sweep = Kernel(_sweep, {_offer: _offer_loop})
