"""Turning recordings into the frames that an archive stores, on this machine or a cluster."""

from collections import defaultdict
from collections.abc import Callable, Generator, Iterator, Sequence
from contextlib import closing, nullcontext
from functools import partial
from pathlib import Path
from threading import Event

import numpy as np

from lipwise.corpora import Record
from lipwise.errors import MediaError
from lipwise.explore.archive import Entry, quantised
from lipwise.frames import Span
from lipwise.jobs import cluster
from lipwise.jobs.recordings import ahead, on_cores, outcomes
from lipwise.results import OnProgress, followed, notify
from lipwise.runtime import usable_cores
from lipwise.streams import cache
from lipwise.streams.features import Features
from lipwise.streams.lips import LipOptions
from lipwise.streams.track import Track

Made = list[tuple[Entry, np.ndarray] | MediaError]  # for each record of one recording

_PIECE = 640  # seconds that are held as float32 at a time


def by_recording(found: Sequence[Record]) -> dict[Path, list[Record]]:
    """Rows that name the same span count once."""
    groups: dict[Path, dict[object, Record]] = defaultdict(dict)
    for record in found:
        key = (record.row, record.fault) if record.fault else (record.start, record.end)
        groups[record.path].setdefault(key, record)
    return {path: list(group.values()) for path, group in groups.items()}


def encoded(
    groups: Sequence[list[Record]],
    features: Features,
    options: LipOptions,
    report: OnProgress,
    *,
    passing: bool = False,
    address: str | None = None,
) -> Iterator[Made]:
    """For each recording, in order. With `passing`, nothing is left in the cache."""
    cancelled = Event()
    here = partial(_encode, options, passing, cancelled, features)
    if address and groups:
        made = _on_cluster(address, groups, features, options, here, report)
    else:
        made = on_cores(here, groups, cancelled)
    with closing(made):
        yield from (own for _, own in followed(groups, made, "Listening", report))


def _on_cluster(
    address: str,
    groups: Sequence[list[Record]],
    features: Features,
    options: LipOptions,
    here: Callable[[int, list[Record]], Made],
    report: OnProgress,
) -> Generator[Made, None, None]:
    job, retried = partial(_encode, options, True, None), 0
    with cluster.sharing(address, job, features) as (submit, workers):
        for group, future in zip(groups, ahead(partial(submit, 1), groups, workers), strict=True):
            with cluster.blaming(address):
                made = future.result()
            if all(isinstance(each, MediaError) for each in made):
                made, retried = here(usable_cores(), group), retried + 1
            yield made
    if retried:
        notify(report, f"The cluster could not read {retried} recordings, which were tried here")


def _encode(
    options: LipOptions,
    passing: bool,
    cancelled: Event | None,
    features: Features,
    threads: int,
    group: list[Record],
) -> Made:
    def handler(track: Track) -> Callable[[Record, Span], tuple[Entry, np.ndarray]]:
        return partial(_frames, features, track, threads)

    streams = tuple(features.encoders)
    opened = partial(features.front.open, options, streams, group[0].path, threads, cancelled)
    with cache.passing() if passing else nullcontext():
        return list(outcomes(group, opened, handler))


def _frames(
    features: Features, track: Track, threads: int, record: Record, span: Span
) -> tuple[Entry, np.ndarray]:
    start, stop, step = round(span.start), round(span.end), round(_PIECE * features.rate)
    pieces = [Span(at, min(at + step, stop)) for at in range(start, stop, step)] or [span]
    passages = (features.passage(track, piece, threads=threads) for piece in pieces)
    firsts, parts = zip(*((p.first, quantised(p.values)) for p in passages), strict=True)
    frames = np.concatenate(parts)
    begin, end = (None if each is None else float(each) for each in (record.start, record.end))
    return Entry(str(record.path), begin, end, firsts[0], len(frames)), frames
