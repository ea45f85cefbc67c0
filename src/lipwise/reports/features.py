"""A picture of a recording: its waveform and spectrogram, or its lips' motion, over its features.

Drawn with Pillow, since matplotlib would take a hundred times as long as the features do.
"""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from lipwise.frames import SAMPLE_RATE, Span
from lipwise.storage import replacing
from lipwise.streams.signal import Signal

_WIDTH, _LEFT, _TITLE, _AXIS = 900, 44, 18, 22  # pixels
_RANGE = 70  # decibels of the spectrogram
_SHADES = 250  # of the palette; the inks follow
_PAPER, _INK, _SPEECH = range(_SHADES, _SHADES + 3)
_HEAT = [(8, 8, 32), (84, 22, 110), (188, 56, 84), (248, 142, 12), (252, 250, 180)]
_TICKS = [0.02, 0.05, 0.1, 0.2, 0.5, 1, 2, 5, 10, 30, 60, 120, 300, 600, 1800, 3600]  # seconds

Panel = tuple[str, tuple[str, str], np.ndarray]  # its title, top and bottom labels, and its pixels


def write_features(
    path: Path,
    seconds: tuple[float, float],
    voice: Signal | None,
    strength: np.ndarray,
    values: np.ndarray,
    speech: Sequence[tuple[float, float]],
) -> None:
    """`strength` and `values` cover the `seconds`, in which the `speech` is shaded."""
    times = seconds[0] + (np.arange(_WIDTH) + 0.5) / _WIDTH * (seconds[1] - seconds[0])
    spoken = np.searchsorted(np.reshape(speech, -1), times) % 2 == 1
    if voice and seconds[0] * voice.rate < len(voice) - 1:
        panels = _sound_panels(voice, times, spoken)
    else:
        highs = _by_column(strength, np.maximum)
        panels = [
            ("Motion of the lips; speech is shaded", ("", "0"), _band(0 * highs, highs, spoken))
        ]
    columns = values[((np.arange(_WIDTH) + 0.5) * len(values) / _WIDTH).astype(int)]
    standard = (columns - columns.mean(0)) / (columns.std(0) + 1e-6)
    labels = (str(values.shape[1] - 1), "0")
    panels.append(("Features, each on its own scale", labels, _heat(standard / 5 + 0.5)))
    with replacing(path, durable=False) as file:
        _page(panels, seconds).save(file, "PNG", compress_level=1)


def _sound_panels(voice: Signal, times: np.ndarray, spoken: np.ndarray) -> list[Panel]:
    rows = np.minimum((times * voice.rate).astype(int), len(voice) - 1)
    span = Span(int(rows[0]), int(rows[-1]) + 1)
    lows, highs, windows, at = [], [], [], span.first
    before = voice.read(at, at + 1)[0][:, ::-1]
    for chunk, _ in voice.chunks(span):
        quarters = chunk.reshape(4 * len(chunk), -1)
        lows.append(quarters.min(1))
        highs.append(quarters.max(1))
        wanted = rows[(at <= rows) & (rows < at + len(chunk))] - at
        earlier = np.concatenate([before, chunk[:-1]])
        windows.append(np.hstack([earlier[wanted], chunk[wanted]]))
        at, before = at + len(chunk), chunk[-1:]
    low, high = (
        _by_column(np.concatenate(lows), np.minimum),
        _by_column(np.concatenate(highs), np.maximum),
    )
    changes = np.diff(np.concatenate(windows))
    spectra = np.abs(np.fft.rfft(changes * np.hanning(changes.shape[1]), 512))
    levels = 20 * np.log10(spectra / (spectra.max() + 1e-6) + 1e-9)
    scale = (f"{high.max():.2g}", f"{low.min():.2g}")
    return [
        ("Waveform; speech is shaded", scale, _band(low, high, spoken)),
        ("Spectrogram", (f"{SAMPLE_RATE // 2000} kHz", "0"), _heat(1 + levels / _RANGE)),
    ]


def _by_column(values: np.ndarray, extreme: np.ufunc) -> np.ndarray:
    return extreme.reduceat(values, np.arange(_WIDTH) * len(values) // _WIDTH)


def _band(low: np.ndarray, high: np.ndarray, spoken: np.ndarray) -> np.ndarray:
    heights, step = np.linspace(high.max() + 1e-6, low.min() - 1e-6, 110, retstep=True)
    inside = (low + step / 2 <= heights[:, None]) & (heights[:, None] <= high - step / 2)
    return np.where(inside, _INK, np.where(spoken, _SPEECH, _PAPER)).astype(np.uint8)


def _heat(columns: np.ndarray) -> np.ndarray:
    """(_WIDTH, anything) from 0 to 1, with the first at the bottom."""
    shades = (columns.clip(0, 1) * (_SHADES - 1)).astype(np.uint8).T[::-1]
    return shades[np.arange(192) * len(shades) // 192]


def _page(panels: list[Panel], seconds: tuple[float, float]) -> Image.Image:
    height = sum(len(pixels) + _TITLE for *_, pixels in panels)
    page = Image.new("P", (_LEFT + _WIDTH + 16, height + _AXIS), _PAPER)
    places = np.linspace(0, len(_HEAT) - 1, _SHADES)
    heat = np.transpose(
        [np.interp(places, range(len(_HEAT)), part) for part in zip(*_HEAT, strict=True)]
    )
    page.putpalette(
        [*heat.astype(int).reshape(-1).tolist(), 255, 255, 255, 30, 40, 60, 214, 236, 220]
    )
    draw, top = ImageDraw.Draw(page), 0
    for title, (upper, lower), pixels in panels:
        draw.text((_LEFT, top + 4), title, _INK)
        page.paste(
            Image.frombytes("P", (_WIDTH, len(pixels)), pixels.tobytes()), (_LEFT, top + _TITLE)
        )
        draw.text((_LEFT - 4, top + _TITLE), upper, _INK, anchor="ra")
        top += _TITLE + len(pixels)
        draw.text((_LEFT - 4, top), lower, _INK, anchor="rd")
    start, length = seconds[0], seconds[1] - seconds[0]
    step = next(step for step in _TICKS if length / step <= 12)
    for tick in np.arange(np.ceil(start / step), seconds[1] / step) * step:
        x = _LEFT + round((tick - start) / length * _WIDTH)
        draw.line((x, top, x, top + 4), _INK)
        draw.text((x, top + 6), f"{tick:g} s", _INK, anchor="ma")
    return page
