"""Training a word model: labelled DATA in, a model file out."""

import math
import time
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from typing import Any

from lipwise import __version__, modelfile, presets
from lipwise.corpora import Data, Record, records, require_labels
from lipwise.errors import DataError, LipwiseError, ModelError, UsageError
from lipwise.jobs.choices import check_model_target
from lipwise.jobs.model import Model
from lipwise.jobs.prepare import prepare, split
from lipwise.results import OnProgress, ignore, notify
from lipwise.streams import cache
from lipwise.streams.lips import LipOptions

_SAFE_SHARE = 0.985  # of `minutes` that is planned; the rest allows for a busy machine
_PREPARATION_SHARE = 0.6  # of `minutes`, at most, once start-up and export are paid for
_FIXED_SECONDS = 15  # for loading PyTorch and exporting
_FEW_STEPS = 100  # a network that time stops sooner has hardly learnt


@cache.in_use()
def train(
    data: Data,
    out: str | PathLike[str],
    *,
    val: Data | None = None,
    arch: str | None = None,
    init: str | PathLike[str] | None = None,
    minutes: float | None = None,
    epochs: int | None = None,
    seed: int = 1,
    face: int = 1,
    cropped: bool = False,
    strip: bool = False,
    licence: str | None = None,
    progress: OnProgress = ignore,
) -> Model:
    """Train a network on labelled clips, write it to `out`, and return it loaded.

    Without `val`, a tenth of the recordings are held out. `init` is a model to fine-tune. `minutes`
    bounds the whole call. `strip` leaves out the float weights that `init` needs. Skipped examples
    reach `progress` as notices. The same call resumes a run that was interrupted.
    """
    started = time.monotonic()
    out, options = Path(out).absolute(), LipOptions(face, cropped)
    _check_settings(minutes, epochs, seed)
    base = (Path(init), modelfile.load(Path(init), weights=True)) if init else None
    preset = _preset(arch, base)
    wanted = require_labels(records(data, every_label=True))
    held = require_labels(records(val)) if val else []
    labels = _labels(wanted, data)
    check_model_target(out)

    seconds = 60 * minutes if minutes else math.inf
    cropping = _PREPARATION_SHARE * max(seconds - _FIXED_SECONDS, seconds / 2)
    prepared = prepare(wanted, held, options, started + cropping, progress)
    examples, val_examples = split(*prepared, labels, bool(held), seed, progress)

    from lipwise import training  # PyTorch takes seconds to load

    run = training.Run(preset, out, seed, epochs, started + seconds * _SAFE_SHARE, base)
    content = training.train_words(examples, val_examples, run, progress)
    content.description.update(licence=licence, made_by=f"lipwise {__version__}")
    _check_learnt(content.description, out, progress)
    modelfile.save(replace(content, weights={}) if strip else content, out)
    for checkpoint in training.checkpoints(out):
        checkpoint.unlink(missing_ok=True)
    return Model(out)


def _check_settings(minutes: float | None, epochs: int | None, seed: int) -> None:
    for name, value in (("minutes", minutes), ("epochs", epochs)):
        if value is not None and not value > 0:
            raise UsageError(f"{name} is {value:g}; give a number above 0")
    if not 0 <= seed < 2**32:
        raise UsageError(f"seed is {seed}; give a number from 0 to {2**32 - 1}")
    if not (find_spec("torch") and find_spec("onnx")):
        raise LipwiseError(
            'training a network needs PyTorch; in the lipwise folder, run: pip install ".[train]"'
        )


def _check_learnt(description: dict[str, Any], out: Path, report: OnProgress) -> None:
    """A run that was starved of time says so, and does not take the place of a better model."""
    training = description["training"]
    if training["steps"] >= min(_FEW_STEPS, training["steps_planned"]):
        return
    cause = f"time ran out after only {training['steps']} training steps"
    with suppress(ModelError), modelfile.interpreting(out):
        both = (modelfile.load(out).description, description)
        old, new = (each["validation"]["accuracy"][each["precision"]] for each in both)
        if new < old:
            raise DataError(f"{out}: kept as it was, since {cause}; raise --minutes")
    notify(report, f"Warning: {cause}, so the model is weak; raise --minutes")


def _preset(arch: str | None, base: tuple[Path, modelfile.ModelFile] | None) -> presets.Preset:
    if base is None:
        return presets.preset(arch or presets.DEFAULT)
    path, content = base
    if not content.weights:
        raise ModelError(f"{path}: was stripped of its training weights; start from a whole model")
    with modelfile.interpreting(path):
        inherited = presets.preset(content.description["arch"])
    if arch and presets.preset(arch) != inherited:
        raise UsageError(f"{path}: is a {inherited.name} network, not {arch}; leave out --arch")
    return inherited


def _labels(wanted: list[Record], data: Data) -> set[str]:
    labels = {record.text for record in wanted if record.text}
    if len(labels) == 1:
        where = data if isinstance(data, str | PathLike) else wanted[0].path
        raise DataError(
            f"{where}: has only the label {min(labels)!r}; add examples of at least one more word"
        )
    return labels
