"""Spoken queries: from recordings, spans and manifests to frames."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from lipwise.corpora import Data, Record, records
from lipwise.errors import DataError, MediaError, UsageError
from lipwise.explore.search import template
from lipwise.frames import Span
from lipwise.jobs.recordings import each_record
from lipwise.streams.features import Features
from lipwise.streams.lips import LipOptions
from lipwise.streams.track import Track

MAX_SECONDS = 20

_FAINTEST = 0.5  # the strength that a marked span must reach; a word among others can be weak


@dataclass(frozen=True)
class Query:
    number: int
    text: str | None
    examples: tuple[Record, ...]  # with the times of what was kept; none if none could be used

    @property
    def name(self) -> str:
        """What to call it in a list."""
        return f"{self.number} {self.text or (self.examples[0].path.stem if self.examples else '')}"


def listed(queries: Data, start: float | None, end: float | None) -> list[Record]:
    found = records(queries, keep_going=True)
    if not found:
        raise DataError("there is no query; name a recording of the word")
    if start is None and end is None:
        return found
    if len(found) > 1 or found[0].has_span:
        raise UsageError("--start and --end are for one recording; put several spans in a manifest")
    if not 0 <= (start or 0) < (np.inf if end is None else end):
        raise UsageError("--start and --end are seconds from 0, and the end must be the later")
    return [replace(found[0], start=start, end=end)]


def heard(
    found: Sequence[Record], features: Features, options: LipOptions, join: bool
) -> tuple[list[Query], dict[int, np.ndarray], list[str]]:
    """The queries, the frames of those that can be used by their numbers, and what went wrong."""

    def handler(track: Track) -> Callable[[Record, Span], tuple[Record, np.ndarray]]:
        return partial(_example, features, track)

    opener = partial(features.front.open, options, tuple(features.encoders))
    made = list(each_record(found, opener, handler))
    groups = defaultdict(list)
    for row, record in enumerate(found):
        groups[(record.text or "").casefold() if join else row].append(row)
    queries, frames = [], {}
    for number, rows in enumerate(groups.values()):
        usable = [each for row in rows if not isinstance(each := made[row], MediaError)]
        queries.append(Query(number, found[rows[0]].text, tuple(record for record, _ in usable)))
        if usable:
            frames[number] = template([values for _, values in usable])
    return queries, frames, [str(each) for each in made if isinstance(each, MediaError)]


def _example(
    features: Features, track: Track, record: Record, span: Span
) -> tuple[Record, np.ndarray]:
    activity = track.activity(span)
    pause = features.front.pause
    spoken = activity.main(activity.utterances(pause))
    if not spoken and not (record.has_span and activity.strength.max() > _FAINTEST):
        where = f" at {span.start / track.rate:g}-{span.end / track.rate:g} s" * record.has_span
        raise MediaError(
            f"{record.path}: nothing is said{where} ({activity.nothing}); "
            "give a query in which the word is clear"
        )
    if spoken:  # times that the user gave stand, unless they take in a whole pause
        least = pause * track.rate * record.has_span
        start, end = spoken[0].start, spoken[-1].end
        span = Span(
            start if start - span.start > least else span.start,
            end if span.end - end > least else span.end,
        )
    if span.length > MAX_SECONDS * track.rate:
        raise MediaError(
            f"{record.path}: a query of {span.length / track.rate:.0f} s is over the limit of "
            f"{MAX_SECONDS} s; mark the word with --start and --end, and name the query first"
        )
    passage = features.passage(track, span)
    times = passage.seconds(0), passage.seconds(len(passage.values))
    return replace(record, start=times[0], end=times[1]), passage.values
