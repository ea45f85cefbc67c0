"""Finding where a new example lies in a live stream, before there is any word to compare with."""

from lipwise.frames import Span
from lipwise.recognizers.lesson import BRIEF
from lipwise.results import Word
from lipwise.streams.senses import Packed
from lipwise.streams.track import Front, Track


class Recorder:
    """A reader that knows no words, and waits out the pauses inside a phrase."""

    pause = 1.0  # seconds

    def __init__(self, front: Front[Packed]) -> None:
        self.over = front.over

    def runs(self, track: Track) -> list[Span]:
        """A twitch or a click is not taken for the example."""
        activity = track.activity(track.whole)
        return [run for run in activity.runs(self.pause) if run.length > BRIEF * track.rate / 2]

    def read_run(self, track: Track, run: Span, *, closed: bool) -> list[Word]:
        return [Word(None, run.start / track.rate, run.end / track.rate, 0.0)]

    def read(self, track: Track, span: Span, *, given: bool, closed: bool) -> list[Word]:
        return self.read_run(track, span, closed=closed)
