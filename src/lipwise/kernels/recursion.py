"""The recursion of dynamic time warping, for many templates side by side.

A row belongs to a frame of the query. It holds a column for each frame of the templates, and in
each column a lane for each template, so that every operation runs over neighbouring numbers.
"""

import numpy as np

from lipwise.kernels.compiling import Kernel

REACH = 2  # rows and columns that a move may go back; a row of totals starts with so many spare
_LEAST_RUN = 8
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
    run: int,
) -> None:
    """Lower each total to what one move would make it. On a tie, the earlier move stays.

    The sources may be these same totals, `run` places back.
    """
    added = passed_weight * passed + weight * costs
    for at in range(0, len(totals), run):
        offers, lowest = sources[at : at + run] + added[at : at + run], totals[at : at + run]
        if len(tags):
            np.copyto(tags[at : at + run], source_tags[at : at + run], where=offers < lowest)
        np.minimum(lowest, offers, out=lowest)


def _offer_loop(
    totals: np.ndarray,
    sources: np.ndarray,
    costs: np.ndarray,
    weight: np.float32,
    passed: np.ndarray,
    passed_weight: np.float32,
    tags: np.ndarray,
    source_tags: np.ndarray,
    run: int,
) -> None:
    zero = np.float32(0)  # adding it stops LLVM from masking the stores, which is slow on AMD
    if len(tags):
        for k in range(len(totals)):
            offer, total = sources[k] + (passed_weight * passed[k] + weight * costs[k]), totals[k]
            tag, source_tag = tags[k], source_tags[k]
            tags[k] = (source_tag if offer < total else tag) + zero
            totals[k] = (offer if offer < total else total) + zero
        return
    # Within one run nothing overlaps, so it is vectorised. Short ones are not worth parting.
    passes = passed_weight != 0
    step = run if run >= _LEAST_RUN else len(totals)
    for at in range(0, len(totals), step):
        lowest, before, here, above = totals[at : at + step], sources[at:], costs[at:], passed[at:]
        for k in range(len(lowest)):
            added = passed_weight * above[k] + weight * here[k] if passes else weight * here[k]
            offer, total = before[k] + added, lowest[k]
            lowest[k] = (offer if offer < total else total) + zero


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
            _offer(
                row[left : left + width],
                source[left - back : left - back + width],
                cost,
                weights[move, 0],
                passed,
                weights[move, 1],
                tag_row[left : left + width * tagged],
                source_tags[left - back : left - back + width],
                width if up else lanes,
            )
        if tagging == STARTS:
            for lane in range(lanes):
                ends[0, i, lane], ends[1, i, lane] = row[last[lane]], tag_row[last[lane]]


sweep = Kernel(_sweep, {_offer: _offer_loop})
