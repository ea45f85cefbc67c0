"""One decoded picture, from which small squares are cut at any place, scale and angle.

Points are complex numbers, x + iy, in the picture as a player shows it: upright, with square
pixels, y downwards and (0, 0) at the top-left corner. The stored planes are never turned, scaled
or converted whole, so the cost of a cut does not depend on the size of the picture.
"""

import math
from dataclasses import dataclass

import av
import numpy as np
from av.video.reformatter import ColorRange, Colorspace
from PIL import Image

PLANAR_FORMATS = {f"yuv{j}{layout}p" for j in ("", "j") for layout in ("420", "422", "444")}

_FULL_RANGE = np.clip((np.arange(256) - 16) * 255 / 219 + 0.5, 0, 255).astype(np.uint8).tobytes()
_YUV_TO_RGB = np.array([[1, 0, 1.402], [1, -0.344, -0.714], [1, 1.772, 0]], np.float32)  # BT.601
_MOST_GAIN = 5.0
_LARGE = 1_000_000  # pixels; a smaller frame is cheaper to keep than to take a part of


@dataclass(frozen=True)
class Geometry:
    """How stored pixels are shown."""

    size: complex  # width + i height, as shown
    across: complex  # the stored step for one shown pixel to the right
    down: complex  # the stored step for one shown pixel downwards

    @classmethod
    def of(cls, frame: av.VideoFrame, pixel_aspect: float) -> "Geometry":
        """Take turns and flips from the frame's display matrix."""
        shown = np.diag([pixel_aspect, 1.0])
        if matrix := frame.side_data.get("DISPLAYMATRIX"):
            turn = np.frombuffer(bytes(matrix), np.int32)[:9].reshape(3, 3)[:2, :2].T / 65536
            if np.linalg.det(turn):
                shown = turn / np.hypot(*turn) @ shown
        size = np.abs(shown) @ [frame.width, frame.height]
        across, down = np.linalg.inv(shown).T
        return cls(complex(*size), complex(*across), complex(*down))

    def stored(self, vector: complex) -> complex:
        return vector.real * self.across + vector.imag * self.down


class Grey:
    """The brightness of a picture, or of a part of it."""

    def __init__(
        self, luma: Image.Image, geometry: Geometry, middle: complex, limited: bool
    ) -> None:
        """`middle` is where the whole picture's middle lies in `luma`."""
        self.size = geometry.size
        self._luma, self._geometry, self._middle, self._limited = luma, geometry, middle, limited

    def grey(self, centre: complex, step: complex, side: int) -> np.ndarray:
        """A (side, side) uint8 square round `centre`; `step` leads from a pixel to its right."""
        square = self._cut(self._luma, centre, step, side, Image.Resampling.BILINEAR, 0)
        return _array(square.translate(_FULL_RANGE) if self._limited else square, side)

    def glance(self, centre: complex, width: float, side: int) -> np.ndarray:
        """A quick (side, side) average of the area round `centre`, left as it is stored."""
        middle = self._locate(centre)
        box = _box(self._luma, middle, width / 2 * abs(self._geometry.across))
        small = self._luma.resize((side, side), Image.Resampling.BOX, box)
        return _array(small.tobytes(), side)

    def part(self, centre: complex, step: float, side: float) -> "Grey":
        """Enough for cuts of about that step, within that square. A large frame can then go."""
        if self._luma.width * self._luma.height < _LARGE:
            return self
        across, down = self._geometry.across, self._geometry.down
        finest, coarsest = sorted([abs(across) * step, abs(down) * step])
        shrink = max(round(finest), 1)
        box = _box(self._luma, self._locate(centre), side / 2 * coarsest)
        geometry = Geometry(self.size, across / shrink, down / shrink)
        middle = (self._middle - complex(*box[:2])) / shrink
        return Grey(self._luma.reduce(shrink, box), geometry, middle, self._limited)

    def _locate(self, point: complex) -> complex:
        return self._geometry.stored(point - self.size / 2) + self._middle

    def _cut(
        self,
        plane: Image.Image,
        centre: complex,
        step: complex,
        side: int,
        resample: Image.Resampling,
        outside: int,
    ) -> bytes:
        middle = self._locate(centre)
        right, down = self._geometry.stored(step), self._geometry.stored(step * 1j)
        x_scale, y_scale = plane.width / self._luma.width, plane.height / self._luma.height
        corner, opposite = middle - (right + down) * side / 2, middle + (right + down) * side / 2
        level = right.imag == down.real == 0 and right.real > 0 and down.imag > 0
        inside = (
            min(corner.real, corner.imag) >= 0
            and opposite.real <= self._luma.width
            and opposite.imag <= self._luma.height
        )
        if level and inside:  # a plain resize takes a third of the time
            area = (
                corner.real * x_scale,
                corner.imag * y_scale,
                opposite.real * x_scale,
                opposite.imag * y_scale,
            )
            return plane.resize((side, side), resample, area, reducing_gap=1.0).tobytes()
        shrink = round(min(abs(right), abs(down)))
        if shrink > 1 and resample != Image.Resampling.NEAREST:
            # Sampling alone would alias and keep all the grain, so average blocks first.
            box = _box(plane, middle, side * 0.71 * max(abs(right), abs(down)))
            plane = plane.reduce(shrink, box)
            corner -= complex(*box[:2])
            x_scale = y_scale = 1 / shrink
        matrix = [x_scale * vector.real for vector in (right, down, corner)]
        matrix += [y_scale * vector.imag for vector in (right, down, corner)]
        square = plane.transform((side, side), Image.Transform.AFFINE, matrix, resample, 1, outside)
        return square.tobytes()


