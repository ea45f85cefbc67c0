"""Facial landmarks from Face Mesh (Kartynnik et al., 2019), and the head's pose in the picture."""

import cmath
import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from lipwise.face.detect import Region, region_of
from lipwise.face.networks import network
from lipwise.media.picture import Picture

SIDE = 192  # pixels of the network's square input
_NEARLY_LEVEL = 0.12  # radians of roll that the network does not mind; a level cut is quicker

# Mesh points, and where the mean face of the LRW pipeline has them on its 256x256 canvas. Crops
# are at the scale of that canvas.
_MEAN_FACE = {
    197: 128.5 + 106.9j,  # bridge of the nose
    2: 128.9 + 137.3j,  # base of the nose
    33: 92.5 + 94.4j,  # corners of the eyes, from left to right in the picture
    133: 112.8 + 94.9j,
    362: 145.5 + 94.5j,
    263: 166.7 + 93.6j,
    61: 107.2 + 157.2j,  # corners of the mouth
    291: 152.2 + 157.0j,
}
_FITTED = np.array(list(_MEAN_FACE))
_RIGID = _FITTED[:6]  # those that speech does not move
_SHAPE = np.array(list(_MEAN_FACE.values())) - np.mean(list(_MEAN_FACE.values()))
_FIT = _SHAPE.conj() / np.vdot(_SHAPE, _SHAPE)  # least squares for scale and roll
# The mesh's counterparts of iBUG points 48-67: the outer edge of the lips, then the inner.
LIPS = np.array(
    [61, 39, 37, 0, 267, 269, 291, 405, 314, 17, 84, 181, 78, 82, 13, 312, 308, 317, 14, 87]
)
MOUTH_CORNERS = (61, 291)
_CROSS = np.array([[263, 152], [33, 10]])  # from eye to eye, and from brow to chin


class Pose(NamedTuple):
    anchor: complex  # the middle of the eyes and nose
    step: complex  # in the picture, one pixel to the right on the canvas
    to_mouth: complex  # from the anchor to the middle of the lips

    def towards(self, other: "Pose", share: float) -> "Pose":
        return Pose(*(a + (b - a) * share for a, b in zip(self, other, strict=True)))


@dataclass(frozen=True)
class Face:
    region: Region  # where to look for it next
    pose: Pose
    presence: float  # the log odds that it is a face
    turn: float  # degrees between where it looks and the camera


def landmarks(rgb: np.ndarray) -> tuple[np.ndarray, float, float]:
    """The points of a (3, SIDE, SIDE) picture from its middle, and a `Face`'s presence and turn."""
    coordinates, presence = network("mesh")(rgb[None])
    solid = coordinates.reshape(-1, 3)
    across, down = (solid[_CROSS[0]] - solid[_CROSS[1]]).tolist()
    slopes = (depth / (math.hypot(x, y) + 1e-6) for x, y, depth in (across, down))
    x, y, _ = solid.T - SIDE / 2
    return x + 1j * y, presence.item(), math.degrees(math.atan(math.hypot(*slopes)))


def measure(picture: Picture, region: Region) -> Face | None:
    """Find the landmarks of the face in `region`, if it holds one."""
    step = region.side / SIDE
    if abs(cmath.phase(step)) < _NEARLY_LEVEL:
        step = complex(abs(step))
    points, presence, turn = landmarks(picture.colour(region.centre, step, SIDE))
    if presence < 0:
        return None
    points = region.centre + points * step
    anchor = complex(points[_RIGID].mean())
    pose = Pose(anchor, complex(_FIT @ points[_FITTED]), complex(points[LIPS].mean()) - anchor)
    return Face(_surrounding(points), pose, presence, turn)


def _surrounding(points: np.ndarray) -> Region:
    eye_line = complex(points[263] - points[33])
    direction = eye_line / abs(eye_line)
    level = points / direction
    low = complex(level.real.min(), level.imag.min())
    extent = complex(level.real.max(), level.imag.max()) - low
    return region_of((low + extent / 2) * direction, max(extent.real, extent.imag), eye_line)
