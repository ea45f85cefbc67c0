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
    """Fused optimisers walk a weight and its state together, so their strides must agree."""
    return torch.empty_like(weight).copy_(values) if values.shape == weight.shape else values


@dataclass
class Position:
    step: int = 0
    done: float = 0.0  # the share of the schedule that is behind
    best_loss: float = float("inf")  # on the validation data
    losses: float = 0.0  # in training, added up since the last validation
    curve: list[dict[str, float]] = field(default_factory=list)  # a row for each validation
    scaling: dict[str, Any] = field(default_factory=dict)  # of the loss, in float16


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
                        slots[slot] = _laid_out(torch.tensor(array), like)
            restore(self.network, content.weights)
            for optimizer, state in zip(self.optimizers, saved, strict=True):
                optimizer.load_state_dict(state)
            self.position = Position(**content.description["position"])
