"""Following one face through a video with as few runs of the mesh network as its motion allows."""

from typing import NamedTuple

import numpy as np

from lipwise.face import detect
from lipwise.face.company import Company
from lipwise.face.mesh import Face, Pose, measure
from lipwise.frames import VIDEO_RATE
from lipwise.media.picture import Grey, Picture

STRIDE = 12  # ticks between landmarks on a still head, and so the tracker's look-ahead

_NOSE_WIDTH = 48  # canvas pixels round the nose that are watched for motion
_NOSE_SIDE = 12  # and the pixels that they are averaged into
_DRIFT = 2.0  # canvas pixels of motion that call for new landmarks
_JUMP = 2 * _DRIFT  # motion in one step that is too sudden to interpolate over
_NEW_SHOT = 0.5  # a nose that correlates less with its last look may be something else
_ASTRAY = 0.3, 2.5  # how near a face is of which the mesh may have seen only a part
_KEPT = 168  # canvas pixels round the mouth, which hold its crop at any roll and after any drift
_SURE, _PLAIN = 5.0, 14.0  # log odds; plain faces score about 20
_SEARCH_EVERY = (1, 6, 2 * VIDEO_RATE)  # ticks between searches at each effort


class Watch(NamedTuple):
    """How closely to guard against taking one person for another."""

    census: int  # ticks between looks for other people while the face is followed
    wariness: int  # ticks for which a lost face is not given up for one that looks unlike it
    cuts: bool  # whether the picture may cut from one person to the next


EDITED = Watch(40, 0, cuts=True)
LIVE = Watch(10, 10 * VIDEO_RATE, cuts=False)


class Sighting(NamedTuple):
    tick: int
    picture: Grey  # at least the part round the mouth
    pose: Pose | None  # None where the face is lost


def _mouth_of(picture: Grey, pose: Pose) -> Grey:
    return picture.part(pose.anchor + pose.to_mouth, abs(pose.step), _KEPT)


class _Fix:
    """A measured face, with the look of its nose, by which motion is noticed cheaply."""

    def __init__(self, tick: int, picture: Picture, face: Face) -> None:
        self.tick, self.face, self._size = tick, face, picture.size
        self._centre = face.pose.anchor + 0.3 * face.pose.to_mouth
        self._width = _NOSE_WIDTH * abs(face.pose.step)
        self._nose = self._look(picture)
        slopes = np.diff(self._nose, axis=0).ravel(), np.diff(self._nose, axis=1).ravel()
        self._slope = float(sum(slope @ slope for slope in slopes)) / 2 + 1e-6

    def _look(self, picture: Picture) -> np.ndarray:
        nose = picture.glance(self._centre, self._width, _NOSE_SIDE).astype(np.float32)
        nose -= nose.sum() / nose.size
        return nose

    def motion(self, picture: Picture) -> float:
        """The shift, in canvas pixels, that would explain how the nose has changed."""
        change = (self._look(picture) - self._nose).ravel()
        return (float(change @ change) / self._slope) ** 0.5 * _NOSE_WIDTH / _NOSE_SIDE

    def is_gone(self, picture: Picture) -> bool:
        """Whether something else is where the nose was, as after a cut."""
        nose, last = self._look(picture).ravel(), self._nose.ravel()
        unlike = nose @ last <= _NEW_SHOT * np.linalg.norm(nose) * np.linalg.norm(last)
        return bool(unlike) or picture.size != self._size


