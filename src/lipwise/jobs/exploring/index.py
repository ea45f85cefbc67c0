"""Storing the features of recordings once, for every later search."""

import os
import time
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from lipwise.corpora import Data, Record
from lipwise.errors import MediaError, UsageError
from lipwise.explore.archive import Entry
from lipwise.explore.index import Writer, check_target, folder_of, is_index, updating
from lipwise.jobs.choices import Place
from lipwise.jobs.exploring.archiving import by_recording, encoded
from lipwise.jobs.exploring.passages import batch, chosen_features
from lipwise.media.names import numbered_pictures
from lipwise.results import OnProgress, Progress, ignore, notify
from lipwise.streams import cache
from lipwise.streams.features import Features
from lipwise.streams.lips import LipOptions

_COMMIT_EVERY = 20.0  # seconds of work that a kill can lose, beside the recordings under way


@dataclass(frozen=True)
class Indexing:
    """What `index` did. It counts recordings, whether they were named whole or in spans."""

    path: Path
    added: int
    replaced: int
    unchanged: int
    removed: int
    recordings: int  # that the index now holds
    seconds: float  # and their length
    errors: tuple[str, ...]  # one line for each recording or row that could not be read


@cache.in_use()
def index(
    data: Data,
    out: Place,
    *,
    use: str | None = None,
    features: Place | None = None,
    face: int = 1,
    cropped: bool = False,
    prune: bool = False,
    cluster: str | None = None,
    progress: OnProgress = ignore,
) -> Indexing:
    """Make the index `out`, or add to it what is new or has changed.

    `prune` also drops whatever DATA does not name. `cluster` is the address of a Dask scheduler
    whose workers compute the features.
    """
    folder, options = folder_of(out), LipOptions(face, cropped)
    check_target(folder)
    found = batch(data)
    choose = partial(features_for, folder, features, use, found)
    if not is_index(folder):
        choose(None)  # a wrong name must not leave a folder behind
    with updating(folder, choose, progress) as writer:
        groups = by_recording(found)
        settings = str(options) if "lips" in writer.features.encoders else ""
        marks = _recognise(writer, list(groups), settings, progress)
        before = {entry.path: entry.digest for entry in writer.entries}
        for path in sorted(writer.drop_damaged(marks)):
            notify(progress, f"{path}: its frames were damaged; making again those that DATA names")
        held = {entry[:3] for entry in writer.entries if entry[-2:] == marks.get(entry.path)}
        new = [[r for r in group if r.fault or _key(r) not in held] for group in groups.values()]
        new = [group for group in new if group]
        errors, written, committed = [], set(), time.monotonic()
        for made in encoded(new, writer.features, options, progress, passing=True, address=cluster):
            errors += [str(each) for each in made if isinstance(each, MediaError)]
            for entry, frames in (each for each in made if not isinstance(each, MediaError)):
                stamp, digest = marks.get(entry.path, ("", ""))
                writer.add(entry._replace(stamp=stamp, digest=digest), frames)
                written.add(entry.path)
            if time.monotonic() - committed > _COMMIT_EVERY:
                _drop_replaced(writer)
                writer.commit()
                cache.trim()  # a pretrained model keeps its frames there
                committed = time.monotonic()
        _drop_replaced(writer)
        if prune and not any(record.fault for record in found):
            named = set(map(_key, found))
            writer.entries[:] = [entry for entry in writer.entries if entry[:3] in named]
        elif prune:
            notify(progress, "Nothing was pruned, since a part of DATA could not be listed")
        writer.finish(progress)
    after = {entry.path for entry in writer.entries}
    replaced = {e.path for e in writer.entries if before.get(e.path, e.digest) != e.digest}
    return Indexing(
        folder,
        added=len(written - replaced),
        replaced=len(replaced),
        unchanged=len(set(map(str, groups)) & {path for path, *_ in held} - written),
        removed=len(before.keys() - after),
        recordings=len(after),
        seconds=sum(entry.length for entry in writer.entries) / writer.features.rate,
        errors=tuple(errors),
    )


def features_for(
    folder: Path, name: Place | None, use: str | None, found: Sequence[Record], own: Features | None
) -> Features:
    """An index's `own` features, which `name` and `use` must not contradict."""
    if own is None:
        return chosen_features(name, use, found)
    if use not in (None, own.use):
        raise UsageError(
            f"{folder}: is an index of {own.use}, not {use}; leave out --use, or make another"
        )
    if name and Features.named(name, own.use).identity != own.identity:
        raise UsageError(
            f"{folder}: was made with other features ({own.name}) than {name}; "
            "leave out --features to use its own, or make another index"
        )
    return own


def has_changed(entry: Entry) -> bool:
    """Whether its recording has another size by now. Copying one changes the rest of its stamp."""
    with suppress(OSError, MediaError):
        return _stamp(Path(entry.path)).partition(" ")[0] != entry.stamp.partition(" ")[0]
    return False


def _key(record: Record) -> tuple[str, float | None, float | None]:
    return str(record.path), record.start, record.end


def _recognise(
    writer: Writer, paths: list[Path], settings: str, report: OnProgress
) -> dict[str, tuple[str, str]]:
    """Each recording's stamp and digest. The entries follow those that were touched or moved."""
    known = {entry.path: entry for entry in writer.entries}
    lost = defaultdict(list)
    for path, entry in known.items():
        if not os.path.exists(path):
            lost[entry.digest].append(path)
    marks, moved = {}, {}
    for done, path in enumerate(map(str, paths)):
        report(Progress("Looking for changes", done / len(paths)))
        with suppress(OSError, MediaError):  # reading it will say why
            stamp, old = f"{_stamp(Path(path))} {settings}", known.get(path)
            digest = old.digest if old and old.stamp == stamp else cache.key(Path(path), settings)
            marks[path] = stamp, digest
            if not old and lost[digest]:
                moved[lost[digest].pop()] = path
    for number, entry in enumerate(writer.entries):
        path = moved.get(entry.path, entry.path)
        if path in marks and marks[path][1] == entry.digest:
            writer.entries[number] = entry._replace(path=path, stamp=marks[path][0])
    return marks


def _stamp(path: Path) -> str:
    """Changes whenever the content does, and at some other times."""
    states = [file.stat() for file in [path, *(numbered_pictures(path) if path.is_dir() else ())]]
    times = max(s.st_mtime_ns for s in states), max(s.st_ctime_ns for s in states)
    return "{} {} {}".format(sum(s.st_size for s in states), *times)


def _drop_replaced(writer: Writer) -> None:
    """Of each recording, only the entries of its latest content stay."""
    latest = {entry.path: entry.digest for entry in writer.entries}
    writer.entries[:] = [entry for entry in writer.entries if entry.digest == latest[entry.path]]
