"""Finding faces with BlazeFace (Bazarevsky et al., 2019)."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np

from lipwise.face.networks import network
from lipwise.media.picture import Picture

_MARGIN = 1.5  # the mesh network wants a square this much wider than the face


@dataclass(frozen=True)
class Region:
    """A square round a face, turned so that the eyes are level."""

    centre: complex
    side: complex  # its top edge, from left to right

    def nearness(self, other: "Region") -> float:
        """0 for the same square, about 1 for one that is a face's width away or twice the size."""
        size, other_size = abs(self.side), abs(other.side)
        distance = abs(self.centre - other.centre) * _MARGIN / size
        return distance + abs(np.log2(other_size / size))


def region_of(centre: complex, width: float, eye_line: complex) -> Region:
    return Region(centre, _MARGIN * width * eye_line / (abs(eye_line) or 1))


@dataclass(frozen=True)
class Detector:
    name: str
    side: int  # pixels of its square input
    grids: tuple[tuple[int, int], ...]  # (cells on a side, anchors in each cell)

    @cached_property
    def _anchors(self) -> np.ndarray:
        """Centres of the anchors in input pixels, measured from the middle."""
        anchors = []
        for cells, repeats in self.grids:
            steps = ((np.arange(cells) + 0.5) / cells - 0.5) * self.side
            anchors.append(np.repeat((steps + 1j * steps[:, None]).ravel(), repeats))
        return np.concatenate(anchors)

    def find(self, picture: Picture, centre: complex, width: float) -> list[Region]:
        """The likely faces in a square of the picture, likeliest first."""
        step = width / self.side
        boxes, logits = network(self.name)(picture.colour(centre, step, self.side)[None] * 2 - 1)
        logits = logits.ravel()
        likely = np.flatnonzero(logits > 0)
        likely = likely[np.argsort(-logits[likely])]
        # Each row: the box's centre and size, then the two eyes.
        rows = np.ascontiguousarray(boxes[0, likely]).view(np.complex64)
        return distinct(
            [
                region_of(
                    complex(centre + (anchor + middle) * step),
                    float(size.real * step),
                    complex(right - left),
                )
                for anchor, (middle, size, left, right, *_) in zip(
                    self._anchors[likely], rows, strict=True
                )
                if size.real > 0
            ]
        )


NEAR = Detector("near", 128, ((16, 2), (8, 6)))  # faces that fill a fifth of the picture or more
FAR = Detector("far", 192, ((48, 1),))  # three times the work, for faces down to a twentieth


def distinct(regions: list[Region]) -> list[Region]:
    """Keep the first of the regions that show one face."""
    kept: list[Region] = []
    for region in regions:
        if all(other.nearness(region) > 0.7 for other in kept):
            kept.append(region)
    return kept


def search(picture: Picture, effort: int) -> list[Region]:
    """Look for faces: large ones at effort 0, small ones at 1, and in overlapping tiles at 2."""
    size = picture.size
    longest = max(size.real, size.imag)
    if effort < 2:
        return (NEAR, FAR)[effort].find(picture, size / 2, longest)
    tile = longest * 0.4
    if tile < FAR.side:  # tiles would show no more detail than the whole picture did
        return []
    xs, ys = (
        np.linspace(tile / 2, extent - tile / 2, int(np.ceil(extent / tile / 0.85)))
        for extent in (size.real, size.imag)
    )
    return distinct([r for x in xs for y in ys for r in FAR.find(picture, complex(x, y), tile)])
