"""Turning records into the passages that search and discovery work on."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial

from lipwise.corpora import Data, Record, records
from lipwise.errors import DataError, MediaError, UsageError
from lipwise.frames import Span
from lipwise.jobs.choices import Place, voice_or_lips
from lipwise.jobs.recordings import Outcome, each_record
from lipwise.runtime import usable_cores
from lipwise.streams.features import Features, Passage
from lipwise.streams.lips import LipOptions
from lipwise.streams.senses import streams_of
from lipwise.streams.track import Track


def batch(data: Data) -> list[Record]:
    """What DATA names, faults and all, unless there is nothing else."""
    found = records(data, keep_going=True)
    if all(record.fault for record in found):
        raise DataError(found[0].explain(found[0].fault) if found else "DATA names no recording")
    return found


def chosen_features(name: Place | None, use: str | None, found: Sequence[Record]) -> Features:
    """Features that are named bring their own stream, which `use` must not contradict."""
    features = Features.named(name, use or voice_or_lips(found))
    if use and streams_of(use) != tuple(features.encoders):
        raise UsageError(
            f"the features {features.name} are for {features.use}, not {use}; leave out --use"
        )
    return features


def passages(
    found: Sequence[Record], features: Features, options: LipOptions
) -> Iterator[Passage | MediaError]:
    """One for each record, in order, made on all cores."""
    return each_passage(found, features, options, lambda track, passage: passage)


def each_passage(
    found: Sequence[Record],
    features: Features,
    options: LipOptions,
    then: Callable[[Track, Passage], Outcome],
) -> Iterator[Outcome | MediaError]:
    """The same, for a job that also needs something of the recording while it is open."""
    threads = max(usable_cores() // max(len({record.path for record in found}), 1), 1)

    def handler(track: Track) -> Callable[[Record, Span], Outcome]:
        return lambda record, span: then(
            track, features.passage(track, span, record.speaker, threads)
        )

    opener = partial(features.front.open, options, tuple(features.encoders))
    return each_record(found, opener, handler)
