"""The demo: film the drawn talker, teach its phrases, and read fresh takes."""

from concurrent.futures import ThreadPoolExecutor
from os import PathLike
from pathlib import Path

from lipwise.corpora import Record
from lipwise.demo.outcome import Outcome, Trial
from lipwise.demo.page import write_page
from lipwise.demo.talker import Take, film
from lipwise.errors import UsageError
from lipwise.jobs.teach import teach
from lipwise.results import OnProgress, Progress, ignore
from lipwise.runtime import usable_cores
from lipwise.storage import replacing

PHRASES = ("help me", "I am cold", "thank you", "water please")
UNTAUGHT = "open the window"
_EXAMPLES = 2  # of each phrase
_FRESH = (
    Take(speed=1.2, offset=34 + 8j, light=0.6, tilt=6),
    Take(speed=0.82, offset=-36 - 6j, light=1.1, scale=0.85),
    Take(speed=1.15, offset=-20 + 10j, light=0.75, tilt=-7, sway=3),
    Take(speed=0.85, offset=28 - 10j, light=0.65, scale=1.1),
    Take(speed=1.05, offset=-12j, light=0.9),
)
_MARK = ".lipwise-demo"  # in a folder that the demo made, and so may write over


def run(out: str | PathLike[str] = "lipwise-demo", *, progress: OnProgress = ignore) -> Outcome:
    """Write the videos, the model and `index.html` into the folder `out`."""
    folder = Path(out).absolute()
    examples = {
        folder / "examples" / phrase / f"{number + 1}.mp4": (phrase, Take.random(10 * row + number))
        for row, phrase in enumerate(PHRASES)
        for number in range(_EXAMPLES)
    }
    said = (*PHRASES, UNTAUGHT)
    fresh = {folder / "fresh" / f"{p}.mp4": (p, take) for p, take in zip(said, _FRESH, strict=True)}
    model_file, page = folder / "phrases.lipwise", folder / "index.html"
    _claim(folder, [*examples, *fresh, model_file, page])

    scenes = examples | fresh
    with ThreadPoolExecutor(usable_cores()) as pool:
        filmed = pool.map(lambda path: film(scenes[path][0], path, scenes[path][1]), scenes)
        for done, _ in enumerate(filmed, 1):
            progress(Progress("Filming", done / len(scenes)))
    lessons = [Record(path, phrase) for path, (phrase, _) in examples.items()]
    model = teach(lessons, model_file, progress=progress)
    readings = model.read_all(list(fresh), progress=progress)
    trials = tuple(
        Trial(phrase, phrase in PHRASES, take, reading)
        for (phrase, take), reading in zip(fresh.values(), readings, strict=True)
    )
    outcome = Outcome(PHRASES, trials, model_file, page)
    write_page(outcome, lessons)
    return outcome


def _claim(folder: Path, files: list[Path]) -> None:
    """Refuse to write over files that the demo did not make."""
    if not (folder / _MARK).exists() and (taken := [file for file in files if file.exists()]):
        raise UsageError(f"{taken[0]}: exists, and the demo would replace it; choose another --out")
    with replacing(folder / _MARK, durable=False):
        pass
