"""Training a model: labelled DATA in, a model file out."""

import time
from collections.abc import Mapping
from pathlib import Path

from lipwise.corpora import Data
from lipwise.errors import UsageError
from lipwise.jobs.choices import Place
from lipwise.jobs.reading.model import Model
from lipwise.jobs.training.request import Request
from lipwise.jobs.training.words import train_words
from lipwise.presets import Design
from lipwise.presets.settings import named
from lipwise.results import OnProgress, ignore
from lipwise.streams import cache
from lipwise.streams.lips import LipOptions

# The arguments that only some tasks take.
_NETWORK = ("settings", "init", "teacher", "noise", "curves", "cluster", "workers")
_OWN = {
    "words": _NETWORK,
    "sentences": (*_NETWORK, "acoustic", "units", "lexicon", "lm", "grammar"),
    "keywords": (
        "tagger",
        "tags",
        "oracle",
        "picture_model",
        "features",
        "vocabulary",
        "stop_words",
    ),
}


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
    tagger: Place | None = None,
    tags: Place | None = None,
    oracle: bool = False,
    picture_model: Place | None = None,
    features: Place | None = None,
    vocabulary: int | None = None,
    stop_words: Place | None = None,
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
    """Train "words", "sentences" or "keywords"; write `out`, and return it loaded.

    `arch` is a preset or a TOML file, and `settings` change it. Without `val`, the corpus's own
    split or a tenth of the recordings is held out. `init` is a model to fine-tune, and `teacher`
    one to distil. `noise` is mixed into the voice. `minutes` bounds the whole call. `strip` leaves
    out the float weights that `init` needs. `curves` is a CSV file to write. `cluster` is the
    address of a Dask scheduler that crops, and `workers` are processes that make batches.
    Skipped examples reach `progress` as notices. The same call resumes a run that was interrupted.

    For sentences, `acoustic` is "hmm", "hybrid" or "ctc", and `units` are "phones", "letters" or
    "words". `lexicon` gives pronunciations, and `lm` or `grammar` says what may be said.

    For keywords, the labels come from a `tagger`, which is trained on those captioned pictures,
    perhaps over a pretrained `picture_model`; or from a table of `tags`; or from DATA's
    translations. Only the `oracle` reads transcripts. `vocabulary` is the most words, less the
    `stop_words` of that file. `features` are what the network hears.
    """
    arguments = dict(locals())
    own = named("task", task, _OWN)
    for name in dict.fromkeys(name for names in _OWN.values() for name in names if name not in own):
        if arguments[name]:
            tasks = " or ".join(each for each, names in _OWN.items() if name in names)
            option = "set" if name == "settings" else name.replace("_", "-")
            raise UsageError(f"--{option} is for {tasks}; add --task {tasks}, or leave it out")
    grounded = own is _OWN["keywords"]
    request = Request(
        time.monotonic(),
        data,
        val,
        Path(out).absolute(),
        LipOptions(face, cropped),
        None if grounded else arch,
        {**(settings or {}), **({"use": use} if use else {})},
        progress,
        *(init, teacher, noise, minutes, epochs, seed, strip, licence, curves, cluster, workers),
    )
    if grounded:
        from lipwise.jobs.training.keywords import Grounding, train_keywords

        chosen = {name: arguments[name] for name in own}
        return train_keywords(request, Grounding(str(arch) if arch else None, use, **chosen))
    if own is _OWN["sentences"]:
        from lipwise.jobs.training.sentences import train_sentences

        return train_sentences(request, acoustic, units, lexicon, lm, grammar)
    return train_words(request)
