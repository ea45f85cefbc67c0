"""Stretches of recordings as a network's inputs: plain or varied, and padded into a batch."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from lipwise.frames import Span
from lipwise.presets import Recipe
from lipwise.streams.encoder import network_view
from lipwise.streams.reel import Reel
from lipwise.training import augment

Streams = dict[str, np.ndarray]  # each (time, ...)

_TALKERS = 5  # clips added up for babble, where no noise is given
_PRESENT = np.array([(1, 0), (0, 1), *[(1, 1)] * 3], np.float32)  # of lips and voice, evenly drawn


def plain(reel: Reel, extent: Span) -> Streams:
    """As it is when read."""
    streams = _streams(reel, extent)
    if "lips" in streams:
        streams["lips"] = network_view(streams["lips"])[0]
    return streams


@dataclass(frozen=True)
class Variation:
    recipe: Recipe
    noise: Sequence[Reel]
    talkers: Sequence[Reel]  # of whom babble is made, if there is no noise

    def length(self, extent: Span, rng: np.random.Generator) -> int:
        """At another pace."""
        most = self.recipe.stretch
        return max(round(extent.length * np.exp(rng.uniform(-most, most))), 1)

    def clip(self, reel: Reel, extent: Span, length: int, rng: np.random.Generator) -> Streams:
        streams = _streams(reel, extent)
        for name, clip in streams.items():
            clip = augment.stretch(clip, length)
            lips = name == "lips"
            streams[name] = (
                augment.reframe(clip, self.recipe.warp, rng) if lips else self._noisy(clip, rng)
            )
            augment.mask_time(streams[name], self.recipe.time_mask, rng)
        return streams

    def blend(self, inputs: dict[str, Tensor], rng: np.random.Generator) -> Tensor:
        """Leave streams out and apply mixup, in place. Returns each clip's own share."""
        streams = [inputs[name].numpy() for name in ("lips", "voice") if name in inputs]
        if len(streams) > 1:
            inputs["present"] = torch.from_numpy(rng.choice(_PRESENT, len(streams[0])))
        return torch.tensor(augment.mix(streams, self.recipe.mixup, rng))

    def _noisy(self, sound: np.ndarray, rng: np.random.Generator) -> np.ndarray:
        level = rng.integers(len(self.recipe.babble) + 1)
        if level == len(self.recipe.babble):
            return augment.levelled(sound)
        noise, reels = np.zeros_like(sound), self.noise or self.talkers
        for pick in rng.integers(len(reels), size=1 if self.noise else _TALKERS):
            start = int(rng.integers(max(len(reels[pick]) - len(sound), 0) + 1))
            part = reels[pick].sound(Span(start, min(start + len(sound), len(reels[pick]))))
            part = np.roll(part, rng.integers(part.size))
            noise += np.resize(augment.levelled(part), sound.shape)
        return augment.in_noise(sound, noise, self.recipe.babble[level])


def padded(clips: Sequence[Streams]) -> tuple[dict[str, Tensor], Tensor]:
    """The inputs, and which of their frames are real."""
    lengths = np.array([len(next(iter(clip.values()))) for clip in clips])
    shape = (len(clips), max(lengths.max(), 2))
    inputs = {name: np.empty((*shape, *x.shape[1:]), x.dtype) for name, x in clips[0].items()}
    for index, (clip, length) in enumerate(zip(clips, lengths, strict=True)):
        for name, values in clip.items():
            inputs[name][index, :length] = values
            # Mixup blends the padding into longer clips.
            inputs[name][index, length:] = values[-1] if name == "lips" else 0
    valid = torch.from_numpy(np.arange(shape[1]) < lengths[:, None])
    return {name: torch.from_numpy(each) for name, each in inputs.items()}, valid


def _streams(reel: Reel, extent: Span) -> Streams:
    return {
        name: signal.mapped(extent.first, extent.stop) if name == "lips" else reel.sound(extent)
        for name, signal in reel.signals.items()
    }
