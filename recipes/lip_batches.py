"""Stretches of GRID, changed to look like other faces in other rooms."""

from collections import defaultdict
from dataclasses import dataclass

import numpy as np
import torch

from lipwise.nets.roughening import other_faces
from recipes.fitting import Batch
from recipes.speech import SILENCE

_CLIPS, _FRAMES = 24, 28  # in a batch, and in each of its clips
_STEPS = 4  # of the sound, in one picture
_EVENNESS = 0.33  # a person is drawn in proportion to their number of clips to this power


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

    def __call__(self, rng: np.random.Generator, twins: bool) -> Batch:
        """PyTorch's own random numbers are seeded by the training loop."""
        stretches = [self._stretch(rng) for _ in range(_CLIPS // (1 + twins))]
        pictures, states = zip(*(each for each in stretches for _ in range(1 + twins)), strict=True)
        return other_faces(torch.from_numpy(np.stack(pictures)), 1), torch.from_numpy(
            np.stack(states)
        )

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