class Tracker:
    """Locks onto the face that is `rank`-th largest when first seen, and stays with it."""

    def __init__(self, rank: int = 1, watch: Watch = EDITED) -> None:
        self.most_faces = 0  # seen in one picture
        self.company = Company()
        self._rank, self._watch = rank, watch
        self._switching = False
        self._fix: _Fix | None = None  # the latest, kept while the face is lost
        self._lost = True
        self._waiting: list[tuple[int, Grey]] = []
        self._newest: Picture | None = None  # the last of those, whole
        self._effort = 0  # that it took to find the face
        self._searched = [-period for period in _SEARCH_EVERY]

    @property
    def face(self) -> Face | None:
        """As last measured; None while it is lost."""
        return None if self._lost or not self._fix else self._fix.face

    def switch(self) -> None:
        """From the next picture that has faces, follow the next one to the right."""
        self._switching = True

    def push(self, tick: int, picture: Picture) -> list[Sighting]:
        """Take the next picture; return those, in order, whose pose is now known."""
        if self._lost or self._switching or not self._fix:
            return self._settle(tick, picture)
        motion = self._fix.motion(picture)
        if motion < _DRIFT and tick - self._fix.tick < STRIDE:
            self._waiting.append((tick, _mouth_of(picture, self._fix.face.pose)))
            self._newest = picture
            return []
        before = self.finish() if motion > _JUMP else []
        return before + self._settle(tick, picture)

    def finish(self) -> list[Sighting]:
        """Return the pictures that are still waiting for the next landmarks."""
        return self._settle(self._waiting.pop()[0], self._newest) if self._newest else []

    def pending(self) -> list[Sighting]:
        """Those same pictures, taken to show the last pose. They go on waiting."""
        pose = self._fix.face.pose if self._fix else None
        return [Sighting(tick, picture, pose) for tick, picture in self._waiting]

    def _settle(self, tick: int, picture: Picture) -> list[Sighting]:
        last = self._fix
        face = self._follow(picture, last.face.region) if last and not self._switching else None
        if face and last and self._watch.cuts and last.is_gone(picture):
            face = self._second_opinion(picture, face)
        if face and self.company.is_another(picture, face):
            face = None
        followed = face
        if face and tick - self._searched[self._effort] >= self._watch.census:
            face = self._census(tick, picture, face)
        face = face or self._search(tick, picture)
        sightings = []
        if last:
            goal = (followed or last.face).pose
            for between, earlier in self._waiting:
                pose = last.face.pose.towards(goal, (between - last.tick) / (tick - last.tick))
                sightings.append(Sighting(between, earlier, pose))
        self._waiting, self._newest = [], None
        self._lost = face is None
        if not face:
            return [*sightings, Sighting(tick, picture, None)]
        self._fix = _Fix(tick, picture, face)
        return [*sightings, Sighting(tick, _mouth_of(picture, face.pose), face.pose)]

    @staticmethod
    def _follow(picture: Picture, region: detect.Region) -> Face | None:
        """Measure the face in `region`, again if it was off centre, which bends the landmarks."""
        face = measure(picture, region)
        if face and region.nearness(face.region) > 0.15:
            return measure(picture, face.region)
        return face

    def _second_opinion(self, picture: Picture, face: Face) -> Face:
        """Shown a cheek or a brow, the mesh may be sure of a face there. The detector is not."""
        regions = detect.search(picture, self._effort)
        nearest = min(regions, key=face.region.nearness, default=None)
        if nearest and _ASTRAY[0] < face.region.nearness(nearest) < _ASTRAY[1]:
            return self._confirm(picture, nearest) or face
        return face

    def _census(self, tick: int, picture: Picture, ours: Face) -> Face:
        """Note who else is in view, and return the face to go on with."""
        self._searched[self._effort] = tick
        regions = detect.distinct([ours.region, *detect.search(picture, self._effort)])[1:]
        others = [face for region in regions if (face := self._confirm(picture, region))]
        return self.company.count(picture, ours, others)

    @classmethod
    def _confirm(cls, picture: Picture, region: detect.Region) -> Face | None:
        """The face that the detector proposes, if the mesh is sure of it too."""
        face = cls._follow(picture, region)
        if not face or face.presence < _PLAIN:
            # The detector takes a face that is upside down for an upright one; the mesh doubts it.
            turned = cls._follow(picture, detect.Region(region.centre, -region.side))
            if turned and turned.presence > _PLAIN:
                return turned
        return face if face and face.presence > _SURE else None

    def _search(self, tick: int, picture: Picture) -> Face | None:
        regions: list[detect.Region] = []
        for effort, period in enumerate(_SEARCH_EVERY):
            if tick - self._searched[effort] < period * (not self._switching or effort > 1):
                continue
            self._searched[effort] = tick
            regions = detect.distinct(regions + detect.search(picture, effort))
            faces = [face for region in regions if (face := self._confirm(picture, region))]
            self.most_faces = max(self.most_faces, len(faces))
            if self._switching and effort == 0:
                continue  # the next face may be a small one
            if face := self._choose(tick, picture, faces):
                self._effort = min(effort, 1)
                return face
        return None

    def _choose(self, tick: int, picture: Picture, faces: list[Face]) -> Face | None:
        if self._fix and not self._switching:
            missed = tick - self._fix.tick
            wary = missed < self._watch.wariness
            return self.company.find_again(picture, faces, self._fix.face.region, missed, wary)
        if self._fix and faces:
            last = self._fix.face.region
            # The one that was followed comes last, and those on its left just before.
            faces = sorted(faces, key=lambda face: face.region.centre.real)
            edge = last.centre.real + abs(last.side) / 4
            chosen = next((face for face in faces if face.region.centre.real > edge), faces[0])
        elif len(faces) >= self._rank:
            chosen = sorted(faces, key=lambda face: -abs(face.pose.step))[self._rank - 1]
        else:
            return None
        self._switching, self.company = False, Company()
        return self.company.count(picture, chosen, [face for face in faces if face is not chosen])
