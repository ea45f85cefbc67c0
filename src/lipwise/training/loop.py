"""The training loop. It knows nothing of words: the task gives it a loss and a validation."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import Tensor

from lipwise.errors import DataError
from lipwise.results import OnProgress, Progress
from lipwise.training.checkpoint import State, restore, weights_of

_WARM_UP = 0.05  # the share of the schedule over which the learning rate rises
_VALIDATIONS = 12  # at most, evenly spaced
_OVERHEAD = 0.04  # the share of the time that validating, or saving, may take
_SAVE_EVERY = 5.0  # seconds, at the least


@dataclass(frozen=True)
class Task:
    loss: Callable[[int], Tensor]  # of the batch with this number
    validate: Callable[[], tuple[float, float]]  # loss and accuracy
    steps: int
    rate: float
    seed: int


class _Chore:
    """Something done between steps, no more often than keeps it a small share of the time."""

    def __init__(self, least_wait: float) -> None:
        self._least_wait, self._next = least_wait, time.monotonic() + least_wait

    def run(self, work: Callable[[], None], *, now: bool = False) -> None:
        if (start := time.monotonic()) >= self._next or now:
            work()
            self._next = start + max((time.monotonic() - start) / _OVERHEAD, self._least_wait)


def fit(state: State, task: Task, deadline: float, checkpoint: Path, report: OnProgress) -> None:
    """Train until the steps or the time run out, and leave the best weights in the network.

    The cosine schedule follows whichever ends sooner, so it always comes all the way down.
    `deadline` is on the clock of `time.monotonic`. A resumed run takes its unspent share of it.
    """
    position, note = state.position, ""
    now = time.monotonic()
    deadline = now + (deadline - now) * (1 - position.done)
    saving, validating = _Chore(_SAVE_EVERY), _Chore(0)
    pace, steps_timed = 0.0, 0  # seconds for a step

    def validate() -> None:
        nonlocal note
        state.network.eval()
        with torch.no_grad():
            loss, accuracy = task.validate()
        note = f"validation {accuracy:.1%}"
        if loss <= position.best_loss:
            position.best_loss, state.best = loss, weights_of(state.network)

    while position.done < 1:
        _step(state, task)
        before, now = now, time.monotonic()
        # The first step is slow, so the mean starts again after it.
        pace += (now - before - pace) / min(max(steps_timed, 1), 50)
        steps_timed += 1
        by_time = (deadline - now) / pace if steps_timed > 1 or now > deadline else math.inf
        steps_left = max(min(task.steps - position.step, by_time), 0)
        stage = int(position.done * _VALIDATIONS)
        position.done = 1 - (1 - position.done) * steps_left / (steps_left + 1)
        if steps_left < 1:
            position.done = 1
        if int(position.done * _VALIDATIONS) > stage:
            # Without a deadline none is skipped, so that the result depends on the seed alone.
            validating.run(validate, now=position.done == 1 or deadline == math.inf)
        saving.run(lambda: state.save(checkpoint))
        report(Progress("Training", position.done, steps_left * pace, note))
    if not state.best:
        raise DataError("training diverged; try another --seed or --arch")
    restore(state.network, state.best)
    state.network.eval()


def _step(state: State, task: Task) -> None:
    position = state.position
    rise = min(position.done / _WARM_UP + 0.05, 1)
    rate = task.rate * rise * (1 + math.cos(math.pi * position.done)) / 2
    torch.manual_seed(hash((task.seed, position.step)))
    state.network.train().zero_grad()
    task.loss(position.step).backward()  # type: ignore[no-untyped-call]
    for optimizer in state.optimizers:
        optimizer.param_groups[0]["lr"] = rate
        optimizer.step()
    position.step += 1
