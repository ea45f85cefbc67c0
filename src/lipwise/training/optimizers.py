"""Optimisers, by the names that recipes give them."""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn
from torch.optim import SGD, AdamW, Optimizer

from lipwise.nets import Network
from lipwise.presets import Recipe


class Muon(Optimizer):
    """Momentum whose matrix is made nearly orthogonal before each step (Jordan et al., 2024).

    PyTorch's own takes no convolution kernels and works in bfloat16, which most CPUs lack.
    """

    MOMENTUM = 0.9

    def __init__(self, parameters: Iterable[nn.Parameter], rate: float, decay: float) -> None:
        super().__init__(parameters, {"lr": rate, "decay": decay})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        (group,) = self.param_groups
        for weight in group["params"]:
            momentum = self.state[weight].setdefault("momentum", torch.zeros_like(weight))
            momentum.lerp_(weight.grad, 1 - self.MOMENTUM)
            update = _orthogonal(weight.grad.lerp(momentum, self.MOMENTUM).flatten(1))
            size = 0.2 * max(update.shape) ** 0.5  # as large as a step of AdamW at the same rate
            weight.mul_(1 - group["lr"] * group["decay"])
            weight.sub_(update.reshape(weight.shape), alpha=group["lr"] * size)


def _orthogonal(matrix: Tensor) -> Tensor:
    """Newton-Schulz iteration, which brings the singular values near 1."""
    if matrix.shape[0] > matrix.shape[1]:
        return _orthogonal(matrix.T).T
    matrix = matrix / (matrix.norm() + 1e-7)
    for _ in range(4):
        gram = matrix @ matrix.T
        polynomial = torch.addmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
        matrix = torch.addmm(matrix, polynomial, matrix, beta=3.4445)
    return matrix


def _adamw(parameters: Iterable[nn.Parameter], recipe: Recipe) -> Optimizer:
    return AdamW(parameters, recipe.rate, weight_decay=recipe.decay, fused=True)


def _muon(network: Network, recipe: Recipe) -> list[Optimizer]:
    """Muon for the inner matrices; AdamW for the first and last layers and the rest."""
    parts = [*(front.get_submodule("trunk") for front in network.fronts.values()), network.head]
    inner = (weight for part in parts for weight in part.parameters())
    matrices = dict.fromkeys(w for w in inner if w.ndim in (2, 4) and min(w.shape[:2]) > 1)
    rest = (weight for weight in network.parameters() if weight not in matrices)
    muon = [Muon(list(matrices), recipe.rate, recipe.decay)] if matrices else []
    return [*muon, _adamw(rest, recipe)]


OPTIMIZERS: dict[str, Callable[[Network, Recipe], list[Optimizer]]] = {
    "adamw": lambda network, recipe: [_adamw(network.parameters(), recipe)],
    "muon": _muon,
    "sgd": lambda network, recipe: [
        SGD(network.parameters(), recipe.rate, momentum=0.9, weight_decay=recipe.decay)
    ],
}
