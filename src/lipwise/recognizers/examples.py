"""Labelled stretches of recordings, and what they tell about how to read new ones."""

from bisect import bisect_left
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import groupby, pairwise

import numpy as np

from lipwise.frames import VIDEO_RATE, Span
from lipwise.recognizers.words import Manner
from lipwise.streams import activity
from lipwise.streams.reel import Reel

_LEAST_DEVIATION = 0.15  # of a word's log length, however alike its few examples are
_LONGEST_WINDOW = 40  # frames
_LEAST_PAUSE = round(activity.PAUSE * VIDEO_RATE)


@dataclass(frozen=True, eq=False)
class Example:
    reel: Reel
    span: Span
    text: str
    marked: bool  # the span was given, and is not simply the whole clip
    motion: np.ndarray  # at each frame of the span
    speaker: str | None = None
    where: str = ""  # its row and its file, for messages


def by_recording(examples: Sequence[Example]) -> list[list[Example]]:
    """Grouped by content, so that copies of a file stay together, and each group in time order."""
    ordered = sorted(examples, key=lambda example: (example.reel.key, example.span))
    return [list(group) for _, group in groupby(ordered, lambda example: example.reel.key)]


def hold_out(
    examples: Sequence[Example], share: float, seed: int
) -> tuple[list[Example], list[Example]]:
    """Split into training and validation examples, so that every word keeps some to train on.

    Whole recordings are held out, since words of one recording share its light and pose. Only where
    that leaves most words without validation, as with one long recording, are single spans held.
    """
    rng = np.random.default_rng(seed)
    recordings = by_recording(examples)
    ordered = [example for recording in recordings for example in recording]
    words = sorted({example.text for example in examples})
    totals = _counts(examples, words)
    for groups in (recordings, [[example] for example in ordered]):
        held, chosen = np.zeros(len(words), int), set()
        for index in rng.permutation(len(groups)):
            counts = _counts(groups[index], words)
            wanted = counts[held < share * totals].sum() > counts.sum() / 2
            if wanted and (held + counts <= totals / 2).all():
                held += counts
                chosen.update(groups[index])
        if np.count_nonzero(held) > len(words) / 2:
            break
    return [e for e in ordered if e not in chosen], [e for e in ordered if e in chosen]


def _counts(examples: Sequence[Example], words: list[str]) -> np.ndarray:
    positions = [bisect_left(words, example.text) for example in examples]
    return np.bincount(positions, minlength=len(words))


def lengths_of(examples: Sequence[Example], labels: Sequence[str], manner: Manner) -> np.ndarray:
    """The mean and deviation of the log of each word's length in frames, as (labels, 2)."""
    if manner.window:
        return np.ones((len(labels), 2))  # every word has a clip of the same length
    logs: dict[str, list[float]] = {label: [] for label in labels}
    for example in examples:
        logs[example.text].append(np.log(manner.word_in(example.span, example.motion).length))
    return np.array([(np.mean(v), np.hypot(np.std(v), _LEAST_DEVIATION)) for v in logs.values()])


def manner_of(examples: Sequence[Example]) -> Manner:
    """Fit the cutting to the speaker, allowing for small movements and pauses inside phrases."""
    peaks = [example.motion.max() for example in examples]
    motion = float(np.clip(0.8 * np.percentile(peaks, 5), activity.LEAST_MOTION, activity.SPEECH))
    spans = sum(example.marked for example in examples) > len(examples) / 2
    recordings = by_recording(examples)
    shortest, longest = np.percentile([len(each[0].reel) for each in recordings], [5, 95])
    # LRW's way: clips of one short length, each marked with the one word that it was cut for.
    alike = len(recordings) > 0.95 * len(examples) and shortest == longest <= _LONGEST_WINDOW
    window = int(longest) if spans and alike else 0
    inner_pauses = [
        max((after.start - before.end for before, after in pairwise(parts)), default=0)
        for parts in (activity.utterances(e.motion, 0, motion, _LEAST_PAUSE) for e in examples)
    ]
    pause = int(np.clip(np.percentile(inner_pauses, 90) + 2, _LEAST_PAUSE, 3 * _LEAST_PAUSE))
    touching = sum(
        after.span.start - before.span.end < _LEAST_PAUSE / 2
        for recording in recordings
        for before, after in pairwise(recording)
    )
    return Manner(
        spans=spans and not window,
        connected=spans and touching > len(examples) / 10,
        longest=int(1.4 * (window or np.percentile([e.span.length for e in examples], 98))),
        pause=pause,
        motion=round(motion, 4),
        window=window,
    )
