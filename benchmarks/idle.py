"""How often a listener with 20 phrases answers to a real face that says nothing."""

from itertools import islice

import av
import numpy as np
import torch
from draws import grouped
from harness import Row
from torch.nn.functional import grid_sample

import lipwise
from lipwise.corpora import records
from lipwise.face.track import Tracker
from lipwise.media.video import pictures

MINUTES = 10
SITTING = 30  # seconds on the pictures of one clip
WORDS = "bin lay place set blue green red white again now please soon".split()  # noqa: SIM905
WORDS += ["zero", "one", "two", "three", "four", "five", "six", "seven"]
# Whether the head moves, and how many of the clip's first pictures play back and forth.
CASES = {
    "that is still": (False, 5),
    "moving only its head": (True, 1),
    "moving its head, with restless lips": (True, 5),
}
# Of each: yaw, pitch and roll in radians, the log of the scale, and the shift in face widths.
REACH = np.array([0.45, 0.3, 0.25, 0.15, 0.3, 0.15])


class Head:
    """The pictures before a clip's first word, laid on a rounded face with a nose."""

    def __init__(self, path, count):
        with av.open(str(path)) as container:
            frames = [
                f.to_ndarray(format="rgb24") for f in islice(container.decode(video=0), count)
            ]
        self.frames = torch.from_numpy(np.stack(frames)).permute(0, 3, 1, 2).float()
        pose = Tracker().push(*next(pictures(path)))[-1].pose
        self.centre, self.width = pose.anchor, 120 * abs(pose.step)
        height, width = self.frames.shape[2:]
        self.half = complex(width, height) / 2
        self.places = torch.arange(width) + 0.5 + 1j * (torch.arange(height)[:, None] + 0.5)

    def picture(self, index, pose, grain):
        yaw, pitch, roll, scale, across, down = pose.tolist()
        at = (self.places - self.centre) / self.width - complex(across, down)
        at = at * np.exp(complex(-scale, roll))
        x, y = at.real, at.imag
        depth = 0.45 * torch.exp(-(x**2) / 0.2 - y**2 / 0.7)
        depth += 0.12 * torch.exp(-(x**2) / 0.01 - (y - 0.2) ** 2 / 0.02)
        x, y = x - np.sin(yaw) * depth, y - np.sin(pitch) * depth
        x = (x / np.cos(yaw) * self.width + self.centre.real) / self.half.real - 1
        y = (y / np.cos(pitch) * self.width + self.centre.imag) / self.half.imag - 1
        grid = torch.stack([x, y], 2)[None]
        seen = grid_sample(self.frames[index, None], grid, "bilinear", "border", False)[0]
        return (seen + grain).clamp(0, 255).byte().permute(1, 2, 0).numpy()


def poses(rng, count):
    """Rests, glances to a new pose, nods and shakes."""
    pose, track = np.zeros(6), []
    while len(track) < count:
        steps = np.linspace(0, 1, rng.integers(8, 40))[:, None]
        eased, kind = (1 - np.cos(np.pi * steps)) / 2, rng.integers(3)
        if kind:
            track += list(pose + (REACH * rng.uniform(-1, 1, 6) - pose) * eased)
        else:
            swing = np.eye(6)[rng.integers(2)] * 0.2 * np.sin(np.pi * steps)
            track += list(pose + swing * np.sin(2 * np.pi * 2 * steps * len(steps) / 25))
        pose = track[-1]
        track += [pose] * rng.integers(5, 50)
    return track[:count]


def film(path, rng, moving, count):
    head, length = Head(path, count), SITTING * 25
    grains = torch.from_numpy(rng.normal(0.5, 3, (17, *head.frames.shape[2:])).astype(np.float32))
    there_and_back = [*range(count), *range(count - 2, 0, -1)]
    for tick, pose in enumerate(poses(rng, length) if moving else np.zeros((length, 6))):
        index = there_and_back[tick % len(there_and_back)]
        yield head.picture(index, pose, grains[rng.integers(len(grains))])


def measure(bench):
    torch.set_num_threads(1)
    grid, rng = bench.data / "grid", np.random.default_rng(0)
    words = grouped(records(grid / "words-train.csv"), lambda record: record.text)
    models = {
        "words": lipwise.teach([record for word in WORDS for record in words[word][:3]]),
        "sentences": lipwise.teach(records(grid / "sentences-train.csv")[::35]),
    }
    spans = records(grid / f"words-{'val' if bench.tuning else 'test'}.csv")
    quiet = [first.path for first in spans[::6] if first.start >= 0.6][: MINUTES * 60 // SITTING]
    for what, (moving, count) in CASES.items():
        found = {name: [] for name in models}
        for path in quiet:
            listeners = {name: model.listen(drop=False) for name, model in models.items()}
            for tick, picture in enumerate(film(path, rng, moving, count)):
                for name, listener in listeners.items():
                    found[name] += listener.push_picture(picture, tick / 25)
        for name, utterances in found.items():
            spoken = sum(utterance.text is not None for utterance in utterances)
            yield Row(
                f"{len(quiet) * SITTING / 60:g} minutes of a face {what}, 20 {name}",
                f"{spoken} answers, {len(utterances) - spoken} unknown",
            )
