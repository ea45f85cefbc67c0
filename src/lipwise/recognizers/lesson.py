"""What a taught model holds: its encoders, and the features of each example."""

import hashlib
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields
from functools import cached_property
from itertools import groupby, pairwise
from statistics import fmean
from typing import Any

import numpy as np

from lipwise.corpora.record import spelt
from lipwise.errors import MediaError
from lipwise.frames import Span
from lipwise.kernels.dtw import Template
from lipwise.modelfile import ModelFile
from lipwise.recognizers.templates import Digest, Space, Tuning
from lipwise.streams.senses import SENSES, USES, Packed, use_of
from lipwise.streams.track import Activity, Front, Track

KIND = "templates"
LABELS = ("text", "speaker")
MAX_EXAMPLE_SECONDS = 30
SHORTEST = 0.13  # seconds; a recording of three pictures cannot hold a word
BRIEF = 0.3  # seconds up to which something that fits no word is not worth reporting
LONGEST_PAUSE = 1.2  # seconds inside one phrase

_NEARBY = 0.12  # seconds round a marked span that count: lips move before the sound starts
_SLACK = 0.3  # seconds of stillness at an end of a marked span that are taken to be meant
_SHORT_PAUSE = 0.1  # seconds; the least that is looked for inside an example


@dataclass(frozen=True, eq=False)
class Take:
    """One example."""

    label: str
    source: str  # the recording's name and its folder's, with the span if one was marked
    key: str  # equal for the same stretch of the same content
    peaks: dict[str, float]  # each stream's greatest strength
    pause: float  # seconds of its longest inner pause
    embedded: bool  # it was cut out of running speech
    values: np.ndarray  # (time, dimension) float16, all zeros where nothing was seen

    @classmethod
    def of(cls, about: dict[str, Any], values: np.ndarray, streams: Iterable[str]) -> "Take":
        return cls(
            str(about["label"]),
            str(about["source"]),
            str(about["key"]),
            {stream: float(about["peaks"][stream]) for stream in streams},
            float(about["pause"]),
            bool(about["embedded"]),
            values,
        )

    @property
    def about(self) -> dict[str, Any]:
        """All but the values, as it is stored."""
        named = {field.name: getattr(self, field.name) for field in fields(self)[:-1]}
        return named | {"frames": len(self.values)}


def around(track: Track, span: Span, marked: bool) -> Span:
    """The frames whose activity tells whether anything is said in `span`."""
    return span.widened(_NEARBY * track.rate * marked, track.whole)


def trimmed(span: Span, activity: Activity, marked: bool) -> Span:
    """The word in `span`, without the stillness round it. A marked end moves only if it is far."""
    if activity.still:
        return span
    main = _parts(activity)
    slack = _SLACK * activity.rate * marked
    start = main[0].start if span.start + slack < main[0].start < span.end else span.start
    return Span(start, main[-1].end if start < main[-1].end < span.end - slack else span.end)


def _parts(activity: Activity) -> list[Span]:
    return activity.main(activity.utterances(2 * _SHORT_PAUSE))


def _one_phrase(track: Track, word: Span, activity: Activity) -> Span:
    """Of parts too far apart to be one phrase, the one that is most of what is said."""
    phrases: list[Span] = []
    for part in (each.widened(0, word) for each in _parts(activity)):
        if part.length > 0:
            joined = phrases and part.start - phrases[-1].end <= LONGEST_PAUSE * track.rate
            phrases.append(Span(phrases.pop().start, part.end) if joined else part)
    if len(phrases) < 2:
        return word
    *others, main = sorted(phrases, key=activity.amount)
    if activity.amount(others[-1]) > activity.amount(main) / 2:
        raise MediaError(
            f"{track.source}: holds {len(phrases)} separate utterances; record one in each file, "
            "or mark each one's start and end in a manifest"
        )
    return main


