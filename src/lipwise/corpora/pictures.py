"""Pictures with written captions, and tables that weigh words for pictures or recordings."""

import math
import os
from collections import defaultdict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from lipwise.annotations.table import unguarded
from lipwise.corpora.flickr import captions
from lipwise.corpora.folders import MAX_DEPTH
from lipwise.corpora.manifest import (
    MANIFEST_SUFFIXES,
    Row,
    columns_of,
    locate,
    read_rows,
    record_of,
)
from lipwise.corpora.record import Record, spelt
from lipwise.errors import DataError
from lipwise.language.text import fold
from lipwise.media.names import entries, is_picture, may_be_recording

_CAPTION_FILES = (".token", "token.txt")
_ABOUT = {"path", "image", "start", "end", "speaker"}  # columns that are no words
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
            (path, path.relative_to(source).parts) for path in filter(is_picture, _files(source, 0))
        )
        found = [Captioned(path, spelt(parts[0]) * (len(parts) > 1)) for path, parts in named]
    elif is_picture(source):
        found = [Captioned(source, "")]
    elif source.name.lower().endswith(_CAPTION_FILES):
        written = [(key.rpartition("#")[0], text) for key, text in captions(source)]
        near = (source.parent, *entries(source.parent), *entries(source.parent.parent))
        folder = next((f for f in near if written and os.path.isfile(f / written[0][0])), near[0])
        found = [Captioned(folder / name, spelt(text), str(source)) for name, text in written]
    else:
        found = [
            Captioned(_image(source, row), spelt(unguarded(row.values.get("text", ""))), row.where)
            for row in read_rows(source, ("image", "text"))
        ]
    if not found:
        raise DataError(
            f"{source}: has no pictures; give a folder of them, or a table of image,text"
        )
    return found


def only_pictures(source: Path) -> bool:
    """Whether a file, folder or table has pictures and no recordings."""
    if os.path.isdir(source):
        files = list(_files(source, 0))
        return any(map(is_picture, files)) and not any(map(may_be_recording, files))
    if source.suffix.lower() in MANIFEST_SUFFIXES:
        with suppress(DataError):
            return "path" not in map(str.casefold, columns_of(source, ("image", "path")))
    return is_picture(source)


class Weights:
    """A number for some words, for each of some pictures or recordings.

    The table has `image` or `path`, and then either a column for each word, or `text` and perhaps
    `score`, with a row for each word.
    """

    def __init__(self, table: Path) -> None:
        header = {name.casefold(): name for name in columns_of(table, ("image", "path"))}
        self.table = table
        self._by_picture = "path" not in header
        words = [name for name in header if name and name not in _ABOUT]
        long = "text" in words and set(words) <= {"text", "score", "votes"}
        number = next((name for name in words if name != "text"), "")
        self.rows: dict[Key, dict[str, float]] = defaultdict(dict)
        self.spellings: dict[str, str] = {}
        for row in read_rows(table, ("image" if self._by_picture else "path", *words)):
            cells = {header[word]: row.values.get(word, "") for word in words}
            if long:
                cells = {
                    unguarded(row.values.get("text", "")): row.values.get(
                        number, "" if number else "1"
                    )
                }
            own = self.rows[self._key(row)]
            for word, cell in cells.items():
                if word := spelt(word):
                    self.spellings.setdefault(fold(word), word)
                    if value := _number(cell, row.where):
                        own[fold(word)] = value
        if not self.spellings:
            raise DataError(f"{table}: has no words; add a column for each, or one named text")

    def of(self, record: Record) -> dict[str, float] | None:
        """By the words' keys, less those of 0. None if the table does not list it."""
        if self._by_picture:
            return self.rows.get((os.path.realpath(record.image or ""), None, None))
        path = os.path.realpath(record.path)
        return self.rows.get((path, record.start, record.end), self.rows.get((path, None, None)))

    def _key(self, row: Row) -> Key:
        if self._by_picture:
            return os.path.realpath(_image(self.table, row)), None, None
        if (record := record_of(self.table, row)).fault:
            raise DataError(record.explain(record.fault))
        return os.path.realpath(record.path), record.start, record.end


def _image(table: Path, row: Row) -> Path:
    name = row.values.get("image", "")
    if row.fault or not name or "\0" in name:
        cause = row.fault or "names no picture; fill in its image or remove the row"
        raise DataError(f"{row.where}: {cause}")
    return Path(os.path.abspath(locate(table.parent, name)))


def _number(cell: str, where: str) -> float:
    if cell.casefold() in _MARKS:
        return _MARKS[cell.casefold()]
    try:
        value = float(cell.replace(",", ".").removesuffix("%")) / (100 if "%" in cell else 1)
    except ValueError:
        value = math.nan
    if not 0 <= value < math.inf:
        raise DataError(f"{where}: has {cell!r} for a word; write a number, 0 or more")
    return value


def _files(folder: Path, depth: int) -> Iterator[Path]:
    if depth > MAX_DEPTH:
        raise DataError(f"{folder}: is over {MAX_DEPTH} folders deep; name a folder nearer to it")
    for path in entries(folder):
        yield from _files(path, depth + 1) if os.path.isdir(path) else [path]
