"""Training the tagger, which turns a picture into soft labels."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import affine_grid, grid_sample

from lipwise.nets.keywords import Tagger
from lipwise.training import loop
from lipwise.training.stages import Stages, batcher, held_out, judged, prior_odds, tagging_loss

_BATCH, _RATE = 32, 5e-3
_EPOCHS, _STEPS = 60, (300, 20_000)
_VALIDATED = 500  # pictures at most
_SHARE = 0.6  # of the time that is left, at most
_TURN, _ZOOM, _SHIFT = 0.2, 0.25, 0.2  # radians; a log; halves of the shorter side
_GAIN, _TINT = 0.3, 0.05  # logs


def train_tagger(
    pictures: Sequence[np.ndarray], targets: np.ndarray, epochs: int | None, stages: Stages
) -> tuple[Tagger, dict[str, Any]]:
    """`pictures` are as `photo` gives them, or are a pretrained model's vectors."""
    torch.manual_seed(stages.seed)
    raw, device = pictures[0].ndim == 3, stages.device
    tagger = Tagger(prior_odds(targets), None if raw else len(pictures[0])).to(device)
    held = held_out(np.arange(len(pictures)), stages.seed, _VALIDATED)
    wanted, labels = np.flatnonzero(~held), torch.from_numpy(targets).to(device)
    draw = batcher(_shapes(pictures)[wanted], _BATCH)
    # Grey pictures are mostly writing or drawings, which a mirror would change.
    mirrored = raw and any(np.ptp(each, axis=2).mean() > 4 for each in pictures[:64])

    def loss(step: int) -> Tensor:
        numbers = wanted[draw()]
        batch = (
            torch.from_numpy(np.stack([pictures[k] for k in numbers.tolist()])).to(device).float()
        )
        return tagging_loss(tagger(_varied(batch, mirrored) if raw else batch), labels[numbers])

    def validate() -> tuple[float, float]:
        odds = applied(tagger, [pictures[k] for k in np.flatnonzero(held).tolist()], device)
        return judged(odds, labels[held].cpu())

    steps = math.ceil((epochs or _EPOCHS) * len(wanted) / _BATCH)
    steps = steps if epochs else int(np.clip(steps, *_STEPS))
    task = loop.Task(loss, validate, steps, _RATE, stages.seed)
    inner = list(tagger.eye.parameters())[1:]
    about = stages.fit("Training the tagger", tagger, task, [*pictures, targets], inner, _SHARE)
    return tagger, about | {"pictures": len(wanted), "held_out": int(held.sum())}


@torch.no_grad()
def applied(
    network: Callable[[Tensor], Tensor], pictures: Sequence[np.ndarray], device: torch.device
) -> Tensor:
    """A row for each picture, whatever their shapes."""
    shapes, rows = _shapes(pictures), []
    order = np.argsort(shapes, kind="stable")
    cuts = np.union1d(np.flatnonzero(np.diff(shapes[order])) + 1, range(_BATCH, len(order), _BATCH))
    for some in np.split(order, cuts.astype(int)):
        batch = torch.from_numpy(np.stack([pictures[k] for k in some]))
        rows.append(network(batch.to(device).float()).cpu())
    return torch.cat(rows)[np.argsort(order)]


def _shapes(pictures: Sequence[np.ndarray]) -> np.ndarray:
    return np.array([hash(each.shape) % 2**31 for each in pictures])


def _varied(batch: Tensor, mirrored: bool) -> Tensor:
    """Each picture turned, zoomed, moved and lit a little otherwise."""
    count, height, width, _ = batch.shape

    def spread(most: float, *shape: int) -> Tensor:
        return (2 * torch.rand(count, *shape, device=batch.device) - 1) * most

    # The ends of a long picture would move the furthest.
    sides = torch.tensor([width, height], device=batch.device) / min(width, height)
    turn, zoom = spread(_TURN) / sides.max(), (spread(_ZOOM) / sides.max()).exp()
    flip = spread(1).sign() if mirrored else 1
    cos, sin = zoom * turn.cos(), zoom * turn.sin()
    linear = torch.stack([cos * flip, -sin, sin * flip, cos], 1).reshape(-1, 2, 2) * sides
    matrix = torch.cat([linear, spread(_SHIFT, 2, 1)], 2) / sides[:, None]
    grid = affine_grid(matrix, [count, 3, height, width], align_corners=False)
    moved = grid_sample(batch.permute(0, 3, 1, 2), grid, padding_mode="border", align_corners=False)
    return moved.permute(0, 2, 3, 1) * (spread(_GAIN, 1, 1, 1) + spread(_TINT, 1, 1, 3)).exp()
