"""Random changes to a clip of crops, (time, height, width) uint8, that leave its words the same."""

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


def stretch(crops: np.ndarray, most: float, rng: np.random.Generator) -> np.ndarray:
    """Speed the clip up or slow it down, by dropping or repeating frames."""
    length = max(round(len(crops) * np.exp(rng.uniform(-most, most))), 1)
    return crops[((np.arange(length) + 0.5) * len(crops) / length).astype(np.intp)]


def mask_time(crops: np.ndarray, most: int, rng: np.random.Generator) -> None:
    """Set a few frames to the clip's mean level, in place; never over half of them."""
    width = rng.integers(min(most, len(crops) // 2) + 1)
    start = rng.integers(len(crops) - width + 1)
    if width:
        crops[start : start + width] = crops[:, ::4, ::4].mean()


def mix(clips: np.ndarray, alpha: float, rng: np.random.Generator) -> float:
    """Mixup: blend each clip of a batch with the one before it, in place. Returns its own share.

    That share is at least half, since a blend keeps its own clip's length. Whole numbers and one
    clip at a time make this much faster than blending the batch in floats.
    """
    if not alpha or len(clips) == 1:
        return 1.0
    own = round(256 * (0.5 + abs(rng.beta(alpha, alpha) - 0.5)))
    partner = clips[-1].astype(np.uint16)
    for clip in clips:
        original = clip.astype(np.uint16)
        clip[:] = (original * own + partner * (256 - own)) >> 8
        partner = original
    return own / 256
