"""Stretches of speech as log-mel frames, changed to sound like other people in other rooms."""

from collections import Counter
from dataclasses import dataclass

import numpy as np
import torch
from numpy.random import Generator

from lipwise.sound.spectrum import cosine_basis
from recipes.fitting import Batch
from recipes.speech import SILENCE
from recipes.voice_network import BANDS, STRIDE

_CLIPS, _FRAMES = 24, 96  # in a batch, and in each of its clips
_BAND = np.arange(BANDS)
_KNOTS = np.array([0, 8, 22, 39])  # bands at which the warping of frequency bends
_CURVES = cosine_basis(BANDS, 7)[:, 1:] * [5, 4, 3, 2, 1.5, 1]  # of a microphone's response
_LAGS = np.subtract.outer(np.arange(_FRAMES), np.arange(_FRAMES)).astype(np.float32)
_NOTHING = -30  # nats below the peak


@dataclass(frozen=True)
class Clip:
    speaker: str
    mel: np.ndarray  # with its peak at 0
    states: np.ndarray
    varied: bool  # its words are free text, not drawn from a small set


class VoiceBatches:
    def __init__(self, clips: list[Clip], noises: list[np.ndarray]) -> None:
        self._clips, self._noises = clips, noises
        lengths: Counter[str] = Counter()
        for clip in clips:
            lengths[clip.speaker] += len(clip.mel)
        shares = [len(c.mel) / lengths[c.speaker] ** 0.5 * (1 + c.varied) for c in clips]
        self._shares = np.array(shares) / sum(shares)

    def __call__(self, rng: Generator, twins: bool) -> Batch:
        changed = []
        for index in rng.choice(len(self._clips), _CLIPS // (1 + twins), p=self._shares):
            clip = self._clips[index]
            middle = rng.uniform(*np.flatnonzero(clip.states != SILENCE)[[0, -1]])
            times = middle + (np.arange(_FRAMES) - _FRAMES / 2) * np.exp(rng.uniform(-0.25, 0.25))
            frames = times.round().astype(int).clip(0, len(clip.mel) - 1)
            changed += [self._changed(clip, frames, rng) for _ in range(1 + twins)]
        mel, states = zip(*changed, strict=True)
        targets = torch.from_numpy(np.stack(states).reshape(len(states), -1, STRIDE))
        return torch.from_numpy(np.array(mel, np.float32)), targets

    def _changed(
        self, clip: Clip, frames: np.ndarray, rng: Generator
    ) -> tuple[np.ndarray, np.ndarray]:
        power, states = np.exp(_other_throat(clip.mel[frames], rng)), clip.states[frames]
        if rng.random() < 0.5:
            power = power + _echo(power, rng)
        if rng.random() < 0.6:
            noise, below = self._noise(rng), 10 ** rng.uniform(0, 3.5)
            power = power + noise * (np.exp(clip.mel[::4]).mean() / noise.mean() / below)
        mel = _other_microphone(np.log(power + 1e-12), rng)
        if rng.random() < 0.3:  # a recording that is cut tight, or a noise gate
            cut = rng.integers(_FRAMES // 2)
            gone = slice(cut) if rng.random() < 0.5 else slice(_FRAMES - cut, None)
            mel[gone], states[gone] = _NOTHING, SILENCE
        return mel, states

    def _noise(self, rng: Generator) -> np.ndarray:
        """A recorded place, a hiss of some colour, or babble."""

        def stretch(mel: np.ndarray) -> np.ndarray:
            return np.exp(mel[(rng.integers(len(mel)) + np.arange(_FRAMES)) % len(mel)])

        if (kind := rng.integers(len(self._noises) + 2)) < len(self._noises):
            return stretch(self._noises[kind])
        if kind == len(self._noises):
            return np.exp(_BAND * rng.uniform(-0.08, 0.15)) * rng.gamma(4, size=(_FRAMES, BANDS))
        talkers = rng.choice(len(self._clips), 5, p=self._shares)
        return np.sum([stretch(self._clips[talker].mel) for talker in talkers], 0)


def _other_throat(mel: np.ndarray, rng: Generator) -> np.ndarray:
    shifts = rng.uniform(-2, 2) * np.array([0, 0.6, 1, 1]) + rng.normal(0, [0, 0.5, 0.5, 0.4])
    sources = np.interp(_BAND, _KNOTS, _KNOTS + shifts).clip(0, BANDS - 1)
    return mel @ np.maximum(1 - np.abs(_BAND[:, None] - sources), 0).astype(np.float32)


def _echo(power: np.ndarray, rng: Generator) -> np.ndarray:
    decay = np.tril(np.exp(-np.abs(_LAGS) / np.float32(np.exp(rng.uniform(0, 2.6)))), -1)
    colour = np.exp(_CURVES[:, :4] @ rng.normal(size=4) * 0.8) * 10 ** rng.uniform(-2.3, 0)
    return decay @ power / decay[-1].sum() * colour * rng.gamma(3, 1 / 3, power.shape)


def _other_microphone(mel: np.ndarray, rng: Generator) -> np.ndarray:
    response = _CURVES @ rng.normal(size=_CURVES.shape[1]) * rng.uniform(0.3, 1)
    if rng.random() < 0.3:  # a telephone's 4 kHz
        response -= 8 * np.clip(_BAND - rng.uniform(27, 31), 0, 2)
    if rng.random() < 0.2:  # no bass
        response -= 2 * np.clip(rng.uniform(1, 5) - _BAND, 0, 3)
    return mel + response
