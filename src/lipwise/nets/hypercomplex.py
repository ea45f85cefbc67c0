"""Parameterised hypercomplex layers (Zhang et al., 2021): weights as sums of Kronecker products."""

from collections.abc import Iterator
from copy import deepcopy
from functools import cache
from typing import TypeVar

import torch
from torch import Tensor, nn

from lipwise.errors import UsageError

Part = TypeVar("Part", bound=nn.Module)


class Kronecker(nn.Module):
    """Mixed into a convolution or a linear layer, in place of its weight.

    W[a * out/n + p, b * in/n + q] is the sum over i of A[i, a, b] * F[i, p, q].
    """

    A: nn.Parameter  # (n, n, n)
    F: nn.Parameter  # (n, out/n, in/n, *kernel)
    fill: str | None  # for a stem: what follows its one channel, "zero" or "repeat"

    @property
    def rule(self) -> Tensor:
        """A, with a stem's further channels worked in, so that they cost nothing."""
        if self.fill is None:
            return self.A
        return self.A[:, :, :1] if self.fill == "zero" else self.A.sum(2, keepdim=True)

    @property
    def weight(self) -> Tensor:
        blocks = torch.einsum("iab,ipq...->apbq...", self.rule, self.F)
        return blocks.flatten(2, 3).flatten(0, 1)


@cache
def _mixed(kind: type) -> type:
    return type(f"Kronecker{kind.__name__}", (Kronecker, kind), {})


def factorise(layer: nn.Module, n: int, where: str, fill: str | None = None) -> None:
    """Make one layer hypercomplex, in place. Grouped layers and single filters stay as they are."""
    if not isinstance(layer, nn.Conv2d | nn.Linear) or isinstance(layer, Kronecker):
        return
    outputs, inputs, *kernel = layer.weight.shape
    if n == 1 or outputs == 1 or getattr(layer, "groups", 1) > 1:
        return
    if outputs % n or (inputs % n and not fill):
        raise UsageError(
            f"hypercomplex is {n}, which does not divide a layer of {inputs} to {outputs} channels "
            f"in the {where}; choose another n or width, or change hypercomplex_parts"
        )
    del layer.weight
    kind: type = type(layer)
    layer.__class__ = _mixed(kind)
    shapes = {"A": (n, n, n), "F": (n, outputs // n, inputs if fill else inputs // n, *kernel)}
    for name, shape in shapes.items():
        layer.register_parameter(name, nn.Parameter(nn.init.xavier_uniform_(torch.empty(shape))))
    layer.fill = fill  # type: ignore[assignment]


def kronecker_layers(part: nn.Module) -> Iterator[tuple[str, Kronecker]]:
    return ((name, each) for name, each in part.named_modules() if isinstance(each, Kronecker))


@torch.no_grad()
def expanded(part: Part) -> Part:
    """The same network with ordinary weights; a copy, if it had others."""
    if not any(kronecker_layers(part)):
        return part
    twin = deepcopy(part)
    for _, layer in kronecker_layers(twin):
        weight = nn.Parameter(layer.weight)
        del layer.A, layer.F
        layer.__class__ = type(layer).__bases__[1]
        layer.register_parameter("weight", weight)
    return twin
