"""Importing a published checkpoint as a model that reads without PyTorch."""

import math
import os
from dataclasses import replace
from os import PathLike
from pathlib import Path

import numpy as np

from lipwise import __version__, modelfile
from lipwise.corpora import Data, records, require_labels, split_of
from lipwise.corpora.record import spelt
from lipwise.errors import DataError
from lipwise.frames import CLIP, VIDEO_RATE
from lipwise.jobs.choices import check_model_target, require_pytorch
from lipwise.jobs.reading.model import Model
from lipwise.jobs.training.prepare import WORDS, prepare, split
from lipwise.media.names import entries
from lipwise.recognizers.examples import Example
from lipwise.recognizers.words import Manner
from lipwise.results import OnProgress, ignore
from lipwise.streams import activity, cache
from lipwise.streams.lips import LipOptions
from lipwise.textfiles import lines_of

LICENCE = "Imported. The published LRW weights are for non-commercial use only."

_MANNER = Manner(
    spans=False,
    connected=False,
    longest=int(1.4 * CLIP),
    pause=round(activity.PAUSE * VIDEO_RATE),
    motion=activity.LEAST_MOTION,
    window=CLIP,
)
_MOST_BYTES = 64 << 20  # in a list of words


@cache.in_use()
def import_checkpoint(
    checkpoint: str | PathLike[str],
    out: str | PathLike[str],
    *,
    labels: str | PathLike[str],
    val: Data | None = None,
    activation: str | None = None,
    licence: str = LICENCE,
    progress: OnProgress = ignore,
) -> Model:
    """Turn a checkpoint of the reference LRW code into a model file, and return it loaded.

    `labels` is a file with a word on each line, or LRW's folder. With `val`, the model is
    calibrated, and quantised if that is harmless. `activation` is for one that leaves no weights.
    """
    words = _words(Path(labels))
    check_model_target(Path(out), checkpoint, labels)
    require_pytorch()
    from lipwise.training import packaging
    from lipwise.training.batches import Batches, Plan
    from lipwise.training.published import network_in

    design, network = network_in(Path(checkpoint), activation)
    if len(words) != (classes := network.classifier.out_features):
        raise DataError(f"{labels}: has {len(words)} words, for {classes} classes; list them all")
    examples, batches = list[Example](), None
    if val:
        spelling = {word.casefold(): word for word in words}
        held = require_labels(split_of(records(val, words=True), "val"))
        held = [replace(r, text=spelling.get((r.text or "").casefold(), r.text)) for r in held]
        streams = design.architecture.streams
        _, found = prepare([], held, streams, WORDS, LipOptions(), math.inf, progress)
        known = {example.text for example in found} & set(words)
        _, examples = split(found, found, known, True, 0, progress)
        batches = Batches(examples, [], Plan(words, _MANNER, design.recipe))
    description = packaging.describe(network, design.name, words, _MANNER)
    description.update(licence=licence, made_by=f"lipwise {__version__}")
    content = packaging.package(network, description, np.ones((classes, 2)), batches, examples)
    modelfile.save(content, Path(out))
    return Model(out)


def _words(path: Path) -> list[str]:
    if os.path.isdir(path):
        return sorted((spelt(each.name) for each in entries(path) if each.is_dir()), key=str.upper)
    words = [spelt(line) for _, line in lines_of(path, _MOST_BYTES)]
    if len(set(words)) < len(words):
        raise DataError(f"{path}: lists a word twice; give each class's word once, in order")
    return words
