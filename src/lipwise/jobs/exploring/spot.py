"""Putting a keyword model to work: written words, pictures and speech find one another."""

import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import TypeVar

import numpy as np
from rapidfuzz import process

from lipwise.corpora import Data, Record, records
from lipwise.corpora.pictures import only_pictures, read_captioned
from lipwise.errors import MediaError, UsageError
from lipwise.jobs.choices import Place
from lipwise.jobs.exploring.passages import each_passage
from lipwise.jobs.outputs.hits import Heading, check_hits, write_hits
from lipwise.jobs.outputs.marking import TIERED
from lipwise.jobs.reading.model import Model
from lipwise.language.keywords import content_words
from lipwise.language.text import fold
from lipwise.presets.settings import named
from lipwise.recognizers.keywords import Heard, KeywordReader
from lipwise.results import Hit, Likeness, Matches, OnProgress, Spotting, followed, ignore
from lipwise.streams import cache
from lipwise.streams.lips import LipOptions

Kept = TypeVar("Kept")

_NEAR = 5  # words that are offered for one that is not known
_PHRASE = 1.0  # seconds for each word, within which a phrase's words are one stretch


@cache.in_use()
def spot(
    word: str,
    data: Data,
    model: Model | Place,
    *,
    top: int | None = None,
    out: Place | None = None,
    formats: Sequence[str] = TIERED,
    face: int = 1,
    cropped: bool = False,
    progress: OnProgress = ignore,
) -> Spotting:
    """Rank the recordings or rows of DATA by the chance that they say a word, or all of a few.

    `top` keeps only so many. `out` is a folder for a page to listen to, a table and tiers.
    """
    reader, found = _reader(model, top), records(data, keep_going=True)
    columns, folder = _columns(word, reader), None if out is None else Path(os.path.abspath(out))
    if folder:
        check_hits(folder, formats, found)

    def best(heard: Heard) -> tuple[float, float, float]:
        each = heard.chances.argmax(0), np.arange(len(columns))
        times, chances = heard.times[each], heard.chances[each]
        together = np.ptp(times) <= _PHRASE * len(columns)
        start, end = (times.min(), times.max()) if together else times[chances.argmin()]
        return float(start), float(end), float(chances.min())

    options, errors = LipOptions(face, cropped), list[tuple[Path, str]]()
    outcomes = each_heard(found, reader, options, best, errors, progress, columns)
    hits = sorted((Hit(0, found[k].path, *own) for k, own in outcomes), key=lambda hit: -hit.score)
    page, lips = None, reader.features.use != "voice"
    if folder:
        page = write_hits(folder, formats, found, [Heading(word, word)], hits[:top], lips, progress)
    return Spotting(tuple(hits[:top]), page, tuple(errors))


@cache.in_use()
def match(
    queries: Data,
    data: Data,
    model: Model | Place,
    *,
    by: str | None = None,
    top: int = 10,
    face: int = 1,
    cropped: bool = False,
    progress: OnProgress = ignore,
) -> Matches:
    """For each spoken query the pictures that it best describes, or for each picture the speech.

    Pictures are one file, a folder, or a table with the column `image`. `by` is "speech" or
    "picture", and says what the queries are if they hold both.
    """
    reader, errors = _reader(model, top), list[tuple[Path, str]]()
    by = by or (
        "picture"
        if isinstance(queries, str | os.PathLike) and only_pictures(Path(queries))
        else "speech"
    )
    speech, pictures = named("--by", by, {"speech": (queries, data), "picture": (data, queries)})
    if not reader.sees:
        raise UsageError("this model has seen no pictures; train one with --tagger")
    if not isinstance(pictures, str | os.PathLike):
        raise UsageError("give the pictures as one file, folder or table")
    found = records(speech, keep_going=True)
    images = list(dict.fromkeys(each.image for each in read_captioned(Path(pictures).absolute())))
    spoken_query = by.lower() == "speech"
    seen = dict(each_seen(images, reader, errors, progress))
    options = LipOptions(face, cropped)
    heard = dict(
        each_heard(found, reader, options, lambda h: (h.places, h.windows), errors, progress)
    )
    if not (seen and heard):
        return Matches((), tuple(errors))
    spoken, shown, places = list(heard), list(seen), np.array(list(seen.values()))
    windows = np.concatenate([own for own, _ in heard.values()])
    firsts = np.cumsum([0, *(len(own) for own, _ in heard.values())])[:-1]

    def pair(recording: int, picture: int) -> Likeness:
        number, (own, times) = spoken[recording], heard[spoken[recording]]
        scores = own @ places[picture]
        start, end = times[scores.argmax()].tolist()
        query = number if spoken_query else shown[picture]
        score = round(float(scores.max()), 4)
        return Likeness(query, found[number].path, start, end, images[shown[picture]], score)

    def best(scores: np.ndarray) -> list[int]:
        return np.argsort(-scores, kind="stable")[:top].tolist()

    if spoken_query:
        rows = ((own @ places.T).max(0) for own, _ in heard.values())
        pairs = [pair(query, k) for query, row in enumerate(rows) for k in best(row)]
    else:
        rows = (np.maximum.reduceat(windows @ place, firsts) for place in places)
        pairs = [pair(k, query) for query, row in enumerate(rows) for k in best(row)]
    return Matches(tuple(pairs), tuple(errors))


def each_heard(
    found: Sequence[Record],
    reader: KeywordReader,
    options: LipOptions,
    keep: Callable[[Heard], Kept],
    errors: list[tuple[Path, str]],
    progress: OnProgress,
    words: Sequence[int] | slice = slice(None),
) -> Iterator[tuple[int, Kept]]:
    """The number of each record that can be read, and what is kept of it. The rest are `errors`."""
    outcomes = each_passage(
        found, reader.features, options, lambda _, p: keep(reader.hear(p, words))
    )
    return _sorted_out([record.path for record in found], outcomes, errors, "Listening", progress)


def each_seen(
    images: Sequence[Path],
    reader: KeywordReader,
    errors: list[tuple[Path, str]],
    progress: OnProgress,
) -> Iterator[tuple[int, np.ndarray]]:
    """The same for pictures, with their places in the shared space."""
    return _sorted_out(images, reader.see(images), errors, "Reading pictures", progress)


def _sorted_out(
    paths: Sequence[Path],
    outcomes: Iterator[Kept | MediaError],
    errors: list[tuple[Path, str]],
    stage: str,
    progress: OnProgress,
) -> Iterator[tuple[int, Kept]]:
    for number, outcome in followed(range(len(paths)), outcomes, stage, progress):
        if isinstance(outcome, MediaError):
            errors.append((paths[number], str(outcome)))
        else:
            yield number, outcome


def _reader(model: Model | Place, top: int | None) -> KeywordReader:
    if top is not None and top < 1:
        raise UsageError(f"top is {top}; give 1 or more")
    return keyword_reader(model)


def keyword_reader(model: Model | Place) -> KeywordReader:
    return (model if isinstance(model, Model) else Model(model)).keyword_reader()


def _columns(text: str, reader: KeywordReader) -> list[int]:
    words = content_words(text, reader.stops) or [text]
    for word in words:
        if fold(word) not in reader.columns:
            near = process.extract(word, reader.labels, processor=fold, limit=_NEAR)
            raise UsageError(
                f"{word!r} is not one of the model's {len(reader.labels)} words; the nearest are "
                f"{', '.join(each[0] for each in near)}, and lipwise show lists them all"
            )
    return [reader.columns[fold(word)] for word in words]
