"""What was found in recordings, as tiers for Praat and ELAN."""

import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from lipwise.annotations import FORMATS, READERS, Format
from lipwise.annotations.layout import untangled
from lipwise.annotations.ledger import write_listed
from lipwise.annotations.tiers import Document, Link, Tier, renamed
from lipwise.corpora import Record
from lipwise.corpora.neighbours import Neighbours
from lipwise.errors import DataError, UsageError
from lipwise.jobs.outputs.export import Plan
from lipwise.media.container import duration
from lipwise.results import OnProgress, ignore, notify
from lipwise.storage import check_writable

TIERED = tuple(name for name, form in FORMATS.items() if form.extend)


def write_tiers(
    marks: Mapping[Path, Sequence[Tier]],
    folder: Path,
    formats: Sequence[str] = TIERED,
    *,
    records: Sequence[Record] = (),
    progress: OnProgress = ignore,
) -> list[Path]:
    """Write a file in each format for each recording in `marks`, and return them.

    Where a recording has an annotation in that format, in `records` or beside it, the file is a
    copy of that with the tiers added. What could not be copied or placed is told to `progress`.
    """
    laid = {
        Path(os.path.abspath(path)): [lane for tier in tiers for lane in untangled(tier)]
        for path, tiers in marks.items()
    }
    sources: dict[tuple[Path, str], list[Path]] = defaultdict(list)
    for path, source in dict.fromkeys((record.path, record.source) for record in records):
        if source:
            sources[path, source.suffix.lower()].append(source)
    near, seconds, files = cache(Neighbours), cache(duration), {}
    for form, target, path in _planned(records, laid, folder, formats):
        if path in laid:
            ours = Document(renamed(laid[path]), (Link(path),), "", seconds(path), target.parent)
            given = sources[path, form.suffix.lower()]
            own = given[0] if given else near(path.parent).note_in(path, form.suffix)
            if own and os.path.realpath(own) == os.path.realpath(target):
                own = None  # from an earlier run, or the plan would have refused
            files[target] = _text(form, ours, own, progress).encode(errors="backslashreplace")
    write_listed(files, durable=False)
    return list(files)


def check_tiers(records: Sequence[Record], folder: Path, formats: Sequence[str] = TIERED) -> None:
    """Fail now, not after the work, if `write_tiers` would."""
    if planned := _planned(records, (), folder, formats):
        check_writable(folder / planned[0][1].name)


def _planned(
    records: Sequence[Record], marked: Iterable[Path], folder: Path, formats: Sequence[str]
) -> list[tuple[Format, Path, Path]]:
    """The format, the file and the recording."""
    for name in formats:
        if name.lower() not in TIERED:
            raise UsageError(f"--format: {name!r} has no tiers; choose from {', '.join(TIERED)}")
    return [
        (form, target, path)
        for form in dict.fromkeys(FORMATS[name.lower()] for name in formats)
        for target, (path,) in Plan(form, folder, records, marked, folder=True).targets.items()
    ]


def _text(form: Format, ours: Document, own: Path | None, progress: OnProgress) -> str:
    if not (own and form.extend):
        return form.write(ours)
    try:
        theirs = READERS[form.suffix.lower()](own)
    except DataError as error:
        notify(progress, f"The new tiers stand alone, without those of {error}")
        return form.write(ours)
    origin = theirs.origin(ours.media[0].path)
    if early := sum(each.start < origin for tier in ours.tiers for each in tier.intervals):
        notify(
            progress,
            f"{own}: starts {origin:g} s into its recording, so its copy lacks or shortens the "
            f"{early} new intervals that start before then.",
        )
    tiers = tuple(_earlier(tier, origin) for tier in renamed(ours.tiers, theirs.tiers))
    return form.extend(own, replace(ours, tiers=tiers))


def _earlier(tier: Tier, by: float) -> Tier:
    moved = (replace(each, start=each.start - by, end=each.end - by) for each in tier.intervals)
    return replace(tier, intervals=tuple(moved))
