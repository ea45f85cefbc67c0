"""A model that has been loaded, and what can be asked of it."""

from collections.abc import Iterable, Iterator
from contextlib import closing
from functools import partial
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Any, cast

from lipwise import modelfile
from lipwise.corpora import Data, Record, labelled_by, records, require_transcripts, split_of
from lipwise.errors import DataError, MediaError, UsageError
from lipwise.frames import Span
from lipwise.jobs.choices import Place, check_model_target
from lipwise.jobs.reading import scoring
from lipwise.jobs.reading.listener import Listener, LiveReader
from lipwise.jobs.reading.readers import Reader, reader_of
from lipwise.jobs.recordings import Handler, Opener, each_record
from lipwise.modelfile import ModelFile
from lipwise.presets import BUNDLED, BUNDLED_FOLDER
from lipwise.recognizers import words
from lipwise.recognizers.taught import TaughtReader
from lipwise.results import Evaluation, OnProgress, Reading, followed, ignore, summary
from lipwise.storage import check_writable
from lipwise.streams import cache
from lipwise.streams.features import KIND as FEATURES_KIND
from lipwise.streams.features import Features
from lipwise.streams.feed import Feed
from lipwise.streams.lips import LipOptions
from lipwise.streams.senses import USES, streams_of

if TYPE_CHECKING:
    from lipwise.recognizers.keywords import KeywordReader
    from lipwise.recognizers.sentences.reader import SentenceReader

MAX_NBEST = 1000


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
        self.reader = reader_of(content, where)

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
        ranker = self.sentence_reader("--nbest") if nbest else None
        reader: Reader = ranker or self.reader
        if threshold is not None:
            reader = self.keyword_reader().with_threshold(threshold)

        def read(opened: Any, record: Record, span: Span) -> Reading:
            if not ranker:
                words = reader.read(opened, span, given=record.has_span, closed=closed)
                return Reading(record.path, *summary(words))
            words, others = ranker.transcribe(opened, span, closed=closed, nbest=nbest)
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
        from lipwise.jobs.reading import align

        reader = self.sentence_reader("align")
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
        return Listener(feed, self.live_reader(), closed=closed)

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
        single = isinstance(self.reader, words.WordReader | TaughtReader)
        found = _tested(data, self.description.get("label", "text"), sentences=not single)
        if picture:
            if Path(picture).suffix.lower() != ".png":
                raise UsageError(f"{picture}: the confusion picture is a PNG; end its name in .png")
            check_writable(Path(picture))
        readings = list(
            self.read_all(
                found, closed=closed, use=use, face=face, cropped=cropped, progress=progress
            )
        )
        if single:
            evaluation = scoring.of_words(found, readings, self.labels)
        else:
            keys = self.sentence_reader("word errors").system.pronouncer.keys
            evaluation = scoring.of_sentences(found, readings, keys)
        if picture and evaluation.confusions:
            from lipwise.reports.confusion import write_confusions  # matplotlib is slow to load

            write_confusions(Path(picture), evaluation)
        return evaluation

    def sentence_reader(self, purpose: str, *wording: Any) -> "SentenceReader":
        """Raises `UsageError` unless it can read strings of words. `wording` is for `reworded`."""
        from lipwise.jobs.reading.wording import reworded

        single = self.description["kind"] in (words.KIND, "keywords")
        if single or self.description.get("label") == "speaker":
            raise UsageError(
                f"{self.path or 'the model'}: tells single words or speakers apart; for {purpose}, "
                "make a model with train --task sentences"
            )
        reader = cast("SentenceReader | TaughtReader", self.reader)
        return reworded(reader, *wording) if wording or isinstance(reader, TaughtReader) else reader

    def live_reader(self) -> LiveReader:
        """With its kernels compiled, which would else hold up a stream."""
        if self.description["kind"] == "keywords":
            raise UsageError("a keyword model does not listen live; give it recordings")
        reader = cast("SentenceReader | TaughtReader | words.WordReader", self.reader)
        reader.warm_up()
        return reader

    def keyword_reader(self) -> "KeywordReader":
        """Raises `UsageError` unless it was trained for keywords."""
        if self.description["kind"] != "keywords":
            raise UsageError(
                f"{self.path or 'the model'}: has no keywords; make one with train --task keywords"
            )
        return cast("KeywordReader", self.reader)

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
        for record, outcome in followed(found, outcomes, "Reading", progress):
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
        wording = lexicon, lm, grammar, rescore, progress
        model.reader = model.sentence_reader("a lexicon or a language", *wording)
    return model
