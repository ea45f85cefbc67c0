"""The last half minute of a live camera and microphone, as signals."""

import math
from collections import deque
from collections.abc import Mapping
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

import numpy as np

from lipwise.errors import UsageError
from lipwise.face.advice import view_of
from lipwise.face.closeup import CloseUpCutter
from lipwise.face.mouth import Cut, MouthCutter
from lipwise.face.networks import network
from lipwise.face.track import LIVE
from lipwise.frames import SAMPLE_RATE, VIDEO_RATE
from lipwise.media.audio import Mixer
from lipwise.media.devices import Camera, Shot, sound_frame
from lipwise.media.picture import Picture
from lipwise.results import View
from lipwise.streams import lips, voice
from lipwise.streams.lips import GapFiller, LipOptions
from lipwise.streams.pace import Pace
from lipwise.streams.signal import HeldSignal, Signal

KEPT = 34  # seconds
SOURCE = Path("The live stream")  # as messages name it

_SILENT = 2.0  # seconds by which a stream may trail the other before it is not waited for
_LATEST = 1e11  # seconds; beyond this a float cannot tell samples apart


@dataclass(frozen=True)
class Excerpt:
    start: float  # on the feed's clock
    signals: Mapping[str, Signal]  # those of the streams that hold something


class _Lips:
    def __init__(self, options: LipOptions) -> None:
        self.cutter = CloseUpCutter() if options.cropped else MouthCutter(options.face, LIVE)
        self.latest: Picture | None = None
        self._camera, self._cuts = Camera(SOURCE), deque[Cut]()
        self._tick, self._time = -1, -math.inf  # of the last picture used, and the last offered
        for name in ("mesh", "near", "far"):
            network(name)  # loading one later would hold up the pictures

    @property
    def end(self) -> float:
        return (self._tick + 1) / VIDEO_RATE

    def tick_for(self, time: float) -> int | None:
        """None unless the picture is the nearest to its tick, if the next follows as this did."""
        period, self._time = time - self._time, time
        tick = math.floor(time * VIDEO_RATE + 0.5)
        return tick if tick > self._tick and tick / VIDEO_RATE - time <= period / 2 else None

    def push(self, shot: Shot, tick: int) -> None:
        self.latest = self._camera.picture(shot)
        if tick - self._tick - 1 > lips.LONGEST_BRIDGE:
            self._cuts += [*self.cutter.finish(), (tick - 1, None)]
        self._cuts += self.cutter.push(tick, self.latest)
        self._tick = tick
        while self._cuts and self._cuts[0][0] < tick - KEPT * VIDEO_RATE:
            self._cuts.popleft()

    def signal(self, first: int, stop: int) -> Signal | None:
        settled = list(takewhile(lambda cut: cut[0] >= first, reversed(self._cuts)))[::-1]
        cuts = [cut for cut in (*settled, *self.cutter.peek()) if first <= cut[0] < stop]
        filler = GapFiller()
        rows = [row for tick, crop in cuts for row in filler.push(tick - first, crop)]
        rows += filler.finish()
        if not rows:
            return None
        crops, weights = zip(*rows, strict=True)
        return HeldSignal(SOURCE, lips.FORM, np.array(crops), np.array(weights, np.float32))


class _Voice:
    def __init__(self) -> None:
        self._mixer, self._start = Mixer(SOURCE, SAMPLE_RATE), 0  # the sample at which it began
        self._chunks = deque[tuple[int, np.ndarray]]()  # each with the sample after its last

    @property
    def end(self) -> float:
        return (self._start + self._mixer.written) / SAMPLE_RATE

    @property
    def expected(self) -> float:
        return self._start / SAMPLE_RATE + self._mixer.expected

    def push(self, samples: np.ndarray, rate: int, time: float) -> None:
        if time - self.expected > _SILENT:
            self._mixer, self._start = Mixer(SOURCE, SAMPLE_RATE), round(time * SAMPLE_RATE)
        for chunk in self._mixer.push(sound_frame(samples, rate), time - self._start / SAMPLE_RATE):
            if len(chunk):
                self._chunks.append((self._start + self._mixer.written, chunk))
        while self._chunks and self._chunks[0][0] < (self.end - KEPT) * SAMPLE_RATE:
            self._chunks.popleft()

    def signal(self, first: int, stop: float) -> Signal | None:
        begin = first * SAMPLE_RATE // VIDEO_RATE
        count = (round(min(stop, self.end) * SAMPLE_RATE) - begin) // voice.HOP
        if count <= 0:
            return None
        sound = np.zeros(round(self.end * SAMPLE_RATE) - begin, np.float32)
        for end, chunk in takewhile(lambda each: each[0] > begin, reversed(self._chunks)):
            sound[max(end - len(chunk) - begin, 0) : end - begin] = chunk[begin - end :]
        rows = sound[: count * voice.HOP].reshape(count, voice.HOP)
        return HeldSignal(SOURCE, voice.FORM, rows, np.ones(count, np.float32))


class Feed:
    """Its clock counts seconds from the first timestamp that it is given, the `origin`."""

    def __init__(self, streams: tuple[str, ...], options: LipOptions, *, drop: bool) -> None:
        self.streams, self.pace = streams, Pace() if drop else None
        self.origin = math.nan
        self._lips = _Lips(options) if "lips" in streams else None
        self._voice = _Voice() if "voice" in streams else None

    @property
    def now(self) -> float:
        """Up to when every stream has come that is still coming."""
        ends = [part.end for part in (self._lips, self._voice) if part]
        return min(end for end in ends if end >= max(ends) - _SILENT)

    @property
    def view(self) -> View:
        if self._lips and self._lips.latest and isinstance(self._lips.cutter, MouthCutter):
            return view_of(self._lips.latest, self._lips.cutter.tracker)
        return View()

    def switch_face(self) -> None:
        if self._lips and isinstance(self._lips.cutter, MouthCutter):
            self._lips.cutter.tracker.switch()

    def push_picture(self, shot: Shot, time: float) -> bool:
        """Return whether it was used."""
        if not self._lips:
            return False
        time = self._own(time, self._lips.end)
        tick = self._lips.tick_for(time)
        if tick is None or (self.pace and not self.pace.admits(time)):
            return False
        self._lips.push(shot, tick)
        return True

    def push_sound(self, samples: np.ndarray, rate: int, time: float | None) -> None:
        """`samples` are (time, channels) float32. Without a `time`, they follow the last ones."""
        if self._voice:
            if time is None:
                time = (0.0 if math.isnan(self.origin) else self.origin) + self._voice.expected
            self._voice.push(samples, rate, self._own(time, self._voice.end))

    def excerpt(self, start: float) -> Excerpt:
        """From the tick at or before `start` until now. Its last crops may yet change a little."""
        now = self.now
        first = math.floor(max(start, now - KEPT, 0) * VIDEO_RATE)
        signals = {
            "lips": self._lips and self._lips.signal(first, round(now * VIDEO_RATE)),
            "voice": self._voice and self._voice.signal(first, now),
        }
        return Excerpt(first / VIDEO_RATE, {name: each for name, each in signals.items() if each})

    def _own(self, time: float, reached: float) -> float:
        if not abs(time) < _LATEST:
            raise UsageError(f"a timestamp is {time}; give seconds")
        if math.isnan(self.origin):
            self.origin = float(time)
        if time - self.origin < reached - _SILENT:
            raise UsageError(
                f"a timestamp goes back from {self.origin + reached:g} s to {time:g} s; "
                "use one clock, or listen anew"
            )
        return float(time) - self.origin
