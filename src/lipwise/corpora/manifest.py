"""CSV manifests, as people and spreadsheets save them."""

import csv
import io
import os
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from itertools import islice
from pathlib import Path
from typing import NamedTuple

from lipwise.tables import unguarded
from lipwise.corpora.record import Record
from lipwise.errors import DataError

MANIFEST_SUFFIXES = {".csv", ".tsv", ".txt"}
MAX_BYTES = 1 << 30
MAX_TITLE_LINES = 50  # above the header

_COLUMNS = ("path", "text", "start", "end", "speaker", "image", "translation")
_TOO_WIDE = "has more cells than the header; quote any that holds the separator"
_LONGEST_HEADER = 1 << 20  # characters, for a column for each of many words
_SEPARATORS = ",;\t|"
_SECONDS = re.compile(r"\+?(?:(?:(\d+):)?(\d+):)?((?:\d+\.?\d*|\.\d+)(?:e[+-]?\d{1,2})?) ?s?", re.I)


class Row(NamedTuple):
    where: str  # such as "manifest, line N"
    values: dict[str, str]  # by the name of their column
    fault: str | None


def read_manifest(path: Path) -> list[Record]:
    """One record for each row. A row that makes no sense is kept, with its `fault`."""
    found = [record_of(path, row) for row in read_rows(path, _COLUMNS)]
    if not found:
        raise DataError(f"{path}: has no rows below its header; add one row for each clip")
    return found


def read_rows(path: Path, columns: Sequence[str], needed: int = 1) -> Iterator[Row]:
    """Of a table whose header has the first `needed` of the columns that will be read."""
    csv.field_size_limit(max(csv.field_size_limit(), MAX_BYTES))  # a cell may hold hours of speech
    lines = io.StringIO(_text(path), newline="").readlines()
    above, separator, header = _find_header(path, lines, columns[:1], columns[:2])
    header = _names(header)
    counts = Counter(header)
    for name in columns:
        if counts[name] > 1:
            raise DataError(f"{path}: has two columns named {name}; rename or remove one")
        if name in columns[:needed] and name not in header:
            raise DataError(f"{path}: has no column named {name}; put it back in the header")
    for line, cells in _rows(path, lines, above + 1, separator):
        if any(cells) and _names(cells) != header:  # files joined end to end repeat the header
            fault = _TOO_WIDE if any(cells[len(header) :]) else None
            yield Row(f"{path}, line {line}", dict(zip(header, cells, strict=False)), fault)


def columns_of(path: Path, keys: Sequence[str]) -> list[str]:
    """The names as typed in the header, which is the first row that has one of `keys`."""
    return _find_header(path, io.StringIO(_text(path), newline="").readlines(), keys, keys[:1])[2]


def _text(path: Path) -> str:
    try:
        if path.stat().st_size > MAX_BYTES:
            raise DataError(f"{path}: is larger than {MAX_BYTES >> 30} GB; split it into parts")
        return path.read_text(encoding="utf-8-sig")
    except OSError as error:
        raise DataError(f"{path}: cannot be opened ({error.strerror}); check the path") from error
    except UnicodeDecodeError as error:
        raise DataError(f"{path}: is not UTF-8 text; save it as CSV UTF-8") from error


def _names(cells: list[str]) -> list[str]:
    return [cell.strip().lstrip("\ufeff").casefold() for cell in cells]


def _find_header(
    path: Path, lines: list[str], keys: Sequence[str], usual: Sequence[str]
) -> tuple[int, str, list[str]]:
    """The number of lines above the header, the separator, and the names of the columns."""
    for index, line in enumerate(lines[:MAX_TITLE_LINES]):
        for separator in _SEPARATORS:
            cells = next(
                csv.reader([line[:_LONGEST_HEADER]], delimiter=separator, skipinitialspace=True)
            )
            if set(keys) & set(_names(cells)):
                return index, separator, [cell.strip().lstrip("\ufeff") for cell in cells]
    raise DataError(
        f"{path}: has no column named {' or '.join(keys)}; "
        f"start it with a header such as {','.join(usual)}"
    )


def _rows(
    path: Path, lines: list[str], skip: int, separator: str
) -> Iterator[tuple[int, list[str]]]:
    """Yield each row's first line number and its cells."""
    # Strict, or an unclosed quote would silently swallow the rows after it.
    rest = (line.rstrip(" \n") + "\n" for line in islice(lines, skip, None))
    reader = csv.reader(rest, delimiter=separator, skipinitialspace=True, strict=True)
    line = skip + 1
    try:
        for cells in reader:
            yield line, [cell.strip() for cell in cells]
            line = skip + reader.line_num + 1
    except csv.Error as error:
        raise DataError(f"{path}, line {line}: {error}; check the quotation marks") from error


def record_of(manifest: Path, line: Row) -> Record:
    row, values = line.where, line.values
    text, speaker = (unguarded(values.get(column, "")) for column in ("text", "speaker"))
    name = values.get("path", "")
    path = locate(manifest.parent, name) if name and "\0" not in name else manifest
    try:
        if line.fault:
            raise ValueError(line.fault)
        if path == manifest:
            raise ValueError("names no recording; fill in its path or remove the row")
        start, end = (_seconds(column, values.get(column)) for column in ("start", "end"))
    except ValueError as fault:
        return Record(path, text, row=row, fault=str(fault), source=manifest)
    shown, translation = values.get("image", ""), unguarded(values.get("translation", ""))
    image = (
        Path(os.path.abspath(locate(manifest.parent, shown)))
        if shown and "\0" not in shown
        else None
    )
    return Record(path, text, start, end, speaker, row, None, None, manifest, image, translation)


def locate(folder: Path, name: str) -> Path:
    """A manifest written on Windows separates folders with backslashes."""
    path = folder / name
    return folder / name.replace("\\", "/") if "\\" in name and not os.path.exists(path) else path


def _seconds(column: str, cell: str | None) -> float | None:
    if not cell:
        return None
    match = _SECONDS.fullmatch(cell.replace(",", "."))
    if not match:
        raise ValueError(f"{column} is {cell!r}; write seconds, such as 61.5 or 1:01.5")
    hours, minutes, seconds = (float(part or 0) for part in match.groups())
    return hours * 3600 + minutes * 60 + seconds
