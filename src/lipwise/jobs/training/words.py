"""Training a network that tells words apart."""

from dataclasses import replace
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from lipwise import presets
from lipwise.corpora import Data, Record, records, require_labels, split_of
from lipwise.errors import DataError
from lipwise.jobs.choices import require_pytorch
from lipwise.jobs.reading.model import Model
from lipwise.jobs.training.prepare import WORDS, split
from lipwise.jobs.training.request import Request, tell_unused

if TYPE_CHECKING:
    from lipwise.training.stored import Stored


def train_words(request: Request) -> Model:
    require_pytorch()
    from lipwise.nets.network import check
    from lipwise.training import team as teams
    from lipwise.training import words
    from lipwise.training.stored import Stored

    base, tutor = (Stored.load(Path(p)) if p else None for p in (request.init, request.teacher))
    design = request.design(presets.DEFAULT, base)
    wanted, held = _labelled(request.data, request.val)
    if not base and (use := request.use(wanted)) != design.architecture.use:
        design = design.changed({"use": use})
        check(design.architecture)
    labels = _labels(wanted, request.data, tutor)
    theirs = tutor.design.architecture.streams if tutor else ()
    streams = tuple(sorted({*design.architecture.streams, *theirs}))
    request.check_targets(streams)
    noises = request.noises()
    with teams.joined() as team:
        report = request.report(team)
        tell_unused(design, report)
        prepared = request.prepared((wanted, held), streams, WORDS, team)
        if design.architecture.use == "voice" and "lips" in streams:
            # The lips are the teacher's alone: the model will find its words by their sound.
            for side in prepared:
                side[:] = [replace(each, motion=each.reel.strength(each.span)) for each in side]
        examples, val = split(*prepared, labels, bool(held), request.seed, report)
        run = request.run(design, (base, tutor), noises, team)
        return request.deliver(words.train_words(examples, val, run, report), team)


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
