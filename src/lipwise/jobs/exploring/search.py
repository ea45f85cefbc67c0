"""Finding where spoken queries are said, in recordings or in an index of them."""

import os
import tempfile
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from lipwise.corpora import Data, Record, records
from lipwise.errors import DataError, MediaError, UsageError
from lipwise.explore.archive import Archive, Entry, append
from lipwise.explore.index import Index, is_index
from lipwise.explore.search import Match, fed_back, matches
from lipwise.jobs.choices import Place, default_use, voice_or_lips
from lipwise.jobs.exploring.archiving import by_recording, encoded
from lipwise.jobs.exploring.index import features_for, has_changed
from lipwise.jobs.exploring.judging import judged
from lipwise.jobs.exploring.passages import chosen_features
from lipwise.jobs.exploring.queries import Query, heard, listed
from lipwise.jobs.exploring.truth import true_words
from lipwise.jobs.outputs.hits import Heading, check_hits, write_hits
from lipwise.jobs.outputs.marking import TIERED
from lipwise.results import Figure, Hit, OnProgress, Progress, ignore, notify
from lipwise.runtime import usable_cores
from lipwise.storage import writing
from lipwise.streams import cache
from lipwise.streams.features import Features
from lipwise.streams.lips import LipOptions

_TRIM_EVERY = 3600  # seconds of recordings


@dataclass(frozen=True)
class Findings:
    """What `search` found. To loop over it is to loop over its hits."""

    hits: tuple[Hit, ...]  # query by query, the best first
    queries: tuple[Query, ...]  # by their numbers
    errors: tuple[str, ...]  # one line for each query or recording that could not be used
    figures: tuple[Figure, ...] = ()  # with `truth`
    page: Path | None = None  # with `out`

    def __iter__(self) -> Iterator[Hit]:
        return iter(self.hits)


@cache.in_use()
def search(
    queries: Data,
    data: Data | Index,
    *,
    top: int = 10,
    start: float | None = None,
    end: float | None = None,
    join: bool = False,
    feedback: bool = False,
    exact: bool = False,
    use: str | None = None,
    features: Place | None = None,
    face: int = 1,
    cropped: bool = False,
    out: Place | None = None,
    formats: Sequence[str] = TIERED,
    truth: Data | None = None,
    progress: OnProgress = ignore,
) -> Findings:
    """The `top` best places for each recording or manifest row of `queries`.

    `start` and `end` mark a span of a single query. With `join`, examples that have the same text
    or subfolder, or none, are one query. `feedback` searches again with the best hits as further
    examples. `exact` passes over an index's first stage.
    """
    if top < 1:
        raise UsageError(f"top is {top}; ask for 1 hit or more")
    options, asked = LipOptions(face, cropped), listed(queries, start, end)
    if isinstance(data, str | os.PathLike) and is_index(Path(data)):
        data = Index(data)
    if isinstance(data, Index):
        chosen = features_for(data.path, features, use, asked, data.features)
        found = _records(data.archive) if out else []
    else:
        found = records(data, keep_going=True)
        either = not use and os.fspath(features or "encoder").lower() == "encoder"
        if either and voice_or_lips(asked) == "lips" == default_use(found):
            use = "lips"  # the queries are silent films
        chosen = chosen_features(features, use, found)
    words = None if truth is None else true_words(truth)
    folder = Path(os.path.abspath(out)) if out else None
    if folder:
        check_hits(folder, formats, found, asked)

    known, frames, errors = heard(asked, chosen, options, join)
    if not frames:
        raise _nothing(errors, "query", progress)
    index = data if isinstance(data, Index) else None
    archive = index.archive if index else _archive(found, chosen, options, errors, progress)
    best = _search(archive, None if exact else index, frames, top, feedback, progress)
    errors += [_unmatched(known[number], archive) for number in frames if not best[number]]
    hits = [_hit(archive, number, match) for number in frames for match in best[number]]
    if index:
        _check_current([archive.entries[m.entry] for own in best.values() for m in own], progress)
    page, figures = None, []
    if folder:
        headings = [Heading(each.name, each.text, each.examples) for each in known]
        page = write_hits(folder, formats, found, headings, hits, chosen.use != "voice", progress)
    if words is not None:
        try:
            figures = judged([known[n] for n in frames], hits, words, _records(archive), top)
        except DataError as error:
            errors.append(str(error))
    return Findings(tuple(hits), tuple(known), tuple(errors), tuple(figures), page)


def _nothing(errors: list[str], what: str, report: OnProgress) -> DataError:
    for error in errors[:-1]:
        notify(report, error)
    return DataError(errors[-1] if errors else f"there is no {what}; name one")


def _archive(
    found: Sequence[Record],
    features: Features,
    options: LipOptions,
    errors: list[str],
    report: OnProgress,
) -> Archive:
    """In a file with no name, so that hours of DATA take no memory and leave nothing behind."""
    entries: list[Entry] = []
    with writing(cache.folder()), tempfile.TemporaryFile(dir=cache.folder()) as file:
        untrimmed = 0.0
        for made in encoded(list(by_recording(found).values()), features, options, report):
            for each in made:
                if isinstance(each, MediaError):
                    errors.append(str(each))
                else:
                    entries.append(append(file, *each))
                    untrimmed += entries[-1].length / features.rate
            if untrimmed > _TRIM_EVERY:
                untrimmed = 0
                cache.trim()
        if not entries:
            raise _nothing(errors, "recording to search", report)
        file.flush()
        return Archive(file, file.tell() // features.width, features.width, features.rate, entries)


def _search(
    archive: Archive,
    index: Index | None,
    frames: dict[int, np.ndarray],
    top: int,
    feedback: bool,
    report: OnProgress,
) -> dict[int, list[Match]]:
    def run(stage: str, queries: list[np.ndarray], count: int) -> list[list[Match]]:
        lists, listed = (index.lists, index.listed) if index else ((), 0)

        def tell(done: float) -> None:
            report(Progress(stage, done))

        return matches(archive, queries, count, lists, listed, usable_cores(), tell)

    queries = list(frames.values())
    if feedback:
        first = run("Finding examples", queries, 10)
        queries = [fed_back(archive, *pair) for pair in zip(queries, first, strict=True)]
    return dict(zip(frames, run("Searching", queries, top), strict=True))


def _check_current(entries: Sequence[Entry], report: OnProgress) -> None:
    for entry in filter(has_changed, {entry.path: entry for entry in entries}.values()):
        notify(
            report,
            f"{entry.path}: has changed since it was indexed, so its hits may have the wrong "
            "times; run lipwise index again",
        )


def _times(archive: Archive, entry: Entry, at: int, length: int) -> tuple[float, float]:
    first = entry.first + at - entry.at
    return round(first / archive.rate, 3), round((first + length) / archive.rate, 3)


def _hit(archive: Archive, number: int, match: Match) -> Hit:
    entry = archive.entries[match.entry]
    start, end = _times(archive, entry, match.at, match.length)
    if entry.length > 1:  # a row's first and last frames may reach a little outside it
        start, end = max(start, entry.start or 0), min(end, entry.end or end)
    return Hit(number, Path(entry.path), start, end, round(match.score, 4))


def _records(archive: Archive) -> list[Record]:
    return [
        Record(Path(e.path), None, *_times(archive, e, e.at, e.length)) for e in archive.entries
    ]


def _unmatched(query: Query, archive: Archive) -> str:
    example = query.examples[0]
    return example.explain(
        f"{example.path}: is over twice as long as any recording searched, of which the longest "
        f"lasts {archive.lengths.max() / archive.rate:g} s; shorten it, and name the query first"
    )
