"""Training a word model: labelled DATA in, a model file out."""

import math
import time
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from os import PathLike
from pathlib import Path
from threading import Event
from typing import TYPE_CHECKING, Any

from lipwise import __version__, modelfile, presets
from lipwise.corpora import Data, Record, records, require_labels, split_of
from lipwise.errors import DataError, ModelError, UsageError
from lipwise.jobs.choices import check_model_target, default_use, require_pytorch
from lipwise.jobs.cluster import prepare_on
from lipwise.jobs.model import Model
from lipwise.jobs.prepare import prepare, split
from lipwise.presets import Design
from lipwise.results import OnProgress, ignore, notify
from lipwise.storage import check_writable
from lipwise.streams import cache
from lipwise.streams.lips import LipOptions
from lipwise.streams.reel import Reel

if TYPE_CHECKING:
    from lipwise.training.stored import Stored

Place = str | PathLike[str]

_SAFE_SHARE = 0.985  # of `minutes` that is planned; the rest allows for a busy machine
_PREPARATION_SHARE = 0.6  # of `minutes`, at most, once start-up and export are paid for
_FIXED_SECONDS = 15  # for loading PyTorch and exporting
_FEW_STEPS = 100  # a network that time stops sooner has hardly learnt


@cache.in_use()
def train(
    data: Data,
    out: Place,
    *,
    val: Data | None = None,
    arch: Place | Design | None = None,
    settings: Mapping[str, object] | None = None,
    use: str | None = None,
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
    """Train a network on labelled clips, write it to `out`, and return it loaded.

    `arch` is a preset or a TOML file, and `settings` change it. Without `val`, the corpus's own
    split or a tenth of the recordings is held out. `init` is a model to fine-tune, and `teacher`
    one to distil. `noise` is mixed into the voice. `minutes` bounds the whole call. `strip` leaves
    out the float weights that `init` needs. `curves` is a CSV file to write. `cluster` is the
    address of a Dask scheduler that crops, and `workers` are processes that make batches.
    Skipped examples reach `progress` as notices. The same call resumes a run that was interrupted.
    """
    started = time.monotonic()
    out, options = Path(out).absolute(), LipOptions(face, cropped)
    check_budget(minutes, epochs, seed, workers)
    settings = {**(settings or {}), **({"use": use} if use else {})}
    named = arch if isinstance(arch, Design) else presets.design(arch or presets.DEFAULT)
    named.changed(settings)  # a wrong one is refused before PyTorch takes seconds to load
    require_pytorch()
    from lipwise.nets.network import Network, check
    from lipwise.training import team as teams
    from lipwise.training import words
    from lipwise.training.stored import Stored

    base, tutor = (Stored.load(Path(path)) if path else None for path in (init, teacher))
    design = (_inherited(base, arch, named) if base else named).changed(settings)
    check(design.architecture)
    if base:
        base.hand_down(Network(design.architecture, 2), [])
    wanted, held = _labelled(data, val)
    left_open = design.architecture.use == "lips" and not ("use" in settings or base)
    if left_open and default_use(wanted) == "voice":
        design = design.changed({"use": "voice"})
        check(design.architecture)
    labels = _labels(wanted, data, tutor)
    streams = _streams(design, tutor, noise)
    check_model_target(out)
    if curves:
        _check_curves(Path(curves))

    seconds = 60 * minutes if minutes else math.inf
    cropping = started + _PREPARATION_SHARE * max(seconds - _FIXED_SECONDS, seconds / 2)
    noises = [Reel.open(options, ("voice",), r.path, 1, Event()) for r in records(noise or [])]
    with teams.joined() as team:
        report = progress if team.leads else ignore
        if cluster and team.local_rank == 0:
            prepare_on(cluster, [*wanted, *held], streams, options, report, cropping)
        elif team.local_size > 1 and not cluster:
            paths = list(dict.fromkeys(record.path for record in (*wanted, *held)))
            own = [Record(path) for path in paths[team.local_rank :: team.local_size]]
            prepare(own, [], streams, options, math.inf, lambda p: None if p.notice else report(p))
        team.gathered(None)
        # Every process must have the same examples, so none of a team stops for the time.
        until = cropping if team.size == 1 else math.inf
        prepared = prepare(wanted, held, streams, options, until, report)
        if design.architecture.use == "voice" and "lips" in streams:
            # The lips are the teacher's alone: the model will find its words by their sound.
            for side in prepared:
                side[:] = [replace(each, motion=each.reel.strength(each.span)) for each in side]
        examples, val_examples = split(*prepared, labels, bool(held), seed, report)
        run = words.Run(
            *(design, out, seed, epochs, started + seconds * _SAFE_SHARE, base, tutor, noises),
            *(team, workers, Path(curves) if curves else None),
        )
        content = words.train_words(examples, val_examples, run, report)
        if team.leads:
            content.description.update(licence=licence, made_by=f"lipwise {__version__}")
            _check_learnt(content.description, out, report)
            modelfile.save(replace(content, weights={}) if strip else content, out)
            for checkpoint in words.checkpoints(out):
                checkpoint.unlink(missing_ok=True)
        content = team.agreed(replace(content, weights={}))
    return Model(out) if team.leads else Model(None, content)


def check_budget(
    minutes: float | None, epochs: int | None, seed: int = 1, workers: int | None = None
) -> None:
    for name, value in (("minutes", minutes), ("epochs", epochs)):
        if value is not None and not value > 0:
            raise UsageError(f"{name} is {value:g}; give a number above 0")
    for name, value, most in (("seed", seed, 2**32 - 1), ("workers", workers or 0, 256)):
        if not 0 <= value <= most:
            raise UsageError(f"{name} is {value}; give a number from 0 to {most}")


def _check_curves(path: Path) -> None:
    check_writable(path)
    if path.is_file():
        with path.open("rb") as file:
            if file.read(11) not in (b"", b"epoch,step,"):
                raise UsageError(f"{path}: exists and holds no curves; choose another name")


def _inherited(base: "Stored", arch: Place | Design | None, named: Design) -> Design:
    """Naming the base's preset again does not undo its settings. A file gives them all."""
    if not arch:
        return base.design
    if named.name.split()[0] != base.design.name.split()[0]:
        raise UsageError(
            f"{base.path}: is a {base.design.name} network, not {named.name}; leave out --arch"
        )
    changes = None if isinstance(arch, Design) else presets.changes_in(arch)
    return named if changes is None else base.design.changed(changes)


def _labelled(data: Data, val: Data | None) -> tuple[list[Record], list[Record]]:
    found = records(data, every_label=True, words=True)
    held = [record for record in found if record.split == "val"]
    if val:
        held = require_labels(split_of(records(val, words=True), "val"))
    if not (wanted := split_of(found, "train")):
        raise DataError(f"{data}: has no train split; add a folder named train to each word")
    return require_labels(wanted), held


def _labels(wanted: list[Record], data: Data, teacher: "Stored | None") -> set[str]:
    labels = {record.text for record in wanted if record.text}
    if len(labels) == 1:
        where = data if isinstance(data, str | PathLike) else wanted[0].path
        raise DataError(
            f"{where}: has only the label {min(labels)!r}; add examples of at least one more word"
        )
    if teacher and (new := labels - set(teacher.labels)):
        raise DataError(
            f"{teacher.path}: does not know {min(new)!r}; use a teacher of all the words"
        )
    return labels


def _streams(design: Design, teacher: "Stored | None", noise: Data | None) -> tuple[str, ...]:
    theirs = teacher.design.architecture.streams if teacher else ()
    streams = tuple(sorted({*design.architecture.streams, *theirs}))
    if noise and "voice" not in streams:
        raise UsageError("noise is for the voice; add --use voice or --use both, or leave it out")
    return streams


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
