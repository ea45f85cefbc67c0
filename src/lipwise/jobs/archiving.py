"""Turning recordings into the frames that an archive stores, on this machine or a cluster."""

from collections import defaultdict, deque
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import ExitStack, nullcontext
from functools import partial
from pathlib import Path
from threading import Event

import numpy as np

from lipwise.corpora import Record
from lipwise.errors import MediaError
from lipwise.explore.archive import Entry, quantised
from lipwise.frames import Span
from lipwise.jobs import cluster
from lipwise.jobs.recordings import MOST_WORKERS, outcomes
from lipwise.results import OnProgress, Progress, notify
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
    workers = max(min(usable_cores(), MOST_WORKERS, len(groups)), 1)
    cancelled, running = Event(), deque[tuple[list[Record], Future[Made]]]()
    here = partial(_encode, options, passing, usable_cores() // workers, cancelled, features)
    with ExitStack() as stack:
        if address and groups:
            job = partial(_encode, options, True, 1, None)
            submit, workers = stack.enter_context(cluster.sharing(address, job, features))
        else:
            pool = ThreadPoolExecutor(workers)
            stack.callback(pool.shutdown, cancel_futures=True)
            stack.callback(cancelled.set)
            submit = partial(pool.submit, here)
        waiting, retried = deque(groups), 0
        for done in range(len(groups)):
            while waiting and len(running) < 2 * workers:
                running.append((waiting[0], submit(waiting.popleft())))
            group, future = running.popleft()
            with cluster.blaming(address) if address else nullcontext():
                made = future.result()
            if address and all(isinstance(each, MediaError) for each in made):
                made, retried = here(group), retried + 1
            yield made
            report(Progress("Listening", (done + 1) / len(groups)))
    if retried:
        notify(report, f"The cluster could not read {retried} recordings, which were tried here")


def _encode(
    options: LipOptions,
    passing: bool,
    threads: int,
    cancelled: Event | None,
    features: Features,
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
