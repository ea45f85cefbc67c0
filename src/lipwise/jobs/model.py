"""A model that has been loaded, and what can be asked of it."""

from collections.abc import Callable, Iterable, Iterator
from contextlib import closing
from functools import partial
from os import PathLike
from pathlib import Path
from typing import Any

from lipwise import modelfile
from lipwise.corpora import Data, Record, labelled_by, records, require_transcripts, split_of
from lipwise.errors import DataError, MediaError, ModelError, UsageError
from lipwise.frames import Span
from lipwise.jobs import scoring
from lipwise.jobs.choices import Place, check_model_target
from lipwise.jobs.listener import Listener
from lipwise.jobs.recordings import Handler, Opener, each_record
from lipwise.modelfile import ModelFile
from lipwise.presets import BUNDLED, BUNDLED_FOLDER
from lipwise.recognizers import lesson, words
from lipwise.recognizers.taught import TaughtReader
from lipwise.results import Evaluation, OnProgress, Progress, Reading, ignore, summary
from lipwise.storage import check_writable
from lipwise.streams import cache
from lipwise.streams.features import KIND as FEATURES_KIND
from lipwise.streams.features import Features
from lipwise.streams.feed import Feed
from lipwise.streams.lips import LipOptions
from lipwise.streams.senses import ENCODER_KIND, SENSES, USES, streams_of

MAX_NBEST = 1000


def _sentences(content: ModelFile) -> Any:
    from lipwise.recognizers.sentences.reader import SentenceReader  # other models start sooner

    return SentenceReader.of(content)


def _keywords(content: ModelFile) -> Any:
    from lipwise.recognizers.keywords import KeywordReader

    return KeywordReader(content)


_READERS: dict[str, Callable[[ModelFile], Any]] = {
    words.KIND: words.WordReader.of,
    lesson.KIND: TaughtReader.of,
    "sentences": _sentences,
    "keywords": _keywords,
}


class Model:
    """Reads the words that it was taught or trained on. One model may serve several threads.

    Every method that reads takes these options. `closed` always picks the best known word, never
    "unknown". `use` picks one stream of a model that has both. `face` is 1 for the largest face,
    2 for the next. `cropped` says that the video shows only a mouth. `nbest` lists that many
    whole sentences. `threshold` is the probability over which a keyword is given.
    """

    def __init__(self, path: str | PathLike[str] | None, content: ModelFile | None = None) -> None:
        """Open a file. `teach` passes the `content` that it made, which may have no file yet."""
        if content is None and str(path) in BUNDLED and not Path(str(path)).is_file():
            path = BUNDLED_FOLDER / f"{path}.lipwise"
        self.path = None if path is None else Path(path).absolute()
        where = self.path or Path("the model")
        content = content or modelfile.load(where)
        self.description: dict[str, Any] = content.description
        self._unsaved = None if self.path else content
        with modelfile.interpreting(where):
            if self.description["kind"] == ENCODER_KIND:
                raise ModelError(
                    f"{where}: is an encoder and knows no words; make a model with lipwise teach"
                )
            if self.description["kind"] == FEATURES_KIND:
                raise ModelError(
                    f"{where}: holds features and knows no words; give it as --features to search, "
                    "index, discover or same-different"
                )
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
        nbest: int = 0,
        threshold: float | None = None,
        use: str | None = None,
        face: int = 1,
        cropped: bool = False,
    ) -> Reading:
        """Read one clip, or a span of it. Raises `MediaError` on failure."""
        record = Record(_one(clip, "read_all"), start=start, end=end)
        options: dict[str, Any] = {"use": use, "face": face, "cropped": cropped}
        return _only(
            self.read_all(record, closed=closed, nbest=nbest, threshold=threshold, **options)
        )

    def read_all(
        self,
        data: Data,
        *,
        closed: bool = False,
        nbest: int = 0,
        threshold: float | None = None,
        use: str | None = None,
        face: int = 1,
        cropped: bool = False,
        progress: OnProgress = ignore,
    ) -> Iterator[Reading]:
        """Yield a reading for each clip or row, in order. One that fails has its `error` set."""

        if not 0 <= nbest <= MAX_NBEST:
            raise UsageError(f"nbest is {nbest}; give a number from 0 to {MAX_NBEST}")
        reader = self._sentence_reader("--nbest") if nbest else self.reader
        if threshold is not None:
            reader = self.keyword_reader().over(threshold)

        def read(opened: Any, record: Record, span: Span) -> Reading:
            if not nbest:
                words = reader.read(opened, span, given=record.has_span, closed=closed)
                return Reading(record.path, *summary(words))
            words, others = reader.transcribe(opened, span, closed=closed, nbest=nbest)
            return Reading(record.path, *summary(words), alternatives=others)

        opener = partial(reader.open, LipOptions(face, cropped), self._streams(use))
        found = records(data, keep_going=True)
        yield from _each(found, opener, lambda opened: partial(read, opened), progress)

    def align(
        self,
        clip: str | PathLike[str],
        text: str,
        start: float | None = None,
        end: float | None = None,
        *,
        use: str | None = None,
        face: int = 1,
        cropped: bool = False,
    ) -> Reading:
        """Time the words of one recording, or of a span of it. Raises `MediaError` on failure."""
        record = Record(_one(clip, "align_all"), text, start, end)
        return _only(self.align_all(record, use=use, face=face, cropped=cropped))

    def align_all(
        self,
        data: Data,
        *,
        use: str | None = None,
        face: int = 1,
        cropped: bool = False,
        progress: OnProgress = ignore,
    ) -> Iterator[Reading]:
        """As `read_all`, for transcribed DATA. Each word has its phones, and may be doubtful."""
        from lipwise.jobs import align

        reader = self._sentence_reader("align")
        opener = partial(reader.open, LipOptions(face, cropped), self._streams(use))
        handler = align.handler(reader.system, progress)
        yield from _each(align.transcribed(data), opener, handler, progress)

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
        if self.description["kind"] == "keywords":
            raise UsageError(f"{self.path}: gives a bag of words; use lipwise.score_keywords")
        sentences = hasattr(self.reader, "system")
        found = _tested(data, self.description.get("label", "text"), sentences)
        if picture:
            if Path(picture).suffix.lower() != ".png":
                raise UsageError(f"{picture}: the confusion picture is a PNG; end its name in .png")
            check_writable(Path(picture))
        readings = list(
            self.read_all(
                found, closed=closed, use=use, face=face, cropped=cropped, progress=progress
            )
        )
        if sentences:
            evaluation = scoring.of_sentences(found, readings, self.reader.system.pronouncer.keys)
        else:
            evaluation = scoring.of_words(found, readings, self.labels)
        if picture and evaluation.confusions:
            from lipwise.reports.confusion import write_confusions  # matplotlib is slow to load

            write_confusions(Path(picture), evaluation)
        return evaluation

    def check_sentences(self, purpose: str) -> None:
        """Raise `UsageError` unless it can read strings of words."""
        single = self.description["kind"] in (words.KIND, "keywords")
        if single or self.description.get("label") == "speaker":
            raise UsageError(
                f"{self.path or 'the model'}: tells single words or speakers apart; for {purpose}, "
                "make a model with train --task sentences"
            )

    def keyword_reader(self) -> Any:
        """Raises `UsageError` unless it was trained for keywords."""
        if self.description["kind"] != "keywords":
            raise UsageError(
                f"{self.path or 'the model'}: has no keywords; make one with train --task keywords"
            )
        return self.reader

    def _sentence_reader(self, purpose: str) -> Any:
        from lipwise.jobs.wording import reworded

        self.check_sentences(purpose)
        return reworded(self.reader) if isinstance(self.reader, TaughtReader) else self.reader

    def _streams(self, use: str | None) -> tuple[str, ...]:
        wanted = streams_of(use or self.stream)
        if not set(wanted) <= set(USES[self.stream]):
            raise UsageError(
                f"{self.path or 'the model'}: reads {self.stream}, not {use}; leave out --use, "
                f"or make a model with --use {use}"
            )
        return wanted


