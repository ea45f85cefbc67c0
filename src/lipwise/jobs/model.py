"""A model that has been loaded, and what can be asked of it."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from lipwise import modelfile
from lipwise.corpora import Data, Record, labelled_by, records, split_of
from lipwise.errors import DataError, MediaError, ModelError, UsageError
from lipwise.frames import Span
from lipwise.jobs.choices import check_model_target
from lipwise.jobs.listener import Listener
from lipwise.jobs.recordings import each_record
from lipwise.metrics.accuracy import accuracy, accuracy_by
from lipwise.modelfile import ModelFile
from lipwise.presets import BUNDLED
from lipwise.recognizers import lesson, words
from lipwise.recognizers.sentences import system
from lipwise.recognizers.sentences.reader import SentenceReader
from lipwise.recognizers.taught import TaughtReader
from lipwise.results import Evaluation, OnProgress, Progress, Reading, ignore, summary
from lipwise.storage import check_writable
from lipwise.streams import cache
from lipwise.streams.feed import Feed
from lipwise.streams.lips import LipOptions
from lipwise.streams.senses import ENCODER_KIND, SENSES, USES, streams_of

_READERS: dict[str, Callable[[ModelFile], Any]] = {
    words.KIND: words.WordReader.of,
    lesson.KIND: TaughtReader.of,
    system.KIND: SentenceReader.of,
}


class Model:
    """Reads the words that it was taught or trained on. One model may serve several threads.

    Every method that reads takes these options. `closed` always picks the best known word, never
    "unknown". `use` picks one stream of a model that has both. `face` is 1 for the largest face,
    2 for the next. `cropped` says that the video shows only a mouth.
    """

    def __init__(self, path: str | PathLike[str] | None, content: ModelFile | None = None) -> None:
        """Open a file. `teach` passes the `content` that it made, which may have no file yet."""
        if content is None and str(path) in BUNDLED and not Path(str(path)).exists():
            raise _not_a_reader(path)
        self.path = None if path is None else Path(path).absolute()
        where = self.path or Path("the model")
        content = content or modelfile.load(where)
        self.description: dict[str, Any] = content.description
        self._unsaved = None if self.path else content
        with modelfile.interpreting(where):
            if self.description["kind"] == ENCODER_KIND:
                raise _not_a_reader(where)
            if not _is_known(self.description):
                raise ModelError(f"{where}: is a kind of model new to lipwise; upgrade lipwise")
            self.reader = _READERS[self.description["kind"]](content)
            self.reader.try_out()

    def __repr__(self) -> str:
        return f"Model({self.path and str(self.path)!r})"

    @property
    def labels(self) -> tuple[str, ...]:
        return self.reader.labels

    @property
    def stream(self) -> str:
        """What it reads: lips, voice or both."""
        return self.description["stream"]

    def save(self, path: str | PathLike[str]) -> None:
        """Write the model to a file."""
        check_model_target(Path(path))
        content = self._unsaved or modelfile.load(Path(str(self.path)), weights=True)
        modelfile.save(content, Path(path))

    def read(
        self,
        clip: str | PathLike[str],
        start: float | None = None,
        end: float | None = None,
        *,
        closed: bool = False,
        use: str | None = None,
        face: int = 1,
        cropped: bool = False,
    ) -> Reading:
        """Read one clip, or a span of it. Raises `MediaError` on failure."""
        found = records(clip)
        if [record.path for record in found] != [Record(Path(clip)).path]:
            raise DataError(f"{clip}: is a set of clips, not one; use read_all")
        record = Record(found[0].path, start=start, end=end)
        (reading,) = self.read_all(record, closed=closed, use=use, face=face, cropped=cropped)
        if reading.error:
            raise MediaError(reading.error)
        return reading

    def read_all(
        self,
        data: Data,
        *,
        closed: bool = False,
        use: str | None = None,
        face: int = 1,
        cropped: bool = False,
        progress: OnProgress = ignore,
    ) -> Iterator[Reading]:
        """Yield a reading for each clip or row, in order. One that fails has its `error` set."""

        def handler(opened: object) -> Callable[[Record, Span], Reading]:
            read = partial(self.reader.read, opened, closed=closed)
            return lambda record, span: Reading(
                record.path, *summary(read(span, given=record.has_span))
            )

        opener = partial(self.reader.open, LipOptions(face, cropped), self._streams(use))
        found = records(data, keep_going=True)
        with cache.in_use(), closing(each_record(found, opener, handler)) as outcomes:
            for index, (record, outcome) in enumerate(zip(found, outcomes, strict=True), 1):
                progress(Progress("Reading", index / len(found)))
                yield (
                    outcome
                    if isinstance(outcome, Reading)
                    else Reading(record.path, error=str(outcome))
                )

    def listen(
        self,
        *,
        closed: bool = False,
        use: str | None = None,
        face: int = 1,
        cropped: bool = False,
        drop: bool = True,
    ) -> Listener:
        """A reader for one live camera, microphone or both.

        With `drop`, it passes over pictures while it is behind their timestamps.
        """
        feed = Feed(self._streams(use), LipOptions(face, cropped), drop=drop)
        self.reader.warm_up()
        return Listener(feed, self.reader, closed=closed)

    def evaluate(
        self,
        data: Data,
        *,
        closed: bool = False,
        use: str | None = None,
        face: int = 1,
        cropped: bool = False,
        picture: str | PathLike[str] | None = None,
        progress: OnProgress = ignore,
    ) -> Evaluation:
        """Score the answers for labelled DATA, in any letter case. `picture` is a PNG to write."""
        label = self.description.get("label", "text")
        found = labelled_by(_tested(data, label), label)
        if picture:
            if Path(picture).suffix.lower() != ".png":
                raise UsageError(f"{picture}: the confusion picture is a PNG; end its name in .png")
            check_writable(Path(picture))
        readings = list(
            self.read_all(
                found, closed=closed, use=use, face=face, cropped=cropped, progress=progress
            )
        )
        spelling = {label.casefold(): label for label in self.labels} | {k: k for k in self.labels}
        said = [
            r.text and (spelling.get(r.text) or spelling.get(r.text.casefold(), r.text))
            for r in found
        ]
        answers = [reading.text for reading in readings]
        right = [bool(a) and a == s for a, s in zip(answers, said, strict=True)]
        pairs = zip(said, readings, strict=True)
        evaluation = Evaluation(
            accuracy(right),
            accuracy_by(said, right),
            accuracy_by((record.speaker for record in found), right),
            dict(Counter((s, reading.text) for s, reading in pairs if s and not reading.error)),
            tuple(reading.error for reading in readings if reading.error),
        )
        if picture and evaluation.confusions:
            from lipwise.reports.confusion import write_confusions  # matplotlib is slow to load

            write_confusions(Path(picture), evaluation)
        return evaluation

    def _streams(self, use: str | None) -> tuple[str, ...]:
        wanted = streams_of(use or self.stream)
        if not set(wanted) <= set(USES[self.stream]):
            raise UsageError(
                f"{self.path or 'the model'}: reads {self.stream}, not {use}; leave out --use, "
                f"or make a model with --use {use}"
            )
        return wanted


def _tested(data: Data, label: str) -> list[Record]:
    if found := split_of(records(data, words=label == "text"), "test"):
        return found
    raise DataError(f"{data}: has no test split; list the clips to measure in a manifest")


def _is_known(description: dict[str, Any]) -> bool:
    """Whether this release prepares the streams in the way that the model expects."""
    if description["kind"] not in _READERS or description["stream"] not in USES:
        return False
    encoders = description.get("encoders") or {description["stream"]: description}
    return all(about["preprocessing"] == SENSES[s].preprocessing for s, about in encoders.items())


def _not_a_reader(path: object) -> ModelError:
    return ModelError(f"{path}: is an encoder and knows no words; make a model with lipwise teach")


def load(path: str | PathLike[str]) -> Model:
    """Open a `.lipwise` file."""
    return Model(path)
