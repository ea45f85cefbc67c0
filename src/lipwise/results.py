"""What the library returns. Times are seconds from the start of the recording."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

Item = TypeVar("Item")
Outcome = TypeVar("Outcome")


@dataclass(frozen=True)
class Candidate:
    text: str
    score: float  # the probability that it was said


@dataclass(frozen=True)
class Phone:
    text: str
    start: float
    end: float


@dataclass(frozen=True)
class Word:
    text: str | None  # None if unknown
    start: float
    end: float
    score: float  # the probability of the best candidate
    candidates: tuple[Candidate, ...] = ()  # the likeliest known words, best first
    # Why it is unknown: "poor fit", "still mouth", "silence", "too short" or "no face".
    # Or why `align` doubts it: "poor fit", "not said" or "not in the transcript".
    reason: str | None = None
    phones: tuple[Phone, ...] = ()  # from `align`; letters, if those are the model's units


def summary(found: Sequence[Word]) -> tuple[str | None, float, tuple[Word, ...], tuple[Word, ...]]:
    """The text, score, words and unknown stretches of a `Reading` or an `Utterance`."""
    known = tuple(word for word in found if word.text)
    unknown = tuple(word for word in found if not word.text)
    scores = [word.score for word in known or unknown]
    text = " ".join(word.text for word in known if word.text)
    return text or None, round(sum(scores) / len(scores), 4), known, unknown


@dataclass(frozen=True)
class Reading:
    """The answer for one recording or manifest row."""

    path: Path
    text: str | None = None  # the words, joined by spaces; None if there are none
    score: float = 0.0  # the mean of their scores
    words: tuple[Word, ...] = ()
    unknown: tuple[Word, ...] = ()  # the stretches that were not recognised
    error: str | None = None  # why it could not be read
    alternatives: tuple[Candidate, ...] = ()  # with `nbest`: whole sentences, the best first
    doubtful: tuple[Word, ...] = ()  # from `align`: where transcript and recording disagree


@dataclass(frozen=True)
class Utterance:
    """What was said between two pauses of a live stream. Its times are on that stream's clock."""

    start: float
    end: float
    text: str | None  # these four are as in a `Reading`
    score: float
    words: tuple[Word, ...]
    unknown: tuple[Word, ...]


@dataclass(frozen=True)
class View:
    """What a live camera shows at the moment."""

    advice: str | None = None  # "no face", "too dark", "too far" or "turned away"
    face: tuple[float, float, float, float] | None = None  # left, top, width, height, from 0 to 1
    company: bool = False  # someone else is in view


@dataclass(frozen=True)
class Accuracy:
    right: int
    total: int
    low: float  # the 95% Wilson interval
    high: float

    @property
    def share(self) -> float:
        return self.right / self.total


@dataclass(frozen=True)
class ErrorRate:
    """The edits that turn transcripts into answers, in words or in characters."""

    substitutions: int
    deletions: int
    insertions: int
    total: int  # in the transcripts
    low: float  # the 95% interval of the rate
    high: float

    @property
    def rate(self) -> float:
        return (self.substitutions + self.deletions + self.insertions) / self.total


@dataclass(frozen=True)
class Edits:
    wer: ErrorRate
    cer: ErrorRate
    speakers: dict[str, ErrorRate]  # in words
    pairs: dict[tuple[str | None, str | None], int]  # (said, answered): count; None for no word


@dataclass(frozen=True)
class Evaluation:
    """A model's answers beside the truth. A row that cannot be read counts as wrong."""

    accuracy: Accuracy
    words: dict[str, Accuracy]
    speakers: dict[str, Accuracy]
    confusions: dict[tuple[str, str | None], int]  # (said, answered or None for unknown): count
    errors: tuple[str, ...]  # one line for each row that could not be read
    # For sentences. Then `accuracy` and `speakers` count whole ones, and the rest their words.
    edits: Edits | None = None

    @property
    def unknown(self) -> int:
        return sum(count for (_, answer), count in self.confusions.items() if answer is None)


@dataclass(frozen=True)
class Cropping:
    """What `crop` wrote for one recording or manifest row."""

    path: Path
    frames: int = 0
    frames_with_face: int = 0
    crops: Path | None = None  # a NumPy file of shape (frames, 96, 96)
    video: Path | None = None
    sheet: Path | None = None
    error: str | None = None


@dataclass(frozen=True)
class Extraction:
    """What `features` wrote for one recording or manifest row."""

    path: Path
    frames: int = 0
    dimension: int = 0
    rate: float = 0.0  # frames a second
    first: float = 0.0  # the time of the middle of the first frame
    speech: tuple[tuple[float, float], ...] = ()  # the start and end of each utterance
    array: Path | None = None  # a NumPy file of shape (frames, dimension)
    picture: Path | None = None
    error: str | None = None


