"""Which contexts of a unit share a state: decision trees (Young, Odell and Woodland, 1994).

The questions come from clustering the units by their sound, so they suit any language.
"""

import heapq
from dataclasses import replace

import numpy as np

from lipwise.recognizers.sentences.topology import Topology, Tying

_FLOOR = 0.05  # of the variance of all the frames


def tied(
    topology: Topology, contexts: np.ndarray, sums: np.ndarray, most: int, least_frames: float
) -> Topology:
    """Split into at most `most` states. Each of `contexts` has its `sums` of `powers`."""
    floor = _FLOOR * _variance(sums.sum(0))
    roots, units = int(topology.sizes.sum()), len(topology.units)
    by_unit = np.zeros((units, sums.shape[1]))
    np.add.at(by_unit, np.arange(units).repeat(topology.sizes)[contexts[:, 0]], sums)
    questions = _questions(by_unit, floor)
    # (sides and questions, contexts)
    answers = np.concatenate([questions[:, contexts[:, 1]], questions[:, contexts[:, 2]]])
    members = [np.flatnonzero(contexts[:, 0] == root) for root in range(roots)]
    splits: dict[int, tuple[int, int]] = {}
    queue: list[tuple[float, int, int]] = []

    def consider(node: int) -> None:
        own = sums[members[node]]
        whole, yes = own.sum(0), answers[:, members[node]] @ own
        gains = _fit(yes, floor) + _fit(whole - yes, floor) - _fit(whole, floor)
        gains *= np.minimum(yes[:, -1], whole[-1] - yes[:, -1]) >= least_frames
        if gains.max() > sums.shape[1]:  # Akaike's price for as many new parameters
            heapq.heappush(queue, (-gains.max(), node, int(gains.argmax())))

    for root in range(roots):
        consider(root)
    while queue and roots + len(splits) < most:
        _, node, question = heapq.heappop(queue)
        splits[node], own = (question, len(members)), members[node]
        for answer in (False, True):
            members.append(own[answers[question, own] == answer])
            consider(len(members) - 1)

    asked, side, onward = np.full(len(members), -1), *np.zeros((2, len(members)), int)
    for node, (question, child) in splits.items():
        (side[node], asked[node]), onward[node] = divmod(question, len(questions)), child
    onward[asked < 0] = topology.quiet + np.arange(roots + len(splits))
    moves = np.full((topology.quiet + roots + len(splits), 2), np.log(0.5))
    return replace(topology, tying=Tying(asked, side, onward, questions), moves=moves)


def _variance(sums: np.ndarray) -> np.ndarray:
    squares, values = np.split(sums[..., :-1] / np.maximum(sums[..., -1:], 1e-6), 2, -1)
    return squares - values**2


def _fit(sums: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """The log likelihood of frames under their own Gaussian, less a constant for each."""
    return -sums[..., -1] * np.log(np.maximum(_variance(sums), floor + 1e-9)).sum(-1) / 2


def _questions(sums: np.ndarray, floor: np.ndarray) -> np.ndarray:
    """Each unit, the edge of the word, and every group that arises as the nearest are merged."""
    found = list(np.eye(len(sums) + 1, dtype=bool))
    groups, sums = found[:-1], sums / np.maximum(sums[:, -1:], 1e-6)
    while len(groups) > 2:
        own = _fit(sums, floor)
        loss = own[:, None] + own - _fit(sums[:, None] + sums, floor)
        np.fill_diagonal(loss, np.inf)
        kept, gone = sorted(np.unravel_index(loss.argmin(), loss.shape))
        groups[kept], sums[kept] = groups[kept] | groups.pop(gone), sums[kept] + sums[gone]
        sums = np.delete(sums, gone, 0)
        found.append(groups[kept])
    return np.array(found)
