"""Teaching words from a few examples, and adding or removing some later."""

import os
import re
from collections.abc import Callable, Iterable, Sequence
from contextlib import AbstractContextManager, nullcontext
from dataclasses import replace
from functools import partial
from itertools import count
from os import PathLike
from pathlib import Path
from statistics import fmean
from typing import Any

from lipwise import __version__, modelfile
from lipwise.corpora import Data, Record, labelled_by, records, split_of
from lipwise.corpora.record import spelt
from lipwise.errors import DataError, MediaError, ModelError, UsageError
from lipwise.frames import Span
from lipwise.jobs.choices import check_model_target, default_use
from lipwise.jobs.reading.model import Model
from lipwise.jobs.recordings import each_record
from lipwise.recognizers.lesson import KIND, LABELS, Lesson, Take, take_of
from lipwise.recognizers.review import review
from lipwise.recognizers.templates import Tuning
from lipwise.results import OnProgress, Progress, ignore, notify
from lipwise.storage import alone_with, replacing
from lipwise.streams import cache
from lipwise.streams.lips import LipOptions
from lipwise.streams.senses import Packed, bundled_encoder, packed_encoder, streams_of
from lipwise.streams.track import Front, Track

MAX_EXAMPLES = 20_000


@cache.in_use()
def teach(
    data: Data,
    out: str | PathLike[str] | None = None,
    *,
    use: str | None = None,
    label: str | None = None,
    add: bool = False,
    average: bool | None = None,
    encoders: Sequence[str | PathLike[str]] = (),
    face: int = 1,
    cropped: bool = False,
    progress: OnProgress = ignore,
) -> Model:
    """Make a model of labelled clips, write it to `out` if that is given, and return it.

    `label` is "text", the default, or "speaker". With `add`, the examples join those that `out`
    has. `average` matches only each word's average. `encoders` are files to use in place of the
    bundled ones. Skipped examples reach `progress` as notices, and `description["review"]` of the
    result says what to expect.
    """
    target = None if out is None else Path(out).absolute()
    if label not in (None, *LABELS):
        raise UsageError(f"label is {label!r}; choose one of {', '.join(LABELS)}")
    if add and not target:
        raise UsageError("there is no model to add to; name it with out")
    with _alone_with(target, progress, add):
        old = lesson_in(target) if add and target and target.exists() else None
        if old:
            _check_fits(old, target, use, label, encoders)
        elif add:
            notify(progress, f"There was no {target} to add to, so it is a new model.")
        label = old.label if old else str(label or "text")
        found = labelled_by(_records(data, add), label)
        if (total := len(found) + len(old.takes if old else ())) > MAX_EXAMPLES:
            raise DataError(
                f"{total:,} examples are over the {MAX_EXAMPLES:,} to teach; train instead"
            )
        if target:
            check_model_target(target, *encoders)
        front = old.front if old else front_for(use or default_use(found), label, encoders)

        new = _takes(found, front, LipOptions(face, cropped), label == "text", progress)
        again = {take.key for take in new}
        takes = [take for take in (old.takes if old else ()) if take.key not in again] + new
        averaged = bool(old and old.averaged) if average is None else average
        lesson = Lesson(front, arranged(takes, progress), label, averaged)
        if target and not old:
            _keep_previous(target, lesson, progress)
        return model_of(lesson, target, progress)


def forget(
    model: str | PathLike[str],
    words: str | Iterable[str] = (),
    examples: Iterable[str] = (),
    *,
    progress: OnProgress = ignore,
) -> Model:
    """Remove words, or single examples by their `source`, from a taught model's file."""
    path = Path(model).absolute()
    with _alone_with(path, progress):
        return model_of(_without(lesson_in(path), path, words, examples), path)


def _alone_with(
    path: Path | None, report: OnProgress, add: bool = False
) -> AbstractContextManager[None]:
    """A change starts from what the file holds, or from its absence, so changes take turns."""
    if not path or not (os.path.isfile(path) or (add and not os.path.exists(path))):
        return nullcontext()
    busy = f"{path}: another run is changing it; waiting for that to end"
    return alone_with(path, lambda: notify(report, busy))


def _without(
    lesson: Lesson, path: Path, words: str | Iterable[str], examples: Iterable[str]
) -> Lesson:
    gone = set[Take]()
    for word in [words] if isinstance(words, str) else words:
        text = spelt(word)
        named = [take for take in lesson.takes if take.label == text]
        named = named or [take for take in lesson.takes if take.label.casefold() == text.casefold()]
        if len({take.label for take in named}) != 1:
            raise UsageError(f"{path}: has no word {word!r}; lipwise show lists its words")
        gone.update(named)
    for example in [examples] if isinstance(examples, str) else examples:
        name = spelt("/" + example.replace("\\", "/").rstrip("/"))
        named = [take for take in lesson.takes if name == f"/{take.source}"] or [
            take for take in lesson.takes if name.endswith("/" + re.sub(r"~\d+$", "", take.source))
        ]
        if len(named) > 1:
            names = " or ".join(repr(take.source) for take in named)
            raise UsageError(f"{path}: has several examples like {example!r}; name {names}")
        if not named:
            raise UsageError(f"{path}: has no example {example!r}; lipwise show lists its examples")
        gone.update(named)
    if not gone:
        raise UsageError("there is nothing to forget; name a word or an example")
    if len(gone) == len(lesson.takes):
        raise UsageError(f"{path}: would be left with no examples; delete the file instead")
    kept = tuple(take for take in lesson.takes if take not in gone)
    return replace(lesson, takes=kept)


