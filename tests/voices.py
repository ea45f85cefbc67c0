"""A synthetic voice, and writing sound into audio and video files."""

import av
import numpy as np

RATE = 16_000
_FORMANTS = {
    "a": (750, 1200, 2600),
    "e": (500, 1850, 2550),
    "i": (280, 2250, 3000),
    "o": (500, 850, 2500),
    "u": (300, 750, 2300),
    "l": (350, 1200, 2800),
    "m": (250, 1000, 2200),
    "n": (250, 1600, 2700),
    "r": (400, 1150, 1600),
    "w": (300, 650, 2200),
    "y": (260, 2100, 3100),
}
_HISS = {"s": 5500, "t": 4000, "h": 1500, "p": 900, "k": 2200, "f": 6500}


def say(word, seed=0, pitch=120, throat=1.0, letter_seconds=0.11):
    """A sound for each letter: harmonics under three formants, or a band of noise."""
    rng = np.random.default_rng(seed)
    letters = word.replace(" ", "")
    count = int(len(letters) * letter_seconds * rng.uniform(0.9, 1.1) * RATE)
    at = np.linspace(-0.5, len(letters) - 0.5, count)

    def track(values):
        return np.interp(at, np.arange(len(letters)), values)

    hertz = pitch * rng.uniform(0.95, 1.05) * np.linspace(1.08, 0.92, count)
    formants = [track([_FORMANTS.get(c, (500, 1500, 2500))[k] for c in letters]) for k in range(3)]
    phase, voiced = np.cumsum(hertz) * 2 * np.pi / RATE, 0
    for harmonic in range(1, 4000 // pitch):
        gain = sum(
            1 / (1 + ((harmonic * hertz - throat * f) / 70) ** 2) / (k + 1)
            for k, f in enumerate(formants)
        )
        voiced = voiced + gain * np.sin(harmonic * phase)
    sound = voiced * track([c not in _HISS for c in letters]) ** 2
    for letter, centre in _HISS.items():
        band = np.exp(-(((np.fft.rfftfreq(count, 1 / RATE) - centre) / 900) ** 2))
        hiss = np.fft.irfft(np.fft.rfft(rng.normal(size=count)) * band, count)
        sound += 0.15 * hiss * track([c == letter for c in letters]) ** 2
    fade = np.minimum(np.minimum(np.arange(count), np.arange(count)[::-1]) / 400, 1)
    return (sound * fade * rng.uniform(0.05, 0.2)).astype(np.float32)


def spaced(sounds, gap=0.4, noise=1e-4):
    """The sounds between gaps, in a faint hiss, and the times of each."""
    parts = [part for sound in sounds for part in (np.zeros(int(gap * RATE)), sound)]
    times = np.cumsum([len(part) for part in parts]).reshape(-1, 2) / RATE
    whole = np.concatenate([*parts, parts[0]])
    return whole + np.random.default_rng(len(whole)).normal(0, noise, len(whole)), times


def write(path, sound, rate=RATE, codec="pcm_f32le", video=None, delay=0.0):
    """`sound` is (samples,) or (samples, channels). With `video`, it is that file's sound track."""
    sound = np.asarray(sound, np.float32).reshape(len(sound), -1)
    layout = {1: "mono", 2: "stereo", 6: "5.1", 8: "7.1"}[sound.shape[1]]
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(str(path), "w") as target:
        audio = target.add_stream(codec, rate, layout=layout)
        frame = av.AudioFrame.from_ndarray(sound.reshape(1, -1), "flt", layout)
        frame.sample_rate, frame.pts = rate, round(delay * rate)
        if video:
            with av.open(str(video)) as source:
                pictures = target.add_stream_from_template(source.streams.video[0])
                for packet in source.demux(video=0):
                    if packet.size:
                        packet.stream = pictures
                        target.mux(packet)
        target.mux([*audio.encode(frame), *audio.encode()])
    return path
