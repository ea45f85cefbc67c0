"""Several trained networks, made into one graph whose frames have length 1."""

import math
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import numpy as np
import onnx
import torch
from torch import Tensor, nn
from torch.nn.functional import normalize
from torch.utils.flop_counter import FlopCounterMode

from lipwise.results import OnProgress
from lipwise.training.export import to_onnx
from recipes.fitting import Batch, FrameNetwork, Plan, train

_COMPONENTS, _SLOPES = 48, 16
_SLOPE_WEIGHT = 0.5


def trained(
    front: Callable[[Plan], nn.Module],
    plans: Sequence[Plan],
    batch: Callable[[np.random.Generator, bool], Batch],
    report: OnProgress,
) -> list[FrameNetwork]:
    networks = []
    for seed, plan in enumerate(plans):
        torch.manual_seed(seed)
        networks.append(FrameNetwork(front(plan), plan))
        train(networks[-1], batch, plan, seed, report)
    return networks


def slope(x: Tensor) -> Tensor:
    """Of (clip, frame, anything): the next frame less the one before."""
    padded = torch.cat([x[:, :1], x, x[:, -1:]], 1)
    return padded[:, 2:] - padded[:, :-2]


class Joined(nn.Module):
    """The main components of the networks' features, half whitened, with their slope."""

    def __init__(
        self, networks: list[FrameNetwork], clips: Iterable[tuple[Tensor, np.ndarray]]
    ) -> None:
        """`clips` are plain inputs, each with the indices of its frames that hold speech."""
        super().__init__()
        self.networks = nn.ModuleList(networks).eval()
        self._kept = [(network.features, network.kept) for network in networks]
        with torch.no_grad():
            frames = torch.cat([self._features(x[None])[0][spoken] for x, spoken in clips])
        self.mean = frames.mean(0)
        own = (frames - self.mean).reshape(len(frames), len(networks), -1)
        even = 1 / own.std((0, 2)).repeat_interleave(own.shape[2])  # each network has an equal say
        _, sizes, directions = torch.linalg.svd((frames - self.mean) * even, full_matrices=False)
        self.components = even[:, None] * directions[:_COMPONENTS].T / sizes[:_COMPONENTS].sqrt()

    def _features(self, x: Tensor) -> Tensor:
        each = [features(x, blocks) for features, blocks in self._kept]
        return torch.cat(each, 1)[:, :, 0].transpose(1, 2)

    def forward(self, x: Tensor) -> Tensor:
        main = normalize((self._features(x) - self.mean) @ self.components, dim=2)
        change = slope(main[:, :, :_SLOPES])
        # Where nothing changes, the slope is left small rather than blown up into noise.
        change = change / (change.norm(dim=2, keepdim=True) + 0.05)
        return normalize(torch.cat([main, _SLOPE_WEIGHT * change], 2), dim=2)


class Beside(nn.Module):
    """Two sets of frames as one, in whose cosines the second has this share."""

    def __init__(self, first: nn.Module, second: nn.Module, share: float) -> None:
        super().__init__()
        self.first, self.second, self.share = first, second, share

    def forward(self, x: Tensor) -> Tensor:
        return torch.cat(
            [self.first(x) * (1 - self.share) ** 0.5, self.second(x) * self.share**0.5], 2
        )


def exported(module: nn.Module, example: np.ndarray, **about: Any) -> tuple[bytes, dict[str, Any]]:
    """The graph, and its entry in an encoder file. The multiply-adds are the example's."""
    with torch.no_grad(), FlopCounterMode(display=False) as counter:
        width = module.eval()(torch.from_numpy(example)).shape[2]
    graph = to_onnx(module, example)
    weights = onnx.load_from_string(graph).graph.initializer
    size = {
        "parameters": sum(math.prod(w.dims) for w in weights),
        "macs": counter.get_total_flops() // 2,
    }
    return graph, {"width": width, **about, **size}
