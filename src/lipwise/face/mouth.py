"""Cutting level, evenly scaled mouth crops from a followed face."""

from collections import deque
from copy import copy

import numpy as np

from lipwise.face.mesh import Pose
from lipwise.face.track import EDITED, Sighting, Tracker, Watch
from lipwise.frames import CROP
from lipwise.media.picture import Grey, Picture

_SMOOTHING = 6  # ticks on each side over which scale, roll and the mouth's place are averaged
_CUT = 0.15  # a change of scale or roll from one picture to the next that marks a new shot

Cut = tuple[int, np.ndarray | None]  # a tick and its (CROP, CROP) uint8 crop; None without a face


class MouthCutter:
    """Frames the mouth as the LRW pipeline does.

    Only the head's position is taken from each picture alone. The rest is smoothed, so that the
    crop holds still while the lips move. A crop comes at most the tracker's `STRIDE` plus
    `_SMOOTHING` ticks after its picture.
    """

    def __init__(self, rank: int = 1, watch: Watch = EDITED) -> None:
        self.tracker = Tracker(rank, watch)
        self._poses: deque[tuple[int, Pose]] = deque()
        self._waiting: deque[tuple[int, Grey, Pose]] = deque()

    def push(self, tick: int, picture: Picture) -> list[Cut]:
        """Take the next picture; return the crops, in order, that are now ready."""
        return self._take(self.tracker.push(tick, picture))

    def finish(self) -> list[Cut]:
        """Return the crops that are left at the end of the video."""
        return self._take(self.tracker.finish()) + self._drain()

    def peek(self) -> list[Cut]:
        """A first version of the crops that are still to come, within about two pixels."""
        twin = copy(self)
        twin._poses, twin._waiting = self._poses.copy(), self._waiting.copy()
        return twin._take(self.tracker.pending()) + twin._drain()

    def _take(self, sightings: list[Sighting]) -> list[Cut]:
        cuts: list[Cut] = []
        for tick, picture, pose in sightings:
            if pose is None:
                cuts += [*self._drain(), (tick, None)]
                continue
            if self._poses and abs(pose.step / self._poses[-1][1].step - 1) > _CUT:
                cuts += self._drain()
            self._poses.append((tick, pose))
            self._waiting.append((tick, picture, pose))
            while self._waiting[0][0] <= tick - _SMOOTHING:
                cuts.append(self._cut(*self._waiting.popleft()))
        return cuts

    def _drain(self) -> list[Cut]:
        cuts = [self._cut(*waiting) for waiting in self._waiting]
        self._waiting.clear()
        self._poses.clear()
        return cuts

    def _cut(self, tick: int, picture: Grey, pose: Pose) -> Cut:
        while self._poses[0][0] < tick - _SMOOTHING:
            self._poses.popleft()
        near = [other for when, other in self._poses if when <= tick + _SMOOTHING]
        step = sum(other.step for other in near) / len(near)
        to_mouth = sum(other.to_mouth for other in near) / len(near)
        return tick, picture.grey(pose.anchor + to_mouth, step, CROP)
