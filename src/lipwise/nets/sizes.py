"""How large a network is."""

import math
from collections.abc import Callable
from typing import NamedTuple

import torch
from torch import Tensor, nn

from lipwise.frames import CLIP, VIDEO_RATE
from lipwise.nets.keywords import SpeechNetwork
from lipwise.nets.network import Network, blank_inputs
from lipwise.presets.keywords import Listening


class Size(NamedTuple):
    parameters: int
    macs: int  # multiply-adds of the convolutions, linear and recurrent layers, for `CLIP` frames


def size_of(network: Network) -> Size:
    def run() -> None:
        network.head(network.features(blank_inputs(network.spec, CLIP)))

    parameters, macs = _measured(network, run)
    return Size(parameters, macs + _cost(network.classifier))


def size_of_keywords(spec: Listening, words: int, width: int, rate: float) -> Size:
    """For as long a clip, in frames of that `width` and `rate`."""
    network = SpeechNetwork(spec, width, torch.zeros(words), rate)
    frames = math.ceil(CLIP / VIDEO_RATE * rate / network.stride) * network.stride
    blank = torch.zeros(1, frames, width), torch.tensor([frames])
    return _measured(network, lambda: network(*blank))


def _cost(layer: nn.Module) -> int:
    if isinstance(layer, nn.RNNBase):
        return sum(weight.numel() for weight in layer.parameters())
    return sum(each.numel() for each in (layer.weight, layer.bias) if isinstance(each, Tensor))


@torch.no_grad()
def _measured(network: nn.Module, run: Callable[[], object]) -> Size:
    def count(layer: nn.Module, _: object, output: Tensor) -> None:
        if isinstance(layer, nn.RNNBase):
            macs.append(_cost(layer) * CLIP)
        else:
            outputs = output.shape[-1 if isinstance(layer, nn.Linear) else 1]
            macs.append(_cost(layer) * output.numel() // outputs)

    macs, training = list[int](), network.training
    kinds = (nn.Conv1d, nn.Conv2d, nn.Linear, nn.RNNBase)
    hooks = [m.register_forward_hook(count) for m in network.modules() if isinstance(m, kinds)]
    network.eval()
    run()
    for hook in hooks:
        hook.remove()
    return Size(sum(weight.numel() for weight in network.train(training).parameters()), sum(macs))
