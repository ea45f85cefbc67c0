"""Training a word model: labelled DATA in, a model file out."""

import math
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import CancelledError
from contextlib import suppress
from dataclasses import replace
from importlib.util import find_spec
from os import PathLike
from pathlib import Path
from threading import Event, Timer
from typing import Any

from lipwise import __version__, modelfile, presets
from lipwise.corpora import Data, Record, records, require_labels
from lipwise.errors import DataError, LipwiseError, MediaError, ModelError, UsageError
from lipwise.frames import Span
from lipwise.jobs.model import Model
from lipwise.jobs.recordings import each_record
from lipwise.recognizers.examples import Example, hold_out
from lipwise.results import OnProgress, Progress, ignore
from lipwise.storage import check_writable
from lipwise.streams import activity, cache
from lipwise.streams.lips import LipOptions
from lipwise.streams.signal import Signal

MAX_EXAMPLE_SECONDS = 30

_VALIDATION_SHARE = 0.1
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
    _check_target(out)

    seconds = 60 * minutes if minutes else math.inf
    cropping = _PREPARATION_SHARE * max(seconds - _FIXED_SECONDS, seconds / 2)
    prepared = _prepare(wanted, held, options, started + cropping, progress)
    examples, val_examples = _split(*prepared, labels, bool(held), seed, progress)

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


def _check_target(out: Path) -> None:
    check_writable(out)
    if out.suffix != ".lipwise" and out.exists() and not modelfile.is_model(out):
        raise UsageError(f"{out}: exists and is not a model; choose another name for the model")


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
    _notice(report, f"Warning: {cause}, so the model is weak; raise --minutes")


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


def _prepare(
    wanted: list[Record], held: list[Record], options: LipOptions, until: float, report: OnProgress
) -> tuple[list[Example], list[Example]]:
    """Crop the training and validation records, or as many as there is time for."""
    queue = sorted(
        (turn, side, record)
        for side, found in enumerate((wanted, held))
        for turn, record in zip(_turns(found), found, strict=True)
    )
    kept: tuple[list[Example], list[Example]] = ([], [])
    out_of_time, done = Event(), 0
    timer = Timer(min(until - time.monotonic(), 1e9), out_of_time.set)
    timer.start()
    try:
        outcomes = each_record([record for *_, record in queue], options, _examples, out_of_time)
        for done, ((_, side, _), outcome) in enumerate(zip(queue, outcomes, strict=True), 1):
            report(Progress("Finding mouths", done / len(queue)))
            if isinstance(outcome, MediaError):
                _notice(report, f"Skipped {outcome}")
            else:
                kept[side].append(outcome)
    except CancelledError:
        if {example.text for example in kept[0]} != {r.text for r in wanted if r.text}:
            raise DataError(
                f"time ran out with {done} of {len(queue)} examples cropped; raise --minutes"
            ) from None
        _notice(
            report,
            f"Skipped {len(queue) - done} of {len(queue)} examples, for lack of time to crop them; "
            "raise --minutes, or run again, which starts from those already cropped",
        )
    finally:
        timer.cancel()
    out_of_time.clear()  # a signal that is deleted from the cache must be free to crop again
    return kept


def _turns(found: list[Record]) -> list[tuple[float, int]]:
    """An order in which any first part holds every word, in its due share."""
    totals = Counter(record.text for record in found)
    seen: Counter[str | None] = Counter()
    first: dict[Path, float] = {}
    for record in found:
        turn = seen[record.text] / totals[record.text]
        seen[record.text] += 1
        first[record.path] = min(first.get(record.path, turn), turn)
    return [(first[record.path], index) for index, record in enumerate(found)]


def _examples(signal: Signal) -> Callable[[Record, Span], Example]:
    def example(record: Record, span: Span) -> Example:
        if span.length > MAX_EXAMPLE_SECONDS * signal.rate:
            raise MediaError(
                f"{record.path}: lasts over {MAX_EXAMPLE_SECONDS} s, too long for one word; "
                "mark each word's start and end in a manifest"
            )
        marked = span.length < len(signal) - 1
        return Example(signal, span, record.text or "", marked, activity.motion(signal, span))

    return example


def _split(
    examples: list[Example],
    val: list[Example],
    labels: set[str],
    val_given: bool,
    seed: int,
    report: OnProgress,
) -> tuple[list[Example], list[Example]]:
    if lost := labels - {example.text for example in examples}:
        names = ", ".join(map(repr, sorted(lost)[:10]))
        raise DataError(f"no example of {names} could be used; replace those that were skipped")
    if not val_given:
        examples, val = hold_out(examples, _VALIDATION_SHARE, seed)
    if strangers := sorted({example.text for example in val} - labels):
        names = ", ".join(map(repr, strangers[:10]))
        _notice(report, f"Skipped validation examples of {names}: no training example has the word")
    if not (val := [example for example in val if example.text in labels]):
        way_out = "correct the --val data" if val_given else "give two or more of each word"
        raise DataError(f"no example is left to validate on; {way_out}")
    return examples, val


def _notice(report: OnProgress, note: str) -> None:
    report(Progress("Finding mouths", 0, note=note, notice=True))
