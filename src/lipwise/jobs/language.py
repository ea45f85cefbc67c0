"""Making and measuring n-gram models, and looking up pronunciations."""

import os
from collections.abc import Iterable
from dataclasses import dataclass
from os import PathLike
from pathlib import Path

from lipwise.corpora import Data, records
from lipwise.errors import DataError, UsageError
from lipwise.language import arpa, sources
from lipwise.language.lexicon import read_lexicon
from lipwise.language.ngram import Ngram, Perplexity
from lipwise.language.pronouncer import Pronouncer
from lipwise.language.text import fold, words_of
from lipwise.storage import check_not_read, check_writable
from lipwise.textfiles import start_of

_TABLES = {".csv", ".tsv", ".numbers", ".ods", ".xls", ".xlsx"}


@dataclass(frozen=True)
class LanguageModel:
    ngram: Ngram
    path: Path | None  # of the ARPA file that was written
    training: Perplexity | None  # on the text that it was learnt from, if it was
    test: Perplexity | None


@dataclass(frozen=True)
class Pronunciation:
    word: str  # as given
    phones: tuple[tuple[str, ...], ...]  # each way of saying it; none if there is an error
    guessed: bool  # from its letters, since the lexicon lacks it
    error: str | None = None


def language_model(
    text: Data,
    out: str | PathLike[str] | None = None,
    *,
    order: int | None = None,
    test: Data | None = None,
) -> LanguageModel:
    """Learn an n-gram, by default a trigram, or read an ARPA file; measure it, and write it.

    `text` and `test` are each a file with a sentence on each line, or DATA with transcripts.
    """
    path = None if out is None else Path(out).absolute()
    if path:
        check_writable(path)
        check_not_read(path, _named(text), _named(test))
        if path.exists() and path.stat().st_size and not arpa.is_arpa(start_of(path)):
            raise UsageError(f"{out}: exists and is not an ARPA file; choose another name")
    held_out = None if test is None else _sentences(test)
    if (file := _text_file(text)) and arpa.is_arpa(start_of(file)):
        if order is not None:
            raise UsageError(f"{file}: is a model, with an order of its own; leave out the order")
        ngram, training = arpa.read_arpa(file), None
    else:
        sentences = _sentences(text)
        ngram = sources.learn(sentences, 3 if order is None else order)
        training = ngram.perplexity(sentences)
    if path:
        arpa.write_arpa(ngram, path)
    return LanguageModel(ngram, path, training, ngram.perplexity(held_out) if held_out else None)


def pronounce(words: str | Iterable[str], lexicon: str | PathLike[str]) -> list[Pronunciation]:
    """The phones of each word: the lexicon's, or a guess learnt from the lexicon."""
    pronouncer, found = Pronouncer("phones", read_lexicon(Path(lexicon))), []
    for given in [words] if isinstance(words, str) else words:
        # A lexicon may list a phrase, but any other is taken word by word.
        for word in [given] if pronouncer.knows(fold(given)) else given.split() or [given]:
            key = pronouncer.key(word)
            ways = pronouncer.pronounce(key)
            listed = pronouncer.knows(key) or pronouncer.knows(key.strip("'"))
            cause = f"{word!r}: is not in {lexicon}, and its letters give no guess; add it there"
            found.append(
                Pronunciation(word, ways, bool(ways) and not listed, None if ways else cause)
            )
    return found


def _named(source: Data | None) -> Path | None:
    return Path(source) if isinstance(source, str | PathLike) else None


def _text_file(source: Data) -> Path | None:
    path = _named(source)
    return None if not path or os.path.isdir(path) or path.suffix.lower() in _TABLES else path


def _sentences(source: Data) -> list[list[str]]:
    if file := _text_file(source):
        return sources.read_sentences(file)
    sentences = [words for r in records(source) if (words := words_of(r.text or ""))]
    if not sentences:
        raise DataError(f"{_named(source) or 'DATA'}: has no transcripts; fill in a text column")
    return sentences
