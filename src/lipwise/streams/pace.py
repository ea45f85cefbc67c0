"""Deciding which pictures of a live camera to pass over, so that no queue builds up."""

from time import monotonic

from lipwise.frames import VIDEO_RATE

_BACKLOG = 0.15  # seconds of work that may be waiting
_JITTER = 0.1  # seconds of lateness that mean nothing
_SMOOTHING = 0.2
_FUTILE = 3  # pictures passed over in a row without gaining on the clock


class Pace:
    """A picture is dropped if those that came after it would take too long to work through.

    So a burst from a network is kept whole where the machine is quick, and a source that is
    faster than its timestamps loses nothing.
    """

    def __init__(self) -> None:
        self.dropped = 0
        self._first: float | None = None  # the clock less the timestamp, at the start
        self._delay = 0.0  # the source's own, which dropping cannot mend
        self._cost = 0.0  # seconds of work for each picture
        self._began = 0.0
        self._run: list[float] = []  # the lateness of each picture dropped since one was kept

    def admits(self, time: float) -> bool:
        self._began = monotonic()
        if self._first is None:
            self._first = self._began - time
        late = self._began - time - self._first
        futile = len(self._run) == _FUTILE and late >= self._run[0]
        self._delay = max(late if futile else min(self._delay, late), 0)
        waiting = (late - self._delay - _JITTER) * VIDEO_RATE
        if waiting * self._cost <= _BACKLOG:
            self._run = []
            return True
        self._run = [*self._run, late][-_FUTILE:]
        self.dropped += 1
        return False

    def done(self) -> None:
        """The work on the last picture that was admitted is over."""
        self._cost += _SMOOTHING * (monotonic() - self._began - self._cost)
