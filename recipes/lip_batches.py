"""Stretches of GRID, changed to look like other faces in other rooms."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor
from torch.nn.functional import grid_sample, interpolate

from lipwise.frames import CROP
from recipes.fitting import Batch
from recipes.lip_network import BREADTH, HEIGHT, LEFT, TOP, blurring
from recipes.speech import SILENCE

_CLIPS, _FRAMES = 24, 28  # in a batch, and in each of its clips
_STEPS = 4  # of the sound, in one picture
_EVENNESS = 0.33  # a person is drawn in proportion to their number of clips to this power
_HALF = CROP // 2
_Y, _X = torch.meshgrid(
    torch.arange(HEIGHT) + TOP + 0.5 - _HALF / 2,
    torch.arange(BREADTH) + LEFT + 0.5 - _HALF / 2,
    indexing="ij",
)
_DEPTH = -(_X**2 / 35 + _Y**2 / 100)  # of a rounded face, which a turn of the head shifts
_BLURS = blurring(HEIGHT, 1), blurring(BREADTH, 1).T


@dataclass(frozen=True)
class Clip:
    speaker: str
    halved: np.ndarray  # (time, CROP / 2, CROP / 2) uint8
    states: np.ndarray


class LipBatches:
    def __init__(self, clips: list[Clip]) -> None:
        people = defaultdict(list)
        for clip in clips:
            people[clip.speaker].append(clip)
        self._people = list(people.values())
        shares = np.array([len(own) for own in self._people]) ** _EVENNESS
        self._shares = shares / shares.sum()
        self._grain = torch.randn(2 * _CLIPS * _FRAMES, HEIGHT, BREADTH)

    def __call__(self, rng: np.random.Generator, twins: bool) -> Batch:
        """PyTorch's own random numbers are seeded by the training loop."""
        stretches = [self._stretch(rng) for _ in range(_CLIPS // (1 + twins))]
        pictures, states = zip(*(each for each in stretches for _ in range(1 + twins)), strict=True)
        x = torch.from_numpy(np.stack(pictures))
        roughness = _between(0.2, 1.3)
        x = _relit(_reposed(_reshaped(x), roughness), roughness)
        grain = self._grain[rng.integers(_CLIPS * _FRAMES) :][: _CLIPS * _FRAMES].reshape(x.shape)
        x += grain * _between(0, 2) * roughness
        return x.clamp(0, 255), torch.from_numpy(np.stack(states))

    def _stretch(self, rng: np.random.Generator) -> tuple[np.ndarray, np.ndarray]:
        """Round some moment of speech, at another pace."""
        own = self._people[rng.choice(len(self._people), p=self._shares)]
        clip = own[rng.integers(len(own))]
        first, last = np.flatnonzero(clip.states != SILENCE)[[0, -1]] / _STEPS
        pace = np.exp(rng.uniform(-0.2, 0.2))
        times = rng.uniform(first + 3, last - 3) + (np.arange(_FRAMES) - _FRAMES / 2) * pace
        before, part = np.divmod(times.clip(0, len(clip.halved) - 1.001), 1)
        part = (2 * part - 0.5).clip(0, 1)  # half of the pictures stay as they were filmed
        earlier, later = (clip.halved[before.astype(int) + k].astype(np.float32) for k in (0, 1))
        heard = ((before + part)[:, None] * _STEPS + np.arange(_STEPS) + 0.5).astype(int)
        pictures = earlier + (later - earlier) * part[:, None, None].astype(np.float32)
        return pictures, clip.states[np.minimum(heard, len(clip.states) - 1)]


def _between(low: float, high: float) -> Tensor:
    """A number for each clip."""
    return low + torch.rand(_CLIPS, 1, 1, 1) * (high - low)


def _within(most: float) -> Tensor:
    return _between(-most, most)


def _smooth_noise(cells: int) -> Tensor:
    coarse = torch.randn(_CLIPS, 1, cells, cells)
    return interpolate(coarse, (HEIGHT, BREADTH), mode="bicubic", align_corners=True)


def _reshaped(x: Tensor) -> Tensor:
    """Larger or smaller movements, on a face that is partly another clip's."""
    mean = x.mean(1, keepdim=True)
    face = mean.lerp(mean[torch.randperm(_CLIPS)], _between(-0.2, 0.5).clamp(min=0))
    return face + (x - mean) * _within(0.3).exp()


def _reposed(x: Tensor, roughness: Tensor) -> Tensor:
    """Other proportions, yaw, pitch, roll, size and framing, and a shaking camera."""
    across = _X * _within(0.1).exp() + _within(0.35) * roughness * _DEPTH + 0.6 * _smooth_noise(5)
    down = _Y * _within(0.1).exp() + _within(0.25) * roughness * _DEPTH + 0.6 * _smooth_noise(5)
    points = torch.complex(across, down) * torch.complex(_within(0.15), _within(0.1)).exp()
    jolts = torch.randn(_CLIPS, _FRAMES + 2, 1, 1, dtype=torch.complex64)
    shake = (jolts[:, 2:] + jolts[:, 1:-1] + jolts[:, :-2] / 2) * roughness * _between(0, 0.75)
    places = (points + torch.complex(_within(2), _within(2)) + shake) * (2 / _HALF)
    grid = torch.view_as_real(places.flatten(0, 1))
    cut = grid_sample(x.flatten(0, 1)[:, None], grid, padding_mode="border", align_corners=False)
    return cut.reshape(_CLIPS, _FRAMES, HEIGHT, BREADTH)


def _relit(x: Tensor, roughness: Tensor) -> Tensor:
    """Light from one side, blotches, another exposure and gamma, and blur or sharpening."""
    angle = _within(torch.pi)
    side = torch.tanh((_X * angle.cos() + 0.6 * _Y * angle.sin() + _within(6)) / _between(4, 20))
    blotches = (_smooth_noise(6) * _between(0, 0.15)).exp()
    light = (1 + _between(0, 0.6) * roughness * side) * blotches * _between(0.5, 1.2)
    x = ((x.clamp(min=1) / 128).log() * _within(0.5).exp()).exp() * (128 * light)
    blurred = _BLURS[0] @ x @ _BLURS[1]
    return blurred.lerp(x, 1.6 - _between(0, 1.5) * roughness.clamp(max=1.1))