def _records(data: Data, add: bool) -> list[Record]:
    """What is added may be the folder of a single word."""
    found = split_of(records(data, every_label=True, words=True), "train")
    if (
        add
        and isinstance(data, str | PathLike)
        and Path(data).is_dir()
        and not any(r.text for r in found)
    ):
        return [replace(record, text=record.path.parent.name) for record in found]
    return found


def lesson_in(path: Path) -> Lesson:
    content = modelfile.load(path)
    if Model(path, content).description["kind"] != KIND:
        raise ModelError(f"{path}: was trained, not taught; train it again to change its words")
    return Lesson.of(content)


def _check_fits(
    old: Lesson, path: object, use: str | None, label: str | None, encoders: Sequence[object]
) -> None:
    for option, wanted, had in (("use", use, old.stream), ("label", label, old.label)):
        if wanted not in (None, had):
            raise UsageError(f"{path}: was taught with --{option} {had}; leave out --{option}")
    if encoders:
        raise UsageError(f"{path}: keeps its own encoder; leave out --encoder")


def front_for(
    use: str, label: str = "text", encoders: Sequence[str | PathLike[str]] = ()
) -> Front[Packed]:
    streams = streams_of(use)
    own = {}
    for path in map(Path, encoders):
        packed = packed_encoder(path, label)
        own[packed.stream] = packed
        with modelfile.interpreting(path):
            Tuning(**packed.about["tuning"])
    if unused := set(own) - set(streams):
        raise UsageError(f"an encoder is for {min(unused)}, but {use} is taught; change --use")
    return Front({stream: own.get(stream) or bundled_encoder(stream, label) for stream in streams})


def _takes(
    found: list[Record],
    front: Front[Packed],
    options: LipOptions,
    phrases: bool,
    report: OnProgress,
) -> list[Take]:
    def handler(track: Track) -> Callable[[Record, Span], Take]:
        return lambda record, span: take_of(
            track, span, record.text or "", record.has_span, phrases
        )

    takes: dict[tuple[str, str], Take] = {}
    outcomes = each_record(found, partial(front.open, options, tuple(front.packed)), handler)
    for done, outcome in enumerate(outcomes, 1):
        report(Progress("Learning", done / len(found)))
        if isinstance(outcome, MediaError):
            notify(report, f"Skipped {outcome}")
        elif (first := takes.setdefault((outcome.label, outcome.key), outcome)) is not outcome:
            notify(report, f"Skipped {found[done - 1].path}: is a copy of {first.source}")
    if lost := {record.text for record in found if record.text} - {label for label, _ in takes}:
        names = ", ".join(map(repr, sorted(lost)[:10]))
        raise DataError(f"no example of {names} could be used; replace those that were skipped")
    return list(takes.values())


def arranged(takes: list[Take], report: OnProgress = ignore) -> tuple[Take, ...]:
    """In order of their words, each with a name of its own."""
    named: dict[str, Take] = {}
    for take in takes:
        source, number = take.source, 1
        while source in named:
            number += 1
            source = f"{take.source}~{number}"
        if number > 1 and named[take.source].key != take.key:
            notify(
                report, f"Another example is named {take.source}; both are kept, this as {source}"
            )
        named[source] = replace(take, source=source)
    return tuple(sorted(named.values(), key=lambda take: take.label))


def _keep_previous(path: Path, lesson: Lesson, report: OnProgress) -> None:
    """A model that holds more than the new one does is set aside, since its takes may be gone."""
    if not modelfile.is_model(path):
        return
    held, content = _held(path), path.read_bytes()
    if held <= (new := _keys(lesson)):
        return
    for number in count(1):  # one that was set aside earlier gives way only if nothing is lost
        previous = path.with_name(f"{path.stem}.previous{f'-{number}' * (number > 1)}{path.suffix}")
        if not os.path.lexists(previous) or _held(previous) <= held | new:
            break
    with replacing(previous, mode=path.stat().st_mode & 0o777 | 0o600) as file:
        file.write(content)
    notify(report, f"The replaced model is kept as {previous.name}; --add adds to one.")


def _keys(lesson: Lesson) -> set[tuple[str, str]]:
    return {(take.label, take.key) for take in lesson.takes}


def _held(path: Path) -> set[tuple[str, str]]:
    """What would be lost with a file: its takes or, if it is no taught model, all of it."""
    try:
        return _keys(lesson_in(path))
    except ModelError:
        return {("", cache.key(path, "") if os.path.isfile(path) else str(path))}


def model_of(lesson: Lesson, path: Path | None = None, report: OnProgress = ignore) -> Model:
    """Review the examples, and write the model if it has a `path`."""
    report(Progress("Comparing examples", 0))
    found, takes, labels = review(lesson.examples(), lesson.tuning), lesson.takes, lesson.labels
    summary: dict[str, Any] = {
        "expected_accuracy": round(fmean(found.chances), 3),
        "tested": found.tested,
        "too_alike": [[labels[first], labels[second]] for first, second in found.alike],
        "odd_ones": [
            {
                "label": takes[example].label,
                "source": takes[example].source,
                "nearer": None if nearer is None else labels[nearer],
            }
            for example, nearer in found.odd
        ],
    }
    content = lesson.content(found.digest, made_by=f"lipwise {__version__}", review=summary)
    model = Model(path, content)
    if path:
        modelfile.save(content, path)
    return model