def _one(clip: str | PathLike[str], for_many: str) -> Path:
    if [record.path for record in records(clip)] != [path := Record(Path(clip)).path]:
        raise DataError(f"{clip}: is a set of clips, not one; use {for_many}")
    return path


def _only(readings: Iterable[Reading]) -> Reading:
    (reading,) = readings
    if reading.error:
        raise MediaError(reading.error)
    return reading


def _each(
    found: list[Record], opener: Opener[Any], handler: Handler[Any, Reading], progress: OnProgress
) -> Iterator[Reading]:
    with cache.in_use(), closing(each_record(found, opener, handler)) as outcomes:
        for index, (record, outcome) in enumerate(zip(found, outcomes, strict=True), 1):
            progress(Progress("Reading", index / len(found)))
            yield (
                outcome
                if isinstance(outcome, Reading)
                else Reading(record.path, error=str(outcome))
            )


def _tested(data: Data, label: str, sentences: bool) -> list[Record]:
    found = records(data, words=label == "text" and not sentences, sentences=sentences)
    if not (found := split_of(found, "test")):
        raise DataError(f"{data}: has no test split; list the clips to measure in a manifest")
    return require_transcripts(found) if sentences else labelled_by(found, label)


def _is_known(description: dict[str, Any]) -> bool:
    """Whether this release prepares the streams in the way that the model expects."""
    if description["kind"] not in _READERS or description["stream"] not in USES:
        return False
    encoders = description.get("encoders") or {description["stream"]: description}
    return all(about["preprocessing"] == SENSES[s].preprocessing for s, about in encoders.items())


def describe(path: Place) -> tuple[Path, dict[str, Any]]:
    """The place and the description of a model, or of features, once it has proved to load."""
    file = Path(path).absolute()
    if modelfile.is_model(file):
        description = modelfile.load(file).description
        if description.get("kind") == FEATURES_KIND:
            features = Features.load(file)
            return file, description | {"width": features.width, "learned": list(features.learned)}
    model = Model(path)
    return model.path or file, model.description


def load(
    path: str | PathLike[str],
    *,
    lexicon: Place | None = None,
    lm: Place | None = None,
    grammar: Place | None = None,
    rescore: Place | None = None,
    progress: OnProgress = ignore,
) -> Model:
    """Open a `.lipwise` file, or a bundled model by its name.

    The rest is for sentences, and leaves the file as it is. `lexicon` adds pronunciations; `lm` or
    `grammar` says what may be said; `rescore` names a neural language model. With any of them, a
    taught model reads strings of its words or, given a lexicon, of its phones.
    """
    model = Model(path)
    if lexicon or lm or grammar or rescore:
        from lipwise.jobs.wording import reworded

        model.check_sentences("a lexicon or a language")
        model.reader = reworded(model.reader, lexicon, lm, grammar, rescore, progress)
    return model
