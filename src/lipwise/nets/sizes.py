"""How large a network is."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from lipwise.frames import CLIP
from lipwise.nets.network import Network, blank_inputs


class Size(NamedTuple):
    parameters: int
    macs: int  # multiply-adds of the convolutions, linear and recurrent layers, for `CLIP` frames


@torch.no_grad()
def size_of(network: Network) -> Size:
    def cost(layer: nn.Module) -> int:
        if isinstance(layer, nn.RNNBase):
            return sum(weight.numel() for weight in layer.parameters())
        return sum(each.numel() for each in (layer.weight, layer.bias) if isinstance(each, Tensor))

    def count(layer: nn.Module, _: object, output: Tensor) -> None:
        if isinstance(layer, nn.RNNBase):
            macs.append(cost(layer) * CLIP)
        else:
            outputs = output.shape[-1 if isinstance(layer, nn.Linear) else 1]
            macs.append(cost(layer) * output.numel() // outputs)

    macs, training = [cost(network.classifier)], network.training
    kinds = (nn.Conv1d, nn.Conv2d, nn.Linear, nn.RNNBase)
    hooks = [m.register_forward_hook(count) for m in network.modules() if isinstance(m, kinds)]
    network.eval().head(network.features(blank_inputs(network.spec, CLIP)))
    for hook in hooks:
        hook.remove()
    return Size(sum(weight.numel() for weight in network.train(training).parameters()), sum(macs))
