"""Telling the followed face from the others in view, by place and by looks.

Looks are only ever compared within one recording. They are far too crude to identify anyone.
"""

from typing import NamedTuple

import numpy as np

from lipwise.face.detect import Region
from lipwise.face.mesh import Face
from lipwise.frames import VIDEO_RATE
from lipwise.media.picture import Picture

_HEAD, _SIDE = 140, 16  # canvas pixels that hold a head, and the pixels that they are shrunk to
# Correlations between looks. Those of one person in one room are about 0.95, of two about 0.3.
_SAME, _UNLIKE = 0.8, 0.6
_MARGIN = 0.05  # by which one likeness must pass another to count
_DRIFT = 0.1  # the share of each new look in the one that is remembered
_PATIENCE = 2 * VIDEO_RATE  # ticks for which, in company, a lost face is expected back where it was


class _Person(NamedTuple):
    region: Region
    look: np.ndarray


def _look(picture: Picture, face: Face) -> np.ndarray:
    anchor, step, _ = face.pose
    head = picture.grey(anchor - 10j * step, step * _HEAD / _SIDE, _SIDE).ravel()
    return _unit(head - head.mean())


def _unit(look: np.ndarray) -> np.ndarray:
    return look / (np.linalg.norm(look) + 1e-6)


class Company:
    def __init__(self) -> None:
        self.present = False  # whether anyone else was in view at the last count
        self._ours: np.ndarray | None = None
        self._others: list[_Person] = []  # kept after they leave, since they may come back

    def count(self, picture: Picture, followed: Face, others: list[Face]) -> Face:
        """Note who is in view. Return our face, which is another if someone drew the lock away."""
        faces = [followed, *others]
        looks = [_look(picture, face) for face in faces]
        ours = looks[0] if self._ours is None else self._ours
        likeness = np.array(looks) @ ours
        best = int(likeness.argmax()) if likeness.max() > max(likeness[0] + _MARGIN, _SAME) else 0
        self._ours = _unit(ours + _DRIFT * (looks[best] - ours) * (likeness[best] > _SAME))
        people = [_Person(face.region, look) for face, look in zip(faces, looks, strict=True)]
        self._others = people[:best] + people[best + 1 :] or self._others
        self.present = bool(others)
        return faces[best]

    def is_another(self, picture: Picture, face: Face) -> bool:
        """Whether it is plainly one of those who were seen beside ours."""
        if not self._others:
            return False
        ours, theirs = self._likeness(picture, face)
        return theirs > max(ours + _MARGIN, _SAME)

    def find_again(
        self, picture: Picture, faces: list[Face], last: Region, missed: int, wary: bool
    ) -> Face | None:
        """Which of the faces is ours, last seen in `last` and `missed` for so many ticks."""
        reach = 1.0 if self._others and missed < _PATIENCE else np.inf

        def may_be_ours(face: Face) -> bool:
            ours, theirs = self._likeness(picture, face)
            if self._others and max(ours, theirs) > _SAME and abs(ours - theirs) > _MARGIN:
                return ours > theirs
            nearest = min([reach, *(other.region.nearness(face.region) for other in self._others)])
            return last.nearness(face.region) < nearest and (ours > _UNLIKE or not wary)

        chosen = min(
            filter(may_be_ours, faces), key=lambda f: last.nearness(f.region), default=None
        )
        self.present = bool(faces)
        # A lone face in a new place may be ours, moved; beside ours, it cannot be.
        return chosen and self.count(picture, chosen, [f for f in faces if f is not chosen])

    def _likeness(self, picture: Picture, face: Face) -> tuple[float, float]:
        """To our face, and to the likest of the others."""
        look = _look(picture, face)
        ours = 0.0 if self._ours is None else float(look @ self._ours)
        return ours, max((float(look @ other.look) for other in self._others), default=-1.0)
