"""Training a model: labelled DATA in, a model file out."""

import time
from collections.abc import Mapping
from pathlib import Path

from lipwise.corpora import Data
from lipwise.errors import UsageError
from lipwise.jobs.choices import Place
from lipwise.jobs.model import Model
from lipwise.jobs.request import Request
from lipwise.jobs.train_words import train_words
from lipwise.presets import Design
from lipwise.presets.settings import named
from lipwise.results import OnProgress, ignore
from lipwise.streams import cache
from lipwise.streams.lips import LipOptions


@cache.in_use()
def train(
    data: Data,
    out: Place,
    *,
    task: str = "words",
    val: Data | None = None,
    arch: Place | Design | None = None,
    settings: Mapping[str, object] | None = None,
    use: str | None = None,
    acoustic: str | None = None,
    units: str | None = None,
    lexicon: Place | None = None,
    lm: Place | None = None,
    grammar: Place | None = None,
    init: Place | None = None,
    teacher: Place | None = None,
    noise: Data | None = None,
    minutes: float | None = None,
    epochs: int | None = None,
    seed: int = 1,
    face: int = 1,
    cropped: bool = False,
    strip: bool = False,
    licence: str | None = None,
    curves: Place | None = None,
    cluster: str | None = None,
    workers: int | None = None,
    progress: OnProgress = ignore,
) -> Model:
    """Train on labelled "words" or transcribed "sentences"; write `out`, and return it loaded.

    `arch` is a preset or a TOML file, and `settings` change it. Without `val`, the corpus's own
    split or a tenth of the recordings is held out. `init` is a model to fine-tune, and `teacher`
    one to distil. `noise` is mixed into the voice. `minutes` bounds the whole call. `strip` leaves
    out the float weights that `init` needs. `curves` is a CSV file to write. `cluster` is the
    address of a Dask scheduler that crops, and `workers` are processes that make batches.
    Skipped examples reach `progress` as notices. The same call resumes a run that was interrupted.

    For sentences, `acoustic` is "hmm", "hybrid" or "ctc", and `units` are "phones", "letters" or
    "words". `lexicon` gives pronunciations, and `lm` or `grammar` says what may be said.
    """
    request = Request(
        time.monotonic(),
        data,
        val,
        Path(out).absolute(),
        LipOptions(face, cropped),
        arch,
        {**(settings or {}), **({"use": use} if use else {})},
        progress,
        *(init, teacher, noise, minutes, epochs, seed, strip, licence, curves, cluster, workers),
    )
    own = {"acoustic": acoustic, "units": units, "lexicon": lexicon, "lm": lm, "grammar": grammar}
    if named("task", task, {"words": False, "sentences": True}):
        from lipwise.jobs.train_sentences import train_sentences

        return train_sentences(request, acoustic, units, lexicon, lm, grammar)
    if given := [name for name, value in own.items() if value]:
        raise UsageError(f"--{given[0]} is for sentences; add --task sentences, or leave it out")
    return train_words(request)