def take_of(track: Track, span: Span, label: str, marked: bool, phrase: bool = True) -> Take:
    """An example of one `phrase`, or of any speech. Raises `MediaError` if it cannot serve."""
    path = track.source
    if track.absent:
        raise next(iter(track.absent.values()))
    if track.seconds < SHORTEST:
        raise MediaError(
            f"{path}: lasts {track.seconds:g} s, too short for a word; record it again"
        )
    activity = track.activity(around(track, span, marked))
    dead = [SENSES[s].nothing for s, peak in activity.peaks.items() if peak < SENSES[s].dead]
    if dead or (activity.still and not marked):
        cause = dead[0] if dead else activity.nothing
        raise MediaError(f"{path}: has nothing said in it ({cause}); record it again")
    word = trimmed(span, activity, marked)
    if phrase:
        word = _one_phrase(track, word, activity)
    if word.length > MAX_EXAMPLE_SECONDS * track.rate:
        raise MediaError(
            f"{path}: lasts over {MAX_EXAMPLE_SECONDS} s, too long for one example; "
            "mark each one's start and end in a manifest"
        )
    frames = track.frames(word)
    if np.mean(frames.weights == 0) > 0.25:
        raise MediaError(f"{path}: the face is lost for much of the word; film it again")
    parts = [
        p for p in activity.utterances(_SHORT_PAUSE) if word.start < p.end and p.start < word.end
    ]
    pause = max((after.start - before.end for before, after in pairwise(parts)), default=0)
    times = f" {span.start / track.rate:g}-{span.end / track.rate:g}" * marked
    return Take(
        label,
        spelt(f"{path.parent.name}/{path.name}{times}"),
        hashlib.sha256(f"{track.key}{times}".encode()).hexdigest()[:16],
        activity.peaks,
        pause / track.rate,
        marked and bool(activity.span.start < span.start and activity.strength[0] > 1),
        (frames.values * (frames.weights > 0)[:, None]).astype(np.float16),
    )


@dataclass(frozen=True)
class Lesson:
    front: Front[Packed]
    takes: tuple[Take, ...]  # those of a word stand together
    label: str = "text"  # or "speaker"
    averaged: bool = False

    @classmethod
    def of(cls, content: ModelFile) -> "Lesson":
        about = content.description
        packed = {
            s: Packed(s, about["encoders"][s], content.graphs[s]) for s in USES[about["stream"]]
        }
        front, values = Front(packed), content.arrays["frames"]
        ends = np.cumsum([int(example["frames"]) for example in about["examples"]])
        if values.shape != (ends[-1], sum(front.widths.values())) or about["label"] not in LABELS:
            raise ValueError("the examples do not fit the encoders")
        if not (np.isfinite(values).all() and (np.diff(ends, prepend=0) > 0).all()):
            raise ValueError("an example is empty or not a number")
        takes = (
            Take.of(example, frames, packed)
            for example, frames in zip(about["examples"], np.split(values, ends[:-1]), strict=True)
        )
        return cls(front, tuple(takes), about["label"], bool(about["averaged"]))

    def content(self, digest: Digest, **more: Any) -> ModelFile:
        packed = self.front.packed
        description = {
            "kind": KIND,
            "stream": self.stream,
            "label": self.label,
            "labels": self.labels,
            "averaged": self.averaged,
            "scale": {"spread": round(digest.spread, 6), "usual": round(digest.usual, 6)},
            **more,
            "encoders": {stream: each.about for stream, each in packed.items()},
            "examples": [take.about for take in self.takes],
        }
        graphs = {stream: each.graph for stream, each in packed.items()}
        arrays = {
            "frames": np.concatenate([take.values for take in self.takes]),
            "handicaps": digest.handicaps,
            "averages": np.concatenate(
                [np.stack(each, 1) for each in digest.averages], dtype=np.float16
            ),
            "lengths": np.array([len(each.means) for each in digest.averages]),
        }
        return ModelFile(description, graphs, arrays)

    def digest_in(self, content: ModelFile) -> Digest:
        scale, arrays = content.description["scale"], content.arrays
        handicaps, ends = arrays["handicaps"].reshape(len(self.takes)), np.cumsum(arrays["lengths"])
        spread, usual = float(scale["spread"]), float(scale["usual"])
        stored = arrays["averages"].reshape(ends[-1], 2, sum(self.front.widths.values()))
        in_range = all(0 < value < 1e6 for value in (spread, usual, *handicaps))
        if not (in_range and len(ends) == len(self.labels)):
            raise ValueError("the digest does not fit the examples")
        averages = [Template(each[:, 0], each[:, 1]) for each in np.split(stored, ends[:-1])]
        return Digest(spread, usual, handicaps, averages)

    @property
    def stream(self) -> str:
        return use_of(self.front.packed)

    @property
    def labels(self) -> list[str]:
        return [label for label, _ in groupby(self.takes, lambda take: take.label)]

    @property
    def tuning(self) -> Tuning:
        each = [asdict(Tuning(**packed.about["tuning"])) for packed in self.front.packed.values()]
        # Lips need the stiffer path, and the voice loses little by it.
        join = {name: max if name in ("slope", "pace") else fmean for name in each[0]}
        return Tuning(**{name: join[name]([own[name] for own in each]) for name in join})

    @cached_property
    def space(self) -> Space:
        return Space([take.values for take in self.takes], len(self.labels))

    def examples(self) -> list[list[np.ndarray]]:
        """Each word's, ready to be matched."""
        words = groupby(self.takes, lambda take: take.label)
        return [[self.space.example(take.values) for take in takes] for _, takes in words]
