"""Trunks: a 2D network that turns each frame's feature map into one vector."""

from collections.abc import Callable
from functools import partial

from torch import nn

from lipwise.nets.stems import Stem
from lipwise.nets.trunks import mobile, modern, resnet, shuffle
from lipwise.presets.settings import Architecture

TRUNKS: dict[str, Callable[[Stem, Architecture], nn.Module]] = {
    "lean": mobile.lean,
    "resnet18": partial(resnet.resnet18, unit=resnet.full),
    "ghost-g1": partial(resnet.resnet18, unit=partial(resnet.ghost, primary=1)),
    "ghost-g3": partial(resnet.resnet18, unit=partial(resnet.ghost, primary=3)),
    "ghost-v2": partial(resnet.resnet18, unit=resnet.gated_ghost),
    "shufflenetv2": partial(shuffle.shufflenet_v2, widths=(116, 232, 464)),
    "shufflenetv2-0.5": partial(shuffle.shufflenet_v2, widths=(48, 96, 192)),
    "mobilenetv2": mobile.mobilenet_v2,
    "mobilenetv4-s": mobile.mobilenet_v4_s,
    "inceptionnext-a": modern.inceptionnext_a,
    "emo-1m": modern.emo_1m,
    "starnet-050": modern.starnet_050,
}
