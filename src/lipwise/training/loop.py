"""The training loop. It knows nothing of words: the task gives it a loss and a validation."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import torch
from torch import Tensor
from torch.amp.grad_scaler import GradScaler

from lipwise.errors import DataError
from lipwise.results import OnProgress, Progress
from lipwise.training.checkpoint import State, restore, weights_of
from lipwise.training.team import Team

_VALIDATIONS = 12  # at most, evenly spaced, where there are no stairs
_OVERHEAD = 0.04  # the share of the time that validating, or saving, may take
_SAVE_EVERY = 5.0  # seconds, at the least
_ROUNDING = 1e-9


@dataclass(frozen=True)
class Task:
    loss: Callable[[int], Tensor]  # of the batch with this number
    validate: Callable[[], tuple[float, float]]  # loss and accuracy
    steps: int
    rate: float
    seed: int
    warm_up: float = 0.05  # the share of the schedule over which the learning rate rises
    stairs: int = 0  # if not 0, the rate changes only so many times, each after a validation
    precision: torch.dtype | None = None  # of the forward pass, if not float32
    team: Team = field(default_factory=Team)
    validated: Callable[[], None] = lambda: None  # told when the curve has grown

    def rate_at(self, done: float) -> float:
        rise = min(done / self.warm_up + 0.05, 1) if self.warm_up else 1
        if self.stairs:
            done = int(done * self.stairs + _ROUNDING) / self.stairs
        return self.rate * rise * (1 + math.cos(math.pi * done)) / 2

    def stage(self, done: float) -> int:
        return int(done * (self.stairs or _VALIDATIONS) + _ROUNDING)


class _Chore:
    """Something done between steps, no more often than keeps it a small share of the time."""

    def __init__(self, least_wait: float) -> None:
        self._least_wait, self._next = least_wait, time.monotonic() + least_wait

    @property
    def due(self) -> bool:
        return time.monotonic() >= self._next

    def run(self, work: Callable[[], None]) -> None:
        start = time.monotonic()
        work()
        self._next = start + max((time.monotonic() - start) / _OVERHEAD, self._least_wait)


def fit(
    state: State, task: Task, deadline: float, checkpoint: Path | None, report: OnProgress
) -> None:
    """Train until the steps or the time run out, and leave the best weights in the network.

    The cosine schedule follows whichever ends sooner, so it always comes all the way down.
    `deadline` is on the clock of `time.monotonic`. A resumed run takes its unspent share of it.
    """
    position, team, timed = state.position, task.team, deadline < math.inf
    now = time.monotonic()
    deadline = now + (deadline - now) * (1 - position.done)
    saving, validating = _Chore(_SAVE_EVERY), _Chore(0)
    pace, steps_timed = 0.0, 0  # seconds for a step
    device = next(state.network.parameters()).device.type
    scaler = GradScaler(device, enabled=task.precision == torch.float16)
    if position.scaling:
        scaler.load_state_dict(position.scaling)

    while position.done < 1:
        before, stage = now, task.stage(position.done)
        rate = task.rate_at(position.done)
        _step(state, task, rate, scaler, device)
        now = time.monotonic()
        # The first step is slow, so the mean starts again after it.
        pace += (now - before - pace) / min(max(steps_timed, 1), 50)
        steps_timed += 1
        # Without a deadline no validation is skipped, so that the result depends on the seed alone.
        steps_left, due = float(task.steps - position.step), True
        if timed:
            by_time = (deadline - now) / pace if steps_timed > 1 or now > deadline else math.inf
            steps_left, due = team.agreed((max(min(steps_left, by_time), 0), validating.due))
        position.done = 1 - (1 - position.done) * steps_left / (steps_left + 1)
        if steps_left < 1:
            position.done = 1
        if position.done == 1 or (due and task.stage(position.done) > stage):
            validating.run(lambda rate=rate: _validate(state, task, rate))  # type: ignore[misc]
        if checkpoint and team.leads and saving.due:
            position.scaling = scaler.state_dict()
            saving.run(lambda: state.save(checkpoint))
        note = f"validation {position.curve[-1]['val_accuracy']:.1%}" if position.curve else ""
        report(Progress("Training", position.done, steps_left * pace, note))
    if not state.best:
        raise DataError("training diverged; try another --seed or --arch, or a lower rate")
    restore(state.network, state.best)
    state.network.eval()


def _step(state: State, task: Task, rate: float, scaler: GradScaler, device: str) -> None:
    position = state.position
    torch.manual_seed(hash((task.seed, position.step)) + task.team.rank)
    state.network.train().zero_grad()
    mixed = partial(torch.autocast, device, task.precision, enabled=task.precision is not None)
    with mixed():
        loss = task.loss(position.step)
    scaler.scale(loss).backward()  # type: ignore[no-untyped-call]
    for optimizer in state.optimizers:
        optimizer.param_groups[0]["lr"] = rate
        with mixed():  # for Muon's matrix products
            scaler.step(optimizer)
    scaler.update()
    position.step += 1
    position.losses += loss.item()


def _validate(state: State, task: Task, rate: float) -> None:
    position = state.position
    task.team.level(state.network.eval())
    with torch.no_grad():
        loss, accuracy = task.validate()
    if loss <= position.best_loss:
        position.best_loss, state.best = loss, weights_of(state.network)
    steps = position.step - (position.curve[-1]["step"] if position.curve else 0)
    position.curve.append(
        {"step": position.step, "rate": rate, "loss": position.losses / steps}
        | {"val_loss": loss, "val_accuracy": accuracy}
    )
    position.losses = 0.0
    task.validated()
