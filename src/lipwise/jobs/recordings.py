"""Working through records on all cores, with each recording decoded once."""

from collections import defaultdict, deque
from collections.abc import Callable, Generator, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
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
Outcome = TypeVar("Outcome")
# Takes a recording's path, the threads that it may use, and the event that cancels the work.
Opener = Callable[[Path, int, Event], Opened]
# Given an opened recording, returns what handles each of its records.
Handler = Callable[[Opened], Callable[[Record, Span], Outcome]]

MOST_WORKERS = 8  # beyond this they queue for the interpreter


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
    workers = max(min(usable_cores(), MOST_WORKERS, len(groups)), 1)
    cancelled = cancelled or Event()

    def work(group: list[Record]) -> Iterator[Outcome | MediaError]:
        def opened() -> Opened:
            return opener(group[0].path, usable_cores() // workers, cancelled)

        return iter(list(outcomes(group, opened, handler)))

    waiting = deque(groups)
    running: dict[Path, Future[Iterator[Outcome | MediaError]]] = {}
    ready: dict[Path, Iterator[Outcome | MediaError]] = {}
    pool = ThreadPoolExecutor(workers)
    try:
        for record in records:
            while waiting and len(running) < 4 * workers:
                path = waiting.popleft()
                running[path] = pool.submit(work, groups[path])
            if record.path not in ready:
                ready[record.path] = running[record.path].result()
                del running[record.path]
            yield next(ready[record.path])
    finally:
        if running:
            cancelled.set()
        pool.shutdown(cancel_futures=True)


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
