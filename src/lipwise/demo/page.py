"""The demo's page: each fresh take beside its nearest example, and how the two align."""

import base64
import io
from html import escape
from pathlib import Path
from string import Template
from typing import NamedTuple
from urllib.parse import quote

import numpy as np
from PIL import Image, ImageDraw

from lipwise import modelfile
from lipwise.corpora import Record
from lipwise.demo.outcome import Outcome, Trial
from lipwise.kernels.dtw import Bank
from lipwise.recognizers.lesson import Lesson, trimmed
from lipwise.storage import replacing
from lipwise.streams.lips import LipOptions

_SHOWN = 10  # moments of each alignment
_CELL = 6  # pixels for a frame, in the picture of distances
_MOUTH = (slice(None), slice(20, 80), slice(12, 84))
_TEMPLATE = Path(__file__).with_name("page.html")


class _Seen(NamedTuple):
    path: Path
    crops: np.ndarray
    frames: np.ndarray


def write_page(outcome: Outcome, examples: list[Record]) -> None:
    lesson = Lesson.of(modelfile.load(outcome.model))
    known = [_see(lesson, example.path) for example in examples]
    bank, sections = Bank([seen.frames for seen in known], "dot"), []
    for trial in outcome.trials:
        fresh = _see(lesson, trial.reading.path)
        alignments = bank.align(fresh.frames, lesson.tuning.warping)
        heard = (*trial.reading.words, *trial.reading.unknown)
        best = next((word.candidates[0].text for word in heard if word.candidates), None)
        nearest = min(
            range(len(known)), key=lambda k: (examples[k].text != best, alignments[k].distance)
        )
        label, path = examples[nearest].text or "", alignments[nearest].path
        sections.append(_section(trial, fresh, known[nearest], label, path, outcome.page.parent))
    page = Template(_TEMPLATE.read_text(encoding="utf-8")).substitute(
        right=sum(trial.right for trial in outcome.trials),
        total=len(outcome.trials),
        trials="\n".join(sections),
        examples="\n".join(_video(e.path, e.text or "", outcome.page.parent) for e in examples),
    )
    with replacing(outcome.page, durable=False) as file:
        file.write(page.encode())


def _see(lesson: Lesson, path: Path) -> _Seen:
    track = lesson.front.open(LipOptions(), ("lips",), path)
    frames = track.frames(trimmed(track.whole, track.activity(track.whole), marked=False))
    crops, _ = LipOptions().signal(path).read(frames.first, frames.first + len(frames))
    return _Seen(path, crops[_MOUTH], lesson.space.query(frames))


def _section(
    trial: Trial, fresh: _Seen, example: _Seen, label: str, path: np.ndarray, folder: Path
) -> str:
    moments = path[np.linspace(0, len(path) - 1, _SHOWN).round().astype(int)]
    strips = [
        np.hstack(list(seen.crops[at]))
        for seen, at in zip((fresh, example), moments.T, strict=True)
    ]
    answer = (
        f"“{trial.reading.text}”, {trial.reading.score:.0%}" if trial.reading.text else "unknown"
    )
    said = f"“{trial.said}”" + ", never taught," * (not trial.taught)
    how = f"Fresh take: {trial.take.speed:g}x speed, {trial.take.light:.0%} light"
    mouths = _image(Image.fromarray(np.vstack(strips)), "Mouth crops of both, paired in time")
    distances = _image(_distances(fresh, example, path), "Distances between frames, and the path")
    verdict = "right" if trial.right else "wrong"
    return f"""<section>
<h3>{escape(said)} was read as {escape(answer)}
<span class="{verdict}">{verdict}</span></h3>
<div>{_video(fresh.path, how, folder)}
{_video(example.path, f"Nearest example: “{label}”", folder)}
<figure>{distances}<figcaption>Alignment: fresh take across, example upwards</figcaption></figure>
</div>
<figure class="wide">{mouths}
<figcaption>The crops that it pairs: fresh take above, example below</figcaption></figure>
</section>"""


def _distances(fresh: _Seen, example: _Seen, path: np.ndarray) -> Image.Image:
    """Bright where two frames are alike."""
    likeness = (example.frames @ fresh.frames.T).clip(0, 1)[::-1]
    shades = (30 + 225 * likeness).astype(np.uint8).repeat(_CELL, 0).repeat(_CELL, 1)
    picture = Image.fromarray(shades).convert("RGB")
    points = [((x + 0.5) * _CELL, len(shades) - (y + 0.5) * _CELL) for x, y in path]
    ImageDraw.Draw(picture).line(points, "#e8452c", 3)
    return picture


def _image(picture: Image.Image, description: str) -> str:
    file = io.BytesIO()
    picture.save(file, "PNG")
    data = base64.b64encode(file.getvalue()).decode()
    return f'<img alt="{escape(description)}" src="data:image/png;base64,{data}">'


def _video(path: Path, caption: str, folder: Path) -> str:
    source = quote(path.relative_to(folder).as_posix())
    return (
        f'<figure><video src="{source}" controls loop muted playsinline></video>'
        f"<figcaption>{escape(caption)}</figcaption></figure>"
    )
