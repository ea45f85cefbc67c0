"""Working through records on all cores, with each recording decoded once."""

from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from pathlib import Path
from threading import Event
from typing import Protocol, TypeVar

from lipwise.corpora import Record
from lipwise.errors import MediaError
from lipwise.frames import Span
from lipwise.runtime import usable_cores


class _Timed(Protocol):
    def span(self, start: float | None, end: float | None) -> Span: ...


Opened = TypeVar("Opened", bound=_Timed)  # a recording's signal, or its track
Item = TypeVar("Item")
Outcome = TypeVar("Outcome")
# Takes a recording's path, the threads that it may use, and the event that cancels the work.
Opener = Callable[[Path, int, Event], Opened]
# Given an opened recording, returns what handles each of its records.
Handler = Callable[[Opened], Callable[[Record, Span], Outcome]]

_MOST_WORKERS = 8  # beyond this they queue for the interpreter
_AHEAD = 4  # recordings under way for each of them


def each_record(
    records: Sequence[Record],
    opener: Opener[Opened],
    handler: Handler[Opened, Outcome],
    cancelled: Event | None = None,
) -> Generator[Outcome | MediaError, None, None]:
    """Yield each record's outcome, or the error that names it, in the order of the records.

    Threads serve as workers: decoding, cutting and the networks all run outside the interpreter's
    lock, and threads cost nothing to start. Setting `cancelled` raises `CancelledError`.
    """
    groups: dict[Path, list[Record]] = defaultdict(list)
    for record in records:
        groups[record.path].append(record)
    cancelled = cancelled or Event()

    def work(threads: int, group: list[Record]) -> Iterator[Outcome | MediaError]:
        opened = partial(opener, group[0].path, threads, cancelled)
        return iter(list(outcomes(group, opened, handler)))

    ready: dict[Path, Iterator[Outcome | MediaError]] = {}
    with closing(on_cores(work, list(groups.values()), cancelled)) as done:
        for record in records:
            if record.path not in ready:
                ready[record.path] = next(done)
            yield next(ready[record.path])


def on_cores(
    work: Callable[[int, Item], Outcome], items: Sequence[Item], cancelled: Event
) -> Generator[Outcome, None, None]:
    """`work` is told the threads that it may use. Closing this early sets `cancelled`."""
    workers, left = max(min(usable_cores(), _MOST_WORKERS, len(items)), 1), len(items)
    pool, threads = ThreadPoolExecutor(workers), usable_cores() // workers
    try:
        for future in ahead(lambda item: pool.submit(work, threads, item), items, workers):
            outcome, left = future.result(), left - 1
            yield outcome
    finally:
        if left:
            cancelled.set()
        pool.shutdown(cancel_futures=True)


def ahead(
    submit: Callable[[Item], Outcome], items: Iterable[Item], workers: int
) -> Iterator[Outcome]:
    """What `submit` gives, in order, with only enough further items submitted to keep all busy."""
    running = deque[Outcome]()
    for item in items:
        running.append(submit(item))
        if len(running) >= _AHEAD * workers:
            yield running.popleft()
    while running:
        yield running.popleft()


def outcomes(
    group: list[Record], opened: Callable[[], Opened], handler: Handler[Opened, Outcome]
) -> Iterator[Outcome | MediaError]:
    """One outcome for each record of one recording."""
    try:
        recording = None if all(record.fault for record in group) else opened()
    except MediaError as error:
        yield from (MediaError(record.explain(record.fault or error)) for record in group)
        return
    handle = handler(recording) if recording else None
    for record in group:
        try:
            if record.fault or not (recording and handle):
                raise MediaError(record.fault)
            yield handle(record, recording.span(record.start, record.end))
        except MediaError as error:
            yield MediaError(record.explain(error))
