"""Turning labelled records into training and validation examples, in the time that there is."""

import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import CancelledError
from functools import partial
from pathlib import Path
from threading import Event, Timer
from typing import NamedTuple

from lipwise.corpora import Record
from lipwise.errors import DataError, MediaError
from lipwise.frames import Span
from lipwise.jobs.recordings import each_record
from lipwise.recognizers.examples import Example, hold_out
from lipwise.results import OnProgress, Progress, notify
from lipwise.streams import cache
from lipwise.streams.lips import LipOptions
from lipwise.streams.reel import Reel
from lipwise.streams.senses import SENSES

_VALIDATION_SHARE = 0.1


class Kind(NamedTuple):
    """What the examples are."""

    name: str
    longest: int  # seconds
    group: str  # the field by which they take turns
    every_text: bool  # is needed, however short the time


WORDS, SENTENCES = Kind("word", 30, "text", True), Kind("sentence", 60, "speaker", False)


def prepare(
    wanted: list[Record],
    held: list[Record],
    streams: tuple[str, ...],
    kind: Kind,
    options: LipOptions,
    until: float,
    report: OnProgress,
) -> tuple[list[Example], list[Example]]:
    """Crop the training and validation records, or as many as there is time for."""
    queue = sorted(
        (turn, side, record)
        for side, found in enumerate((wanted, held))
        for turn, record in zip(_turns(found, kind), found, strict=True)
    )
    kept: tuple[list[Example], list[Example]] = ([], [])
    stage = "Finding mouths" if "lips" in streams else "Decoding"
    out_of_time, done = Event(), 0
    timer = Timer(min(until - time.monotonic(), 1e9), out_of_time.set)
    timer.start()
    try:
        opener = partial(Reel.open, options, streams)
        found = [record for *_, record in queue]
        outcomes = each_record(found, opener, partial(_examples, kind), out_of_time)
        for done, ((_, side, _), outcome) in enumerate(zip(queue, outcomes, strict=True), 1):
            report(Progress(stage, done / len(queue)))
            if isinstance(outcome, MediaError):
                notify(report, f"Skipped {outcome}")
            else:
                kept[side].append(outcome)
    except CancelledError:
        lost = {r.text for r in wanted if r.text} - {example.text for example in kept[0]}
        if not kept[0] or (lost and kind.every_text):
            raise DataError(
                f"time ran out with {done} of {len(queue)} examples cropped; raise --minutes"
            ) from None
        notify(
            report,
            f"Skipped {len(queue) - done} of {len(queue)} examples, for lack of time to crop them; "
            "raise --minutes, or run again, which starts from those already cropped",
        )
    finally:
        timer.cancel()
    out_of_time.clear()  # a signal that is deleted from the cache must be free to crop again
    _mind_the_cache([*kept[0], *kept[1]], report)
    return kept


def _mind_the_cache(examples: list[Example], report: OnProgress) -> None:
    signals = (each for reel in {e.reel for e in examples} for each in reel.signals.items())
    size = sum(len(signal) * SENSES[name].form.row.itemsize for name, signal in signals)
    if size > cache.limit():
        notify(
            report,
            "The cache will not keep all this data for the next run; "
            f"set LIPWISE_CACHE_GB to {size / 1e9 + 1:.0f} or more",
        )


def _turns(found: list[Record], kind: Kind) -> list[tuple[float, int]]:
    """An order in which any first part holds every group, in its due share."""
    groups = [getattr(record, kind.group) for record in found]
    totals = Counter(groups)
    seen: Counter[str | None] = Counter()
    first: dict[Path, float] = {}
    for record, group in zip(found, groups, strict=True):
        turn = seen[group] / totals[group]
        seen[group] += 1
        first[record.path] = min(first.get(record.path, turn), turn)
    return [(first[record.path], index) for index, record in enumerate(found)]


def _examples(kind: Kind, reel: Reel) -> Callable[[Record, Span], Example]:
    def example(record: Record, span: Span) -> Example:
        if span.length > kind.longest * reel.rate:
            raise MediaError(
                f"{record.path}: lasts over {kind.longest} s, too long for one {kind.name}; "
                f"mark each {kind.name}'s start and end in a manifest"
            )
        marked = span.length < len(reel) - 1
        known = record.speaker, record.explain(record.path)
        return Example(reel, span, record.text or "", marked, reel.motion(span), *known)

    return example


def split(
    examples: list[Example],
    val: list[Example],
    labels: set[str],
    val_given: bool,
    seed: int,
    report: OnProgress,
) -> tuple[list[Example], list[Example]]:
    """Settle which examples train and which validate, and refuse if either side cannot work."""
    if lost := labels - {example.text for example in examples}:
        names = ", ".join(map(repr, sorted(lost)[:10]))
        raise DataError(f"no example of {names} could be used; replace those that were skipped")
    if not val_given:
        examples, val = hold_out(examples, _VALIDATION_SHARE, seed)
    if strangers := sorted({example.text for example in val} - labels):
        names = ", ".join(map(repr, strangers[:10]))
        notify(report, f"Skipped validation examples of {names}: no training example has the word")
    if not (val := [example for example in val if example.text in labels]):
        way_out = "correct the --val data" if val_given else "give two or more of each word"
        raise DataError(f"no example is left to validate on; {way_out}")
    return examples, val
