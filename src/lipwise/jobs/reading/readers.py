"""Which recogniser reads with each kind of model file."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, Protocol

from lipwise import modelfile
from lipwise.errors import ModelError
from lipwise.frames import Span
from lipwise.modelfile import ModelFile
from lipwise.recognizers import lesson, words
from lipwise.recognizers.taught import TaughtReader
from lipwise.results import Word
from lipwise.streams import features
from lipwise.streams.senses import ENCODER_KIND, SENSES, USES


class Reader(Protocol):
    """What every recogniser does. Threads may share it."""

    @property
    def labels(self) -> tuple[str, ...]: ...

    @property
    def open(self) -> Callable[..., Any]:
        """From the lip options, the streams, and then what an `Opener` takes, to a recording."""

    def read(self, opened: Any, span: Span, /, *, given: bool, closed: bool) -> list[Word]:
        """The words and unknown stretches in `span`, which is `given` if the user marked it."""

    def try_out(self) -> None:
        """Raises `ValueError` or the like if the model's parts do not fit together."""


def _sentences(content: ModelFile) -> Reader:
    from lipwise.recognizers.sentences.reader import SentenceReader  # other models start sooner

    return SentenceReader.of(content)


def _keywords(content: ModelFile) -> Reader:
    from lipwise.recognizers.keywords import KeywordReader

    return KeywordReader(content)


_READERS: dict[str, Callable[[ModelFile], Reader]] = {
    words.KIND: words.WordReader.of,
    lesson.KIND: TaughtReader.of,
    "sentences": _sentences,
    "keywords": _keywords,
}
_WORDLESS = {
    ENCODER_KIND: "is an encoder and knows no words; make a model with lipwise teach",
    features.KIND: "holds features and knows no words; give it as --features to search, index, "
    "discover or same-different",
}


def reader_of(content: ModelFile, where: Path) -> Reader:
    with modelfile.interpreting(where):
        kind = content.description["kind"]
        if kind in _WORDLESS:
            raise ModelError(f"{where}: {_WORDLESS[kind]}")
        if not _is_known(content.description):
            raise ModelError(f"{where}: is a kind of model new to lipwise; upgrade lipwise")
        reader = _READERS[kind](content)
        reader.try_out()
        return reader


def _is_known(description: dict[str, Any]) -> bool:
    """Whether this release prepares the streams in the way that the model expects."""
    if description["kind"] not in _READERS or description["stream"] not in USES:
        return False
    encoders = description.get("encoders") or {description["stream"]: description}
    return all(about["preprocessing"] == SENSES[s].preprocessing for s, about in encoders.items())
