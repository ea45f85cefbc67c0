"""Reading a live camera or microphone: push what it gives, and get utterances as they end."""

from collections import deque
from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import replace
from typing import Any, NamedTuple, Protocol

import numpy as np

from lipwise.errors import MediaError
from lipwise.frames import Span
from lipwise.media.devices import Shot, checked_samples
from lipwise.results import Utterance, View, Word, summary
from lipwise.streams.feed import Excerpt, Feed
from lipwise.streams.signal import Signal

LONGEST_HOLD = 30  # seconds

_CONTEXT = 1.5  # seconds before an utterance on which its activity and its features depend
_FAINT_START = 0.8  # seconds in which an utterance may have begun without yet being noticed
_GLANCE = 0.24  # seconds between looks at the most; no pause is shorter
_PIECE = 0.1  # seconds of sound between chances to look
_REMEMBERED = 8  # utterances
_ROUNDING = 1e-3  # seconds


class LiveReader(Protocol):
    """What reads files, with two more steps laid open. Spans count frames of what is opened."""

    @property
    def pause(self) -> float: ...

    @property
    def over(self) -> Callable[[Mapping[str, Signal]], Any]: ...

    def runs(self, opened: Any, /) -> list[Span]: ...

    def read_run(self, opened: Any, run: Span, /, *, closed: bool) -> list[Word]: ...

    def read(self, opened: Any, span: Span, /, *, given: bool, closed: bool) -> list[Word]: ...


class Said(NamedTuple):
    """An utterance with its signals, from which an example can be made."""

    utterance: Utterance
    excerpt: Excerpt
    start: float  # seconds into the excerpt
    end: float


class Listener:
    """Get one from `Model.listen`. It serves one stream, from one thread at a time.

    Times are seconds on any clock that pictures and sound share. Now and then it reads the last
    few seconds as if a recording ended there, and always as soon as a pause could be complete.
    """

    def __init__(self, feed: Feed, reader: LiveReader | None, *, closed: bool = False) -> None:
        self.speaking = False  # whether an utterance is under way
        self.recent = deque[Said](maxlen=_REMEMBERED)
        self._feed, self._reader, self._closed = feed, reader, closed
        self._since = 0.0  # whatever came before has been dealt with
        self._held = False
        # The level of a sound is judged against a background, which takes time to show.
        self._due = _CONTEXT * ("voice" in feed.streams)

    @property
    def view(self) -> View:
        """Where the face is, and what is wrong with the picture."""
        return self._feed.view

    @property
    def dropped(self) -> int:
        """How many pictures were passed over because the machine was behind."""
        return self._feed.pace.dropped if self._feed.pace else 0

    def push_picture(self, picture: Shot, time: float) -> list[Utterance]:
        """Take an RGB or grey uint8 array, a PyAV frame, or the bytes of a JPEG."""
        if not self._feed.push_picture(picture, time):
            return []
        found = self._poll()
        if self._feed.pace:
            self._feed.pace.done()
        return found

    def push_sound(
        self, samples: np.ndarray, rate: int, time: float | None = None
    ) -> list[Utterance]:
        """Take (time,) or (time, channels) samples, which start at `time` or follow the last."""
        samples, step, found = checked_samples(samples, rate), round(_PIECE * rate), []
        for first in range(0, len(samples), step):
            self._feed.push_sound(samples[first : first + step], rate, None if first else time)
            found += self._poll()
        return found

    def hold(self) -> None:
        """Take all from now until `finish` as one clip, whatever pauses it has."""
        self._since, self._held = self._feed.now, True

    def finish(self) -> list[Utterance]:
        """Read what is under way without waiting for a pause. Pushing may go on afterwards."""
        found = [] if not self._reader else self._clip() if self._held else self._look(ended=True)
        self.attend(self._reader)
        return found

    def attend(self, reader: LiveReader | None) -> None:
        """Go on with another reader, or with none, and leave unread whatever came before."""
        self._reader, self._since = reader, self._feed.now
        self._held = self.speaking = False

    def switch_face(self) -> None:
        """Follow the next person in view."""
        self._feed.switch_face()

    def _poll(self) -> list[Utterance]:
        if self._held:
            return self.finish() if self._feed.now - self._since >= LONGEST_HOLD else []
        return self._look(ended=False) if self._feed.now >= self._due - _ROUNDING else []

    def _look(self, *, ended: bool) -> list[Utterance]:
        reader, now, found = self._reader, self._feed.now, []
        self._due, self.speaking, begun = now + _GLANCE, False, now
        excerpt = self._feed.excerpt(self._since - _CONTEXT) if reader else None
        if reader and excerpt and excerpt.signals:
            opened = reader.over(excerpt.signals)
            rate, runs = opened.rate, reader.runs(opened)
            pause = round(reader.pause * rate) / rate
            for run, following in zip(runs, [*runs[1:], None], strict=False):
                first = round((self._since - excerpt.start) * rate)
                if run.end <= first:
                    continue
                run = Span(max(run.start, first), run.end)
                closes = excerpt.start + run.end / rate + pause
                if now < closes - _ROUNDING and not (following or ended):
                    self._due, self.speaking = min(self._due, closes), True
                    begun = excerpt.start + run.start / rate
                    break
                words = reader.read_run(opened, run, closed=self._closed)
                room = run.widened(pause * rate / 2, Span(first, np.inf))
                found += self._report(words, excerpt, room.start / rate, room.end / rate)
                self._since = min(
                    closes, excerpt.start + following.start / rate if following else now
                )
        self._since = max(self._since, begun - _FAINT_START)
        return found

    def _clip(self) -> list[Utterance]:
        excerpt = self._feed.excerpt(self._since - _CONTEXT)
        start, end = max(self._since - excerpt.start, 0), self._feed.now - excerpt.start
        words = [Word(None, start, end, 0.0, reason="no face" if end > start else "too short")]
        if self._reader and excerpt.signals and end > start:
            opened = self._reader.over(excerpt.signals)
            with suppress(MediaError):
                span = opened.span(start, end)
                words = self._reader.read(opened, span, given=False, closed=self._closed)
        return self._report(words, excerpt, start, end)

    def _report(
        self, words: list[Word], excerpt: Excerpt, start: float, end: float
    ) -> list[Utterance]:
        if not words:
            return []
        shift = np.nan_to_num(self._feed.origin).item() + excerpt.start
        words = [
            replace(word, start=round(word.start + shift, 3), end=round(word.end + shift, 3))
            for word in sorted(words, key=lambda word: word.start)
        ]
        utterance = Utterance(words[0].start, max(word.end for word in words), *summary(words))
        self.recent.append(
            Said(utterance, excerpt, start, min(end, self._feed.now - excerpt.start))
        )
        return [utterance]
