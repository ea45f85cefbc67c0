"""The rows of a manifest as records."""

import os
import re
import unicodedata
from collections.abc import Sequence
from functools import cache
from pathlib import Path

from lipwise.corpora.paths import located
from lipwise.corpora.record import Record
from lipwise.errors import DataError
from lipwise.tables import Row, read_rows

MANIFEST_SUFFIXES = {".csv", ".tsv", ".txt"}

_COLUMNS = ("path", "text", "start", "end", "speaker", "image", "translation")
_TIMES = ("start", "end")
_SECONDS = re.compile(
    r"\+?(?:(?:(\d{1,9}):)?(\d{1,9}):)?((?:\d{1,9}(?:\.\d*)?|\.\d+)(?:e[+-]?\d{1,2})?)"
    r"\s?(?:s|(?(1)([ap])m|(?!)))?",
    re.I,
)
_GROUPED = re.compile(r"\d{1,3}([,. '\u2019])\d{3}(?!\1)[.,]\d+")  # 1,234.5
_ON_THE_MINUTE = re.compile(r"\d{1,3}:\d\d:00(?:\s?[ap]m)?", re.I)
_WITH_HOURS = re.compile(r"0?0:\d\d:(?!00)\d\d|12:\d\d:(?!00)\d\d\s?am", re.I)
_SAMPLE = 25  # rows whose recordings are opened to learn what their times mean


def read_manifest(path: Path) -> list[Record]:
    """One record for each row. A row that makes no sense is kept, with its `fault`."""
    found = records_of(path, list(read_rows(path, _COLUMNS)))
    if not found:
        raise DataError(f"{path}: has no rows below its header; add one row for each clip")
    return found


def records_of(table: Path, rows: Sequence[Row]) -> list[Record]:
    """All the rows are needed at once, since together they show what paths and times mean."""
    names = (row.values.get(column) for row in rows for column in ("path", "image"))
    paths = located(table.parent, filter(None, names))
    stretched = _is_stretched(rows, paths)
    return [_record(table, row, paths, stretched) for row in rows]


def _record(table: Path, row: Row, paths: dict[str, Path], stretched: bool | None) -> Record:
    name, text, speaker, shown, translation = (
        row.values.get(column) for column in ("path", "text", "speaker", "image", "translation")
    )
    path = paths[name] if name else table
    try:
        if row.fault:
            raise ValueError(row.fault)
        if path == table:
            raise ValueError("names no recording; fill in its path or remove the row")
        start, end = (_seconds(column, row.values.get(column), stretched) for column in _TIMES)
    except ValueError as fault:
        return Record(path, text, row=row.where, fault=str(fault), source=table)
    image = Path(os.path.abspath(paths[shown])) if shown else None
    return Record(path, text, start, end, speaker, row.where, None, None, table, image, translation)


def _is_stretched(rows: Sequence[Row], paths: dict[str, Path]) -> bool | None:
    """A spreadsheet takes 1:04 for hours and minutes, and saves it as 01:04:00.

    It has done so if most times of that shape lie far beyond the ends of their recordings, and no
    other time shows that hours were typed. None if there are signs of both.
    """
    cells = [(row, row.values.get(column, "")) for row in rows for column in _TIMES]
    times = [
        (time, paths[name])
        for row, cell in cells
        if _ON_THE_MINUTE.fullmatch(cell) and (name := row.values.get("path"))
        if (time := _seconds("time", cell, False))
    ]
    if not times:
        return False
    from lipwise.media.container import duration  # PyAV is slow to load

    length, sample = cache(duration), times[:: -(len(times) // _SAMPLE + 1)]
    beyond = [time > 2 * length(path) for time, path in sample if length(path)]
    if not any(beyond):
        return False
    typed = any(_WITH_HOURS.fullmatch(cell) for _, cell in cells)
    return True if 2 * sum(beyond) > len(beyond) and not typed else None


def _seconds(column: str, cell: str | None, stretched: bool | None) -> float | None:
    if not cell or cell == "NA":  # as R writes an empty number
        return None
    cell = unicodedata.normalize("NFKC", cell)  # full-width digits, and narrow spaces
    grouped = _GROUPED.fullmatch(cell)
    number = cell.replace(grouped[1], "") if grouped else cell
    if not (match := _SECONDS.fullmatch(number.replace(",", "."))):
        raise ValueError(f"{column} is {cell[:40]!r}; write seconds, such as 61.5 or 1:01.5")
    hours, minutes, seconds = (float(part or 0) for part in match.groups()[:3])
    if match[4]:  # shown as a time of day
        hours = hours % 12 + 12 * (match[4].lower() == "p")
    if stretched is not False and (hours or minutes) and _ON_THE_MINUTE.fullmatch(cell):
        if not stretched:
            raise ValueError(
                f"{column} is {cell!r}, which may be minutes and seconds that a spreadsheet took "
                "for hours, since some such times lie past the end; write seconds"
            )
        return hours * 60 + minutes
    return hours * 3600 + minutes * 60 + seconds
