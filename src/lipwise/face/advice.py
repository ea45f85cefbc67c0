"""What a person in front of a live camera should put right."""

from lipwise.face.track import Tracker
from lipwise.media.picture import Picture
from lipwise.results import View

_DARK = 45  # the mean grey of the face, out of 255
_SMALL = 0.6  # picture pixels for each pixel of a crop: eyes that are 32 pixels apart
_TURNED = 30  # degrees as the mesh has it, which is about 40 in truth


def view_of(picture: Picture, tracker: Tracker) -> View:
    face, company, size = tracker.face, tracker.company.present, picture.size
    if not face:
        dark = picture.glance(size / 2, size.imag, 4).mean() < _DARK
        return View("too dark" if dark else "no face", None, company)
    anchor, step, to_mouth = face.pose
    faults = {
        "too dark": picture.grey(anchor + to_mouth / 2, step * 10, 8).mean() < _DARK,
        "turned away": face.turn > _TURNED,  # which also makes the face seem smaller
        "too far": abs(step) < _SMALL,
    }
    side = abs(face.region.side) * 0.75
    corner = face.region.centre - side * (1 + 1j) / 2
    box = corner.real / size.real, corner.imag / size.imag, side / size.real, side / size.imag
    return View(next((name for name, found in faults.items() if found), None), box, company)