class Picture(Grey):
    """A frame in one of `PLANAR_FORMATS`, with the way that it is shown."""

    def __init__(self, frame: av.VideoFrame, geometry: Geometry) -> None:
        self._frame, self._planes = frame, frame.planes
        limited = frame.color_range != ColorRange.JPEG and "j" not in frame.format.name
        super().__init__(self._plane(0), geometry, complex(frame.width, frame.height) / 2, limited)

    def colour(self, centre: complex, step: complex, side: int) -> np.ndarray:
        """The same square as (3, side, side) RGB from 0 to 1, brightened if it is dim."""
        yuv = np.empty((3, side, side), np.float32)
        yuv[0] = luma = self.grey(centre, step, side)
        for index in (1, 2):
            plane = self._plane(index)
            yuv[index] = _array(
                self._cut(plane, centre, step, side, Image.Resampling.NEAREST, 128), side
            )
        yuv[1:] -= 128
        gain = min(max(200 / (int(luma.max()) + 1), 1), _MOST_GAIN)
        chroma = 255 / 224 if self._limited else 1
        mix = _YUV_TO_RGB * np.array([1, chroma, chroma], np.float32) * (gain / 255)
        rgb = np.einsum("cy,yhw->chw", mix, yuv)
        return np.clip(rgb, 0, 1, out=rgb)

    def whole(self, longest: int) -> np.ndarray:
        """All of it as shown, in uint8 RGB, with even sides that are no longer than that."""
        size = self.size * min(longest / max(self.size.real, self.size.imag), 1)
        width, height = (max(round(side / 2), 1) * 2 for side in (size.real, size.imag))
        across, down = self._geometry.across, self._geometry.down
        turned = abs(across.imag) > abs(across.real)
        stored = (height, width) if turned else (width, height)
        self._frame.colorspace = Colorspace.ITU601  # the scaler refuses some others
        rgb = self._frame.reformat(*stored, "rgb24", threads=1).to_ndarray()
        rows, columns = (1 if step.real + step.imag > 0 else -1 for step in (down, across))
        return np.ascontiguousarray((rgb.swapaxes(0, 1) if turned else rgb)[::rows, ::columns])

    def _plane(self, index: int) -> Image.Image:
        plane = self._planes[index]
        size = (plane.width, plane.height)
        return Image.frombuffer("L", size, plane, "raw", "L", plane.line_size, 1)  # type: ignore[arg-type]


def _array(pixels: bytes, side: int) -> np.ndarray:
    return np.frombuffer(pixels, np.uint8).reshape(side, side)


def _box(plane: Image.Image, middle: complex, reach: float) -> tuple[int, int, int, int]:
    """The whole pixels within `reach` of `middle`, kept inside the plane and never empty."""
    left = min(max(math.floor(middle.real - reach), 0), plane.width - 1)
    top = min(max(math.floor(middle.imag - reach), 0), plane.height - 1)
    right = min(max(math.ceil(middle.real + reach), left + 1), plane.width)
    bottom = min(max(math.ceil(middle.imag + reach), top + 1), plane.height)
    return left, top, right, bottom
