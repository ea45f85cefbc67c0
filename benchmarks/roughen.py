"""Studio recordings made worse: the crops of a bad webcam, and the sound of a crowded room."""

import av
import numpy as np
from scipy import fft
from scipy.ndimage import gaussian_filter, map_coordinates

from lipwise.frames import SAMPLE_RATE
from lipwise.media.audio import samples

_Y, _X = np.mgrid[:96, :96] - 47.5
_DEPTH = -(_X**2 / 70 + _Y**2 / 200)  # of a rounded face
_NOSE = 10 * np.exp(-(_X**2) / 100 - (_Y + 35) ** 2 / 150)


def webcam(crops, rng):
    """Another framing and head pose, a shaking camera, light from one side, blur and grain."""
    yaw, pitch = rng.uniform(-0.35, 0.35), rng.uniform(-0.2, 0.2)
    posed = _X / np.cos(yaw) + np.sin(yaw) * _DEPTH
    posed = posed + 1j * (_Y / np.cos(pitch) + np.sin(pitch) * (_DEPTH + _NOSE))
    posed = posed * np.exp(complex(rng.uniform(-0.12, 0.12), rng.uniform(-0.08, 0.08)))
    posed += complex(*rng.uniform(-3, 3, 2))
    angle = rng.uniform(-0.5, 0.5) + np.pi * rng.integers(2)
    side = (_X * np.cos(angle) + _Y * np.sin(angle) + rng.uniform(-10, 10)) / rng.uniform(10, 40)
    light = (1 + rng.uniform(0.3, 0.7) * np.tanh(side)) * rng.uniform(0.5, 1)
    gamma, blur, grain = np.exp(rng.uniform(-0.3, 0.3)), rng.uniform(0.8, 2.2), rng.uniform(1, 4)
    shake = rng.normal(size=3)
    for crop in crops:
        shake = 0.6 * shake + 0.8 * rng.normal(size=3)
        at = posed * np.exp(0.012j * shake[2]) + complex(*(47.5 + shake[:2]))
        seen = map_coordinates(crop / 255, [at.imag, at.real], order=1, mode="nearest")
        seen = gaussian_filter(255 * seen**gamma * light, blur) + rng.normal(0, grain, seen.shape)
        yield seen.clip(0, 255).astype(np.uint8)


def sound_of(path):
    return np.concatenate(list(samples(path, SAMPLE_RATE)))


def elsewhere(sound, length, noises, rng):
    """So many samples of it at another speed, through another microphone, in a room with noise."""
    taken = fft.next_fast_len(round(length * rng.uniform(0.88, 1.12)), real=True)
    spectrum = fft.rfft(sound, taken)[: length // 2 + 1]
    at = np.arange(SAMPLE_RATE // 2) / SAMPLE_RATE
    room = rng.normal(size=len(at)) * 10 ** (-3 * at / rng.uniform(0.1, 0.5))
    room *= rng.uniform(0, 0.7) / np.linalg.norm(room)
    room[0] = 1
    bands = np.linspace(0, 7, len(room) // 2 + 1)
    colour = 10 ** (np.interp(bands, range(8), rng.uniform(-6, 6, 8)) / 20)
    response = fft.irfft(fft.rfft(room) * colour).astype(np.float32)
    heard = fft.irfft(spectrum * fft.rfft(response, length)[: len(spectrum)], length)
    noise = noises[rng.integers(len(noises))]
    noise = np.resize(np.roll(noise, rng.integers(len(noise))), length) / noise.std()
    return (heard / heard.std() + noise * np.float32(10 ** (-rng.uniform(10, 35) / 20))) / 20


def in_babble(path, talkers, rng, out, decibels=0):
    """The video with the sound of `talkers` added, so far below its own over the whole clip."""
    speech = sound_of(path)
    voices = [np.resize(np.roll(v, -rng.integers(len(v))), len(speech)) for v in talkers]
    babble = np.sum([voice / voice.std() for voice in voices], 0)
    mixed = (speech + babble * (speech.std() / babble.std()) * 10 ** (-decibels / 20)) / 2
    with av.open(str(path)) as source, av.open(str(out), "w") as target:
        video = target.add_stream_from_template(source.streams.video[0])
        audio = target.add_stream("pcm_f32le", SAMPLE_RATE, layout="mono")
        frame = av.AudioFrame.from_ndarray(mixed.astype(np.float32)[None], "flt", "mono")
        frame.sample_rate, frame.pts = SAMPLE_RATE, 0
        target.mux([*audio.encode(frame), *audio.encode()])
        for packet in source.demux(video=0):
            if packet.size:
                packet.stream = video
                target.mux(packet)
