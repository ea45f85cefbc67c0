"""A run's state between two steps, stored as a model file so that it too holds no pickle."""

from dataclasses import asdict, dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.optim import Optimizer

from lipwise import modelfile

Weights = dict[str, np.ndarray]


def weights_of(network: nn.Module) -> Weights:
    return {name: tensor.cpu().numpy().copy() for name, tensor in network.state_dict().items()}


def restore(network: nn.Module, weights: Weights) -> None:
    network.load_state_dict({name: torch.tensor(array) for name, array in weights.items()})


def _laid_out(values: Tensor, weight: Tensor) -> Tensor:
    """Fused optimisers walk a weight and its state together, checking no size or stride."""
    if values.shape != weight.shape:
        raise ValueError("an optimiser's state does not fit its weight")
    return torch.empty_like(weight).copy_(values)


@dataclass
class Position:
    step: int = 0
    done: float = 0.0  # the share of the schedule that is behind
    best_loss: float = float("inf")  # on the validation data
    losses: float = 0.0  # in training, added up since the last validation
    curve: list[dict[str, float]] = field(default_factory=list)  # a row for each validation
    scaling: dict[str, Any] = field(default_factory=dict)  # of the loss, in float16

    def __post_init__(self) -> None:
        numbers = (self.best_loss, self.losses, *(x for row in self.curve for x in row.values()))
        sound = (
            type(self.step) is int
            and 0 <= self.step < 1 << 48
            and 0 <= self.done <= 1
            and all(isinstance(number, int | float) for number in numbers)
            and isinstance(self.curve, list)
            and all(row["step"] <= self.step and "val_accuracy" in row for row in self.curve)
            and (not self.scaling or "scale" in self.scaling)
        )
        if not sound:
            raise ValueError("the position is out of range")


@dataclass
class State:
    network: nn.Module
    optimizers: list[Optimizer]
    position: Position = field(default_factory=Position)
    best: Weights = field(default_factory=dict)

    def save(self, path: Path) -> None:
        arrays = {f"best {name}": array for name, array in self.best.items()}
        for index, optimizer in enumerate(self.optimizers):
            for weight, slots in optimizer.state_dict()["state"].items():
                arrays |= {f"{index} {weight} {k}": v.cpu().numpy() for k, v in slots.items()}
        description = {"kind": "checkpoint", "position": asdict(self.position)}
        modelfile.save(modelfile.ModelFile(description, {}, arrays, weights_of(self.network)), path)

    def load(self, path: Path) -> None:
        content = modelfile.load(path, weights=True)
        saved = [optimizer.state_dict() for optimizer in self.optimizers]
        with modelfile.interpreting(path):
            for key, array in content.arrays.items():
                match key.split():
                    case "best", name:
                        self.best[name] = array
                    case index, weight, slot:
                        slots = saved[int(index)]["state"].setdefault(int(weight), {})
                        like = self.optimizers[int(index)].param_groups[0]["params"][int(weight)]
                        values = torch.tensor(array)
                        slots[slot] = (
                            values.reshape(()) if slot == "step" else _laid_out(values, like)
                        )
            if self.best:  # it must fit when the run ends
                restore(self.network, self.best)
            restore(self.network, content.weights)
            for optimizer, state in zip(self.optimizers, saved, strict=True):
                if len({frozenset(slots) for slots in state["state"].values()}) > 1:
                    raise ValueError("a part of an optimiser's state is missing")
                optimizer.load_state_dict(state)
            self.position = Position(**content.description["position"])
