"""The one builder: stem, trunk, temporal network and classifier."""

from collections.abc import Mapping
from dataclasses import asdict

import torch
from torch import Tensor, nn

from lipwise.errors import UsageError
from lipwise.frames import TICK, VIEW
from lipwise.nets.attention import Attention
from lipwise.nets.hypercomplex import expanded, factorise
from lipwise.nets.layers import run
from lipwise.nets.stems import STEMS
from lipwise.nets.temporal import TEMPORALS
from lipwise.nets.trunks import TRUNKS
from lipwise.nets.voice import VOICES
from lipwise.presets.settings import Architecture, named

MAX_PARAMETERS = 400_000_000  # ONNX holds 2 GB in a graph

_FRAMES = {"lips": (torch.uint8, [VIEW, VIEW]), "voice": (torch.float32, [TICK])}


class Front(nn.Module):
    """Crops (batch, time, VIEW, VIEW), from 0 to 255, to features (batch, time, width)."""

    def __init__(self, spec: Architecture) -> None:
        super().__init__()
        self.stem = named("stem", spec.stem, STEMS)(spec)
        self.trunk = named("trunk", spec.trunk, TRUNKS)(self.stem, spec)

    def forward(self, crops: Tensor, valid: Tensor | None = None) -> Tensor:
        if valid is None:
            features = self.trunk(self.stem(self.stem.stack(crops, None).flatten(0, 1)))
            return features.reshape(*crops.shape[:2], -1)
        # Only real frames go on, so padding costs no work and stays out of the batch statistics.
        stacked = self.stem.stack(crops, valid[:, :, None, None])
        features = self.trunk(
            self.stem(stacked[valid].contiguous(memory_format=torch.channels_last))
        )
        return features.new_zeros(*valid.shape, features.shape[1]).index_put((valid,), features)


class Head(nn.Module):
    """Features (batch, time, width) to states (batch, time, temporal width)."""

    def __init__(self, inputs: int, spec: Architecture) -> None:
        super().__init__()
        self.temporal = named("temporal network", spec.temporal, TEMPORALS)(inputs, spec)

    def forward(self, features: Tensor, valid: Tensor | None = None) -> Tensor:
        mask = None if valid is None else valid[:, None, None].to(features.dtype)
        states = run(self.temporal, features[:, None].permute(0, 3, 1, 2), mask)
        return states[:, :, 0].transpose(1, 2)


class Network(nn.Module):
    """Gives every frame a score for each class.

    The classifier is linear, so the mean of these scores over a word equals the usual classifier
    on the mean of its states. `inputs` holds each stream, (batch, time, ...), and the `boundary`
    (batch, time) for a network that takes one. `valid` is (batch, time) and false on padding,
    which never changes the scores of the other frames.
    """

    def __init__(self, spec: Architecture, classes: int) -> None:
        super().__init__()
        self.spec = spec
        self.front = Front(spec) if "lips" in spec.streams else None
        self.voice = named("voice", spec.voice, VOICES)(spec) if "voice" in spec.streams else None
        with torch.no_grad():
            features = self.eval().features(blank_inputs(spec, 2))
            self.head = Head(features.shape[2], spec).eval()
            self.classifier = nn.Linear(self.head(features).shape[2], classes)
        self._factorise()
        self.train()

    @property
    def fronts(self) -> dict[str, nn.Module]:
        found = {"lips": self.front, "voice": self.voice}
        return {stream: front for stream, front in found.items() if front}

    def features(self, inputs: Mapping[str, Tensor], valid: Tensor | None = None) -> Tensor:
        """The streams side by side. `present` (batch, streams) is 0 where one is to be left out."""
        parts = [front(inputs[stream], valid) for stream, front in self.fronts.items()]
        if "present" in inputs and len(parts) > 1:
            parts = [part * inputs["present"][:, k, None, None] for k, part in enumerate(parts)]
        if self.spec.boundary:
            parts.append(inputs["boundary"][:, :, None])
        return torch.cat(parts, 2) if len(parts) > 1 else parts[0]

    def forward(self, inputs: Mapping[str, Tensor], valid: Tensor | None = None) -> Tensor:
        return self.classifier(self.head(self.features(inputs, valid), valid))

    def _factorise(self) -> None:
        spec = self.spec
        attentions = [each for each in self.head.modules() if isinstance(each, Attention)]
        gates = {layer for attention in attentions for layer in attention.modules()}
        layers = [("attention" if m in gates else "temporal", m) for m in self.head.modules()]
        for front in self.fronts.values():
            for part in ("stem", "trunk"):
                layers += [(part, layer) for layer in front.get_submodule(part).modules()]
        for part, layer in layers:
            factorise(layer, spec.factors(part), part, spec.stem_fill if part == "stem" else None)


def check(spec: Architecture) -> None:
    """Raise `UsageError` if it cannot be built. This takes no memory, however large it is."""
    with torch.device("meta"):
        count = sum(weight.numel() for weight in expanded(Network(spec, 2)).parameters())
    if count > MAX_PARAMETERS:
        raise UsageError(f"the network has {count:,} weights, over {MAX_PARAMETERS:,}; slim it")


def unread(spec: Architecture) -> set[str]:
    """The settings that none of its parts looks at."""
    names = set(values := asdict(spec))

    class Watched(Architecture):
        def __getattribute__(self, name: str) -> object:
            names.discard(name)
            return super().__getattribute__(name)

    with torch.device("meta"):
        Network(Watched(**values), 2)
    return names


def blank_inputs(spec: Architecture, frames: int) -> dict[str, Tensor]:
    """One clip of nothing."""
    inputs = {"boundary": torch.zeros(1, frames)}
    for stream in spec.streams:
        kind, shape = _FRAMES[stream]
        inputs[stream] = torch.zeros(1, frames, *shape, dtype=kind)
    return inputs
