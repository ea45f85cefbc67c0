"""Small networks that are trained one after another within one run, each through the loop."""

import hashlib
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import AdamW, Optimizer

from lipwise.results import OnProgress, notify
from lipwise.training import loop
from lipwise.training.checkpoint import State
from lipwise.training.loading import half_precision
from lipwise.training.optimizers import Muon

CLEAR = 0.2  # the weight from which a soft label says something

_DECAY = 0.1
_MACS = 10**9  # of a batch, roughly


@dataclass(frozen=True)
class Stages:
    """A stage's checkpoint lies beside `out` until the run ends, so that the run can resume."""

    out: Path
    seed: int
    deadline: float  # on the clock of `time.monotonic`
    device: torch.device
    report: OnProgress

    def fit(
        self,
        name: str,
        network: nn.Module,
        task: loop.Task,
        inputs: Iterable[np.ndarray],
        muon: Iterable[nn.Parameter] = (),
        share: float = 1.0,
    ) -> dict[str, Any]:
        """`inputs` define the stage, and it may take a `share` of the time that is left."""
        digest = hashlib.sha256(repr((name, network, task.steps, task.seed)).encode())
        for array in inputs:
            digest.update(np.ascontiguousarray(array).data)
        checkpoint = self.out.with_name(f"{self.out.name}.{digest.hexdigest()[:8]}.checkpoint")
        matrices = dict.fromkeys(weight for weight in muon if weight.ndim == 4)
        rest = [weight for weight in network.parameters() if weight not in matrices]
        optimizers: list[Optimizer] = [AdamW(rest, task.rate, weight_decay=0.01, fused=True)]
        optimizers += [Muon(list(matrices), task.rate, _DECAY)] if matrices else []
        state = State(network, optimizers)
        if checkpoint.exists():
            state.load(checkpoint)
            notify(
                self.report, f"{name}: resuming an interrupted run at {state.position.done:.0%}."
            )
        task = replace(task, precision=half_precision("auto", self.device, _MACS))
        until = (1 - share) * time.monotonic() + share * self.deadline
        loop.fit(
            state, task, until, checkpoint, lambda news: self.report(replace(news, stage=name))
        )
        if share < 1:
            state.save(checkpoint)
        best = min(state.position.curve, key=lambda row: row["val_loss"])
        return {
            "steps": state.position.step,
            "steps_planned": task.steps,
            "accuracy": best["val_accuracy"],
        }


def held_out(groups: np.ndarray, seed: int, most: int) -> np.ndarray:
    """Whether each example is in the tenth of the groups, `most` at most, that validate."""
    names, numbers = np.unique(groups, return_inverse=True)
    turns = np.random.default_rng(seed).permutation(len(names))
    return turns[numbers] < np.clip(len(names) // 10, 1, most)


def prior_odds(targets: np.ndarray) -> Tensor:
    return torch.from_numpy(targets.mean(0)).logit(1e-4)


def tagging_loss(odds: Tensor, targets: Tensor) -> Tensor:
    """Cross-entropy against soft labels, summed over the words."""
    return nn.functional.binary_cross_entropy_with_logits(odds, targets) * odds.shape[1]


def judged(odds: Tensor, targets: Tensor) -> tuple[float, float]:
    """The loss, and how often the likeliest word has at least half the weight of the best.

    Examples with no label of any weight are not counted in that.
    """
    best = targets.amax(1)
    right = targets.gather(1, odds.argmax(1, keepdim=True))[:, 0] >= best / 2
    clear = best >= CLEAR
    return float(tagging_loss(odds, targets)), float(
        (right & clear).sum() / clear.sum().clamp(min=1)
    )


def batcher(keys: np.ndarray, batch: int) -> Callable[[], np.ndarray]:
    """Draws the numbers of a batch of examples that share a key, by PyTorch's seed."""
    members = {key: np.flatnonzero(keys == key) for key in np.unique(keys)}

    def draw() -> np.ndarray:
        own = members[keys[int(torch.randint(len(keys), ()))]]
        # Batch norm needs two.
        return np.resize(
            own[torch.randperm(len(own))[:batch].numpy()], max(min(batch, len(own)), 2)
        )

    return draw
