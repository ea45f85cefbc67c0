"""Several examples of a word, aligned and averaged into one template."""

from collections.abc import Sequence

import numpy as np

from lipwise.kernels.dtw import Bank, Template, Warping

_ROUNDS = 3
_TRIED = 16  # examples, at most, as the one to start from


def average(examples: Sequence[np.ndarray], distance: str = "euclidean") -> Template:
    """The mean and variance of the frames that align to each frame (Petitjean et al., 2011).

    It starts from the example nearest to the others, and keeps that one's length. Each example
    has an equal say in each frame. The variances are as found, so one example gives zeros.
    """
    examples = [np.asarray(example, np.float32) for example in examples]
    if len(examples) == 1:
        return Template(examples[0], np.zeros_like(examples[0]))
    bank = Bank(examples, distance)
    means = min(
        examples[:: len(examples) // _TRIED + 1], key=lambda each: bank.distances(each).sum()
    )
    for _ in range(_ROUNDS):
        warped = np.zeros((len(examples), *means.shape), np.float32)
        for frames, example, (_, path) in zip(
            warped, examples, bank.align(means, Warping()), strict=True
        ):
            starts = np.flatnonzero(np.diff(path[:, 0], prepend=-1))
            frames[:] = np.add.reduceat(example[path[:, 1]], starts)
            frames /= np.bincount(path[:, 0])[:, None]
        means = warped.mean(0)
    return Template(means, warped.var(0))