@dataclass(frozen=True)
class Comparison:
    """One network. Sizes are for 500 classes, and times for one clip of 29 frames."""

    name: str
    parameters: int
    macs: int
    float32_ms: float  # in lipwise, on the CPU
    int8_ms: float
    eager_ms: float  # in PyTorch, on the CPU
    gpu_ms: float | None = None  # and on the GPU, if there is one
    runs: int = 0  # that were trained; without any, the rest is None
    accuracy: float | None = None  # their mean
    low: float | None = None  # its 95% interval
    high: float | None = None
    precision: str | None = None  # that most of them kept
    megabytes: float | None = None  # of such a file, without the weights for fine-tuning

    @property
    def milliseconds(self) -> float:
        """At the precision that was kept, or else at the faster."""
        times = {"float32": self.float32_ms, "int8": self.int8_ms}
        return times[self.precision] if self.precision else min(times.values())


@dataclass(frozen=True)
class Hit:
    """A place where a query may be said."""

    query: int  # its number, from 0
    path: Path
    start: float
    end: float
    score: float  # higher is better, on one scale for all queries


@dataclass(frozen=True)
class Token:
    """One saying of a discovered word."""

    path: Path
    start: float
    end: float
    cluster: int  # 0 has the most tokens
    score: float = 0.0  # how like the rest of its cluster it is, up to 1
    speaker: str | None = None
    text: str | None = None  # its cluster's name, if a keyword model gave one


@dataclass(frozen=True)
class Figure:
    """One score against the truth, with its convention, since those change scores greatly."""

    name: str
    value: float  # a share, as a rule from 0 to 1
    convention: str


@dataclass(frozen=True)
class Discovery:
    tokens: tuple[Token, ...]  # in the order of DATA, and of time
    page: Path | None = None  # to listen to them, if there was a folder to write to
    figures: tuple[Figure, ...] = ()  # if there was a truth to score against
    errors: tuple[tuple[Path, str], ...] = ()  # each recording or row that could not be read


@dataclass(frozen=True)
class Spotting:
    hits: tuple[Hit, ...]  # one for each recording or row, the best first; scores are probabilities
    page: Path | None = None  # these two are as in a `Discovery`
    errors: tuple[tuple[Path, str], ...] = ()


@dataclass(frozen=True)
class Likeness:
    """Speech and a picture that it may describe."""

    query: int  # the number, from 0, of whichever of the two was the query
    path: Path
    start: float
    end: float
    image: Path
    score: float  # their cosine in the shared space


@dataclass(frozen=True)
class Matches:
    pairs: tuple[Likeness, ...]  # for each query in turn, the best first
    errors: tuple[tuple[Path, str], ...] = ()


@dataclass(frozen=True)
class Keyword:
    """How well one word is spotted."""

    text: str
    recordings: int  # in which it should be: N
    at_ten: float  # precision
    at_n: float
    equal_error_rate: float
    fires_on: tuple[tuple[str, float], ...]  # words, each with its share of the best recordings


@dataclass(frozen=True)
class KeywordScores:
    figures: dict[str, tuple[Figure, ...]]  # of the "model", the "unigram" and any "oracle"
    keywords: tuple[Keyword, ...]  # of the model, the commonest in training first
    errors: tuple[tuple[Path, str], ...] = ()


@dataclass(frozen=True)
class Serving:
    """Where `serve` can be reached."""

    url: str
    folder: Path  # of the phrase books
    pairing: tuple[str, ...] = ()  # for each address that is shared, the link with its token


@dataclass(frozen=True)
class Progress:
    stage: str
    done: float  # from 0 to 1
    seconds_left: float | None = None  # None where only the pace so far can tell
    note: str = ""
    notice: bool = False  # the note is a message to keep, not a passing status


OnProgress = Callable[[Progress], None]


def ignore(progress: Progress) -> None:
    """The default listener."""


def counted(count: float, thing: str) -> str:
    """For a message: "1 word", "2,000 words"."""
    return f"{count:,.10g} {thing}{'s' * (count != 1)}"


def notify(listener: OnProgress, note: str) -> None:
    """Send a message that is to be kept."""
    listener(Progress("Notice", 0, note=note, notice=True))


def followed(
    items: Sequence[Item], outcomes: Iterable[Outcome], stage: str, listener: OnProgress
) -> Iterator[tuple[Item, Outcome]]:
    """Each item with its outcome. The listener is told how far they have come."""
    for done, pair in enumerate(zip(items, outcomes, strict=True), 1):
        listener(Progress(stage, done / len(items)))
        yield pair
