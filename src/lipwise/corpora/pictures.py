"""Pictures with written captions, and tables that weigh words for pictures or recordings."""

import math
import os
import unicodedata
from collections import defaultdict
from collections.abc import Callable, Collection
from contextlib import suppress
from functools import cache
from pathlib import Path
from typing import NamedTuple

from lipwise.corpora.flickr import captions
from lipwise.corpora.folders import files_in
from lipwise.corpora.manifest import MANIFEST_SUFFIXES, records_of
from lipwise.corpora.paths import located
from lipwise.corpora.record import Record, spelt
from lipwise.errors import DataError
from lipwise.language.keywords import content_words
from lipwise.language.text import fold
from lipwise.media.names import entries, may_be_recording
from lipwise.media.photos import is_photo
from lipwise.tables import Row, columns_of, read_rows

_CAPTION_FILES = (".token", "token.txt")
_ABOUT = {"path", "image", "start", "end", "speaker"}  # columns that are no words
_NUMBERS = ("score", "votes", "weight", "probability", "confidence")
_MARKS = {"": 0.0, "no": 0.0, "false": 0.0, "x": 1.0, "yes": 1.0, "true": 1.0}

Key = tuple[str, float | None, float | None]  # a real path, and a span of it


class Captioned(NamedTuple):
    image: Path
    text: str
    where: str | None = None  # its row, if it came from a table


def read_captioned(source: Path) -> list[Captioned]:
    """From a table of `image` and `text`, a Flickr caption file, or a subfolder for each label."""
    if os.path.isdir(source):
        named = (
            (path, path.relative_to(source).parts) for path in filter(is_photo, files_in(source))
        )
        found = [Captioned(path, spelt(parts[0]) * (len(parts) > 1)) for path, parts in named]
    elif is_photo(source):
        found = [Captioned(source, "")]
    elif source.name.lower().endswith(_CAPTION_FILES):
        written = [(key.rpartition("#")[0], text) for key, text in captions(source)]
        written = [each for each in written if is_photo(Path(each[0]))]  # Flickr8k has a stray
        near = (source.parent, *entries(source.parent), *entries(source.parent.parent))
        folder = next((f for f in near if written and os.path.isfile(f / written[0][0])), near[0])
        found = [Captioned(folder / name, spelt(text), str(source)) for name, text in written]
    elif may_be_recording(source):
        raise DataError(f"{source}: is no picture, nor a folder or table of them; name one")
    else:
        rows = list(read_rows(source, ("image", "text")))
        found = [
            Captioned(image, spelt(row.values.get("text", "")), row.where)
            for row, image in zip(rows, _images(source, rows), strict=True)
        ]
    if not found:
        raise DataError(
            f"{source}: has no pictures; give a folder of them, or a table of image,text"
        )
    return found


def only_pictures(source: Path) -> bool:
    """Whether a file, folder or table has pictures and no recordings."""
    if os.path.isdir(source):
        files = list(files_in(source))
        return any(map(is_photo, files)) and not any(
            may_be_recording(f) and not is_photo(f) for f in files
        )
    if source.suffix.lower() in MANIFEST_SUFFIXES:
        with suppress(DataError):
            return "path" not in map(str.casefold, columns_of(source, ("image", "path")))
    return is_photo(source)


class Weights:
    """A number for some words, for each of some pictures or recordings.

    The table has `image` or `path`, and then either a column for each word, or `text` and perhaps
    `score`. A text of several words gives each its number, and `combine` joins two for one word.
    """

    def __init__(
        self, table: Path, stops: Collection[str], combine: Callable[[float, float], float]
    ) -> None:
        header = {name.casefold(): name for name in columns_of(table, ("image", "path"))}
        self.table, self._by_picture = table, "path" not in header
        about = {"image"} if self._by_picture else _ABOUT
        names = [name for name in header if name and name not in about]
        rows = list(read_rows(table, ("image" if self._by_picture else "path", *names)))
        # "text" may itself be a keyword, and then its cells are numbers.
        long = any(math.isnan(_number(row.values.get("text", ""))) for row in rows)
        number = next((name for name in _NUMBERS if name in header), None)
        long = long or ("text" in names and set(names) <= {"text", number})
        words = cache(lambda text: content_words(spelt(text), stops))
        self.rows: dict[Key, dict[str, float]] = defaultdict(dict)
        self.spellings: dict[str, str] = {}
        cells = [(header[name], name) for name in names]
        for row, key in zip(rows, self._keys(rows), strict=True):
            own = self.rows[key]
            for text, name in [(row.values.get("text", ""), number)] if long else cells:
                value = _number(row.values.get(name, "")) if name else 1.0
                if not 0 <= value < math.inf:
                    raise DataError(
                        f"{row.where}: has {row.values[name or ''][:40]!r} under {name}; "
                        "write a number, 0 or more"
                    )
                for word in words(text):
                    self.spellings.setdefault(fold(word), word)
                    if value:
                        own[fold(word)] = combine(own.get(fold(word), 0), value)
        if not self.spellings:
            raise DataError(f"{table}: has no words; add a column for each, or one named text")

    def of(self, record: Record) -> dict[str, float] | None:
        """By the words' keys, less those of 0. None if the table does not list it."""
        if self._by_picture:
            return self.rows.get((os.path.realpath(record.image or ""), None, None))
        path = os.path.realpath(record.path)
        return self.rows.get((path, record.start, record.end), self.rows.get((path, None, None)))

    def _keys(self, rows: list[Row]) -> list[Key]:
        if self._by_picture:
            return [(os.path.realpath(image), None, None) for image in _images(self.table, rows)]
        found = records_of(self.table, rows)
        if faulty := next((record for record in found if record.fault), None):
            raise DataError(faulty.explain(faulty.fault))
        return [(os.path.realpath(record.path), record.start, record.end) for record in found]


def _images(table: Path, rows: list[Row]) -> list[Path]:
    for row in rows:
        if row.fault or not row.values.get("image"):
            cause = row.fault or "names no picture; fill in its image or remove the row"
            raise DataError(f"{row.where}: {cause}")
    paths = located(table.parent, names := [row.values["image"] for row in rows])
    return [Path(os.path.abspath(paths[name])) for name in names]


def _number(cell: str) -> float:
    """NaN if it is none."""
    if cell.casefold() in _MARKS:
        return _MARKS[cell.casefold()]
    try:
        cell = unicodedata.normalize("NFKC", cell)
        return float(cell.replace(",", ".").removesuffix("%")) / (100 if "%" in cell else 1)
    except ValueError:
        return math.nan
