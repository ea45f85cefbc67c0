"""Following one face through a video with as few runs of the mesh network as its motion allows."""

from typing import NamedTuple

import numpy as np

from lipwise.face import detect
from lipwise.face.mesh import Face, Pose, measure
from lipwise.frames import VIDEO_RATE
from lipwise.media.picture import Picture

STRIDE = 12  # ticks between landmarks on a still head, and so the tracker's look-ahead

_NOSE_WIDTH = 48  # canvas pixels round the nose that are watched for motion
_NOSE_SIDE = 12  # and the pixels that they are averaged into
_DRIFT = 2.0  # canvas pixels of motion that call for new landmarks
_JUMP = 2 * _DRIFT  # motion in one step that is too sudden to interpolate over
_PATIENCE = 2 * VIDEO_RATE  # ticks for which, in company, a lost face is expected back where it was
_SURE = 5.0  # log odds; plain faces score about 20
_CENSUS_EVERY = 40  # ticks between looks for other people while the face is followed
_SEARCH_EVERY = (1, 6, 2 * VIDEO_RATE)  # ticks between searches at each effort


class Sighting(NamedTuple):
    tick: int
    picture: Picture
    pose: Pose | None  # None where the face is lost


class _Fix:
    """A measured face, with the look of its nose, by which motion is noticed cheaply."""

    def __init__(self, tick: int, picture: Picture, face: Face) -> None:
        self.tick, self.face = tick, face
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


class Tracker:
    """Locks onto the face that is `rank`-th largest when first seen, and stays with it."""

    def __init__(self, rank: int = 1) -> None:
        self.most_faces = 0  # seen in one picture
        self._rank = rank
        self._fix: _Fix | None = None  # the latest, kept while the face is lost
        self._lost = True
        self._others: list[detect.Region] = []  # the people whom we are not following
        self._waiting: list[tuple[int, Picture]] = []
        self._effort = 0  # that it took to find the face
        self._searched = [-period for period in _SEARCH_EVERY]

    def push(self, tick: int, picture: Picture) -> list[Sighting]:
        """Take the next picture; return those, in order, whose pose is now known."""
        if self._lost or not self._fix:
            return self._settle(tick, picture)
        motion = self._fix.motion(picture)
        if motion < _DRIFT and tick - self._fix.tick < STRIDE:
            self._waiting.append((tick, picture))
            return []
        before = self.finish() if motion > _JUMP else []
        return before + self._settle(tick, picture)

    def finish(self) -> list[Sighting]:
        """Return the pictures that are still waiting for the next landmarks."""
        return self._settle(*self._waiting.pop()) if self._waiting else []

    def _settle(self, tick: int, picture: Picture) -> list[Sighting]:
        last = self._fix
        face = self._follow(picture, last.face.region) if last else None
        if face and tick - self._searched[self._effort] >= _CENSUS_EVERY:
            self._census(tick, picture, face)
        face = face or self._search(tick, picture)
        sightings = []
        if last:
            goal = (face or last.face).pose
            for between, earlier in self._waiting:
                pose = last.face.pose.towards(goal, (between - last.tick) / (tick - last.tick))
                sightings.append(Sighting(between, earlier, pose))
        self._waiting = []
        self._lost = face is None
        if face:
            self._fix = _Fix(tick, picture, face)
        return [*sightings, Sighting(tick, picture, face.pose if face else None)]

    @staticmethod
    def _follow(picture: Picture, region: detect.Region) -> Face | None:
        """Measure the face in `region`, again if it was off centre, which bends the landmarks."""
        face = measure(picture, region)
        if face and region.nearness(face.region) > 0.15:
            return measure(picture, face.region)
        return face

    def _census(self, tick: int, picture: Picture, ours: Face) -> None:
        """Note who else is in view, so that the lock does not pass to them later."""
        self._searched[self._effort] = tick
        regions = detect.distinct([ours.region, *detect.search(picture, self._effort)])[1:]
        others = [face.region for region in regions if (face := self._confirm(picture, region))]
        self._others = others or self._others

    @classmethod
    def _confirm(cls, picture: Picture, region: detect.Region) -> Face | None:
        """The face that the detector proposes, if the mesh is sure of it too."""
        face = cls._follow(picture, region)
        return face if face and face.presence > _SURE else None

    def _search(self, tick: int, picture: Picture) -> Face | None:
        regions: list[detect.Region] = []
        for effort, period in enumerate(_SEARCH_EVERY):
            if tick - self._searched[effort] < period:
                continue
            self._searched[effort] = tick
            regions = detect.distinct(regions + detect.search(picture, effort))
            faces = [face for region in regions if (face := self._confirm(picture, region))]
            self.most_faces = max(self.most_faces, len(faces))
            if face := self._choose(tick, faces):
                self._effort = min(effort, 1)
                return face
        return None

    def _choose(self, tick: int, faces: list[Face]) -> Face | None:
        if self._fix is None:
            faces = sorted(faces, key=lambda face: -abs(face.pose.step))
            chosen = faces[self._rank - 1] if len(faces) >= self._rank else None
        else:
            last = self._fix.face.region
            reach = 1.0 if self._others and tick - self._fix.tick < _PATIENCE else np.inf
            ours = [
                face
                for face in faces
                if last.nearness(face.region)
                < min([reach, *(other.nearness(face.region) for other in self._others)])
            ]
            chosen = min(ours, key=lambda face: last.nearness(face.region), default=None)
        # A lone face in a new place may be ours, moved; beside ours, it cannot be.
        if chosen and (others := [face.region for face in faces if face is not chosen]):
            self._others = others
        return chosen
