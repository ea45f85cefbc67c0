"""Random changes to a clip that leave its words the same.

Crops are (time, height, width) uint8, and sound is (time, samples) float32.
"""

from collections.abc import Collection

import numpy as np

from lipwise.frames import CROP, VIEW

_OFFSETS = np.arange(VIEW, dtype=np.float32) + 0.5 - VIEW / 2


def reframe(crops: np.ndarray, warp: float, rng: np.random.Generator) -> np.ndarray:
    """One random VIEW-sized cut and flip for the clip, scaled and rolled by up to `warp`."""
    slack = (CROP - VIEW) // 2
    centre = CROP / 2 * (1 + 1j) + complex(*rng.integers(-slack, slack + 1, 2))
    step = np.exp(complex(*rng.uniform(-warp, warp, 2) * [1, 0.5]))
    points = centre + step * (_OFFSETS * rng.choice([-1, 1]) + 1j * _OFFSETS[:, None])
    x, y = (np.clip(axis.astype(np.intp), 0, CROP - 1) for axis in (points.real, points.imag))
    return crops.reshape(len(crops), -1).take(y * CROP + x, axis=1)


def stretch(clip: np.ndarray, length: int) -> np.ndarray:
    """Speed it up or slow it down: crops are dropped or repeated, and sound is resampled."""
    if length == len(clip):
        return clip
    if clip.ndim == 3:
        return clip[((np.arange(length) + 0.5) * len(clip) / length).astype(np.intp)]
    times = np.arange(length * clip.shape[1]) * (len(clip) / length)
    return np.interp(times, np.arange(clip.size), clip.ravel()).reshape(length, -1).astype("f4")


def mask_time(clip: np.ndarray, most: int, rng: np.random.Generator) -> None:
    """Set a few frames to the clip's mean level, in place; never over half of them."""
    width = rng.integers(min(most, len(clip) // 2) + 1)
    start = rng.integers(len(clip) - width + 1)
    if width:
        clip[start : start + width] = clip[:, ::4].mean()


def levelled(sound: np.ndarray) -> np.ndarray:
    """With mean 0 and variance 1."""
    return (sound - sound.mean()) / (sound.std() + 1e-9)


def in_noise(sound: np.ndarray, noise: np.ndarray, decibels: float) -> np.ndarray:
    """Levelled, with the noise so far below it."""
    return levelled(levelled(sound) + levelled(noise) * np.float32(10 ** (-decibels / 20)))


def mix(streams: Collection[np.ndarray], alpha: float, rng: np.random.Generator) -> float:
    """Mixup: blend each clip of a batch with the one before it, in place. Returns its own share.

    That share is at least half, since a blend keeps its own clip's length. Whole numbers and one
    clip at a time make this much faster than blending the crops in floats.
    """
    if not alpha:
        return 1.0
    own = round(256 * (0.5 + abs(rng.beta(alpha, alpha) - 0.5)))
    for clips in streams:
        if clips.dtype != np.uint8:
            clips += (np.roll(clips, 1, 0) - clips) * (1 - own / 256)
            continue
        partner = clips[-1].astype(np.uint16)
        for clip in clips:
            original = clip.astype(np.uint16)
            clip[:] = (original * own + partner * (256 - own)) >> 8
            partner = original
    return own / 256
