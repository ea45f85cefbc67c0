"""A model that has been loaded, and what can be asked of it."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing
from os import PathLike
from pathlib import Path
from statistics import fmean
from typing import Any

import numpy as np

from lipwise import modelfile
from lipwise.corpora import Data, Record, records, require_labels
from lipwise.errors import DataError, MediaError, ModelError, UsageError
from lipwise.frames import CROP, VIDEO_RATE, Frames, Span
from lipwise.jobs.recordings import each_record
from lipwise.metrics.accuracy import accuracy, accuracy_by
from lipwise.recognizers.words import KIND, PREPROCESSING, WordReader
from lipwise.results import Evaluation, OnProgress, Progress, Reading, ignore
from lipwise.storage import check_writable
from lipwise.streams import cache
from lipwise.streams.encoder import Encoded
from lipwise.streams.lips import LipOptions
from lipwise.streams.signal import Signal


class Model:
    """Reads the words that it was trained on. One model may serve several threads.

    Every method takes these options. `closed` always picks the best known word, never "unknown".
    `face` is 1 for the largest face, 2 for the next. `cropped` says that the video shows only a
    mouth.
    """

    def __init__(self, path: str | PathLike[str]) -> None:
        self.path = Path(path).absolute()
        content = modelfile.load(self.path)
        self.description: dict[str, Any] = content.description
        with modelfile.interpreting(self.path):
            made_for = [self.description[key] for key in ("kind", "stream", "preprocessing")]
            if made_for != [KIND, "lips", PREPROCESSING]:
                raise ModelError(f"{self.path}: is a kind of model new to lipwise; upgrade lipwise")
            self._reader = WordReader.of(content)
            self._try_out()

    def __repr__(self) -> str:
        return f"Model({str(self.path)!r})"

    @property
    def labels(self) -> tuple[str, ...]:
        return self._reader.classifier.labels

    def read(
        self,
        clip: str | PathLike[str],
        start: float | None = None,
        end: float | None = None,
        *,
        closed: bool = False,
        face: int = 1,
        cropped: bool = False,
    ) -> Reading:
        """Read one video or folder of pictures, or a span of it. Raises `MediaError` on failure."""
        found = records(clip)
        if [record.path for record in found] != [Record(Path(clip)).path]:
            raise DataError(f"{clip}: is a set of clips, not one; use read_all")
        record = Record(found[0].path, start=start, end=end)
        (reading,) = self.read_all(record, closed=closed, face=face, cropped=cropped)
        if reading.error:
            raise MediaError(reading.error)
        return reading

    def read_all(
        self,
        data: Data,
        *,
        closed: bool = False,
        face: int = 1,
        cropped: bool = False,
        progress: OnProgress = ignore,
    ) -> Iterator[Reading]:
        """Yield a reading for each clip or row, in order. One that fails has its `error` set."""

        def handler(signal: Signal) -> Callable[[Record, Span], Reading]:
            encoded = Encoded(signal, self._reader.encoder)
            return lambda record, span: self._read(encoded, record, span, closed)

        found = records(data, keep_going=True)
        with (
            cache.in_use(),
            closing(each_record(found, LipOptions(face, cropped), handler)) as outcomes,
        ):
            for index, (record, outcome) in enumerate(zip(found, outcomes, strict=True), 1):
                progress(Progress("Reading", index / len(found)))
                yield (
                    outcome
                    if isinstance(outcome, Reading)
                    else Reading(record.path, error=str(outcome))
                )

    def evaluate(
        self,
        data: Data,
        *,
        closed: bool = False,
        face: int = 1,
        cropped: bool = False,
        picture: str | PathLike[str] | None = None,
        progress: OnProgress = ignore,
    ) -> Evaluation:
        """Score the answers for labelled DATA, in any letter case. `picture` is a PNG to write."""
        found = require_labels(records(data))
        if picture:
            if Path(picture).suffix.lower() != ".png":
                raise UsageError(f"{picture}: the confusion picture is a PNG; end its name in .png")
            check_writable(Path(picture))
        readings = list(
            self.read_all(found, closed=closed, face=face, cropped=cropped, progress=progress)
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

    def _read(self, encoded: Encoded, record: Record, span: Span, closed: bool) -> Reading:
        found = self._reader.read(encoded, span, given=record.has_span, closed=closed)
        words = tuple(word for word in found if word.text)
        unknown = tuple(word for word in found if not word.text)
        score = round(fmean(word.score for word in words or unknown), 4)
        text = " ".join(word.text for word in words if word.text)
        return Reading(record.path, text or None, score, words, unknown)

    def _try_out(self) -> None:
        """Run a blank clip through, so that parts which do not fit fail now and not in a batch."""
        classifier = self._reader.classifier
        features = self._reader.encoder(np.zeros((2, CROP, CROP), np.uint8))
        states = classifier.states(Frames(features, np.ones(2), VIDEO_RATE, 0))
        candidates, _ = classifier.guess(classifier.pool(states, Span(0, 2)), 2)
        shapes_fit = len(classifier.prototypes) == len(self.labels) <= len(classifier.bias)
        if not (shapes_fit and 0 <= candidates[0].score <= 1):
            raise ValueError("the model's parts do not fit together")


def load(path: str | PathLike[str]) -> Model:
    """Open a `.lipwise` file."""
    return Model(path)
