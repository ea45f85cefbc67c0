"""Kaldi's data folder: `wav.scp`, and perhaps `text`, `segments` and `utt2spk`."""

import os
import re
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

from lipwise.corpora.paths import located
from lipwise.corpora.record import Record
from lipwise.errors import DataError
from lipwise.tables import MAX_BYTES
from lipwise.textfiles import SECONDS, composed, lines_of, seconds

INDEX = "wav.scp"

_SEGMENT = re.compile(rf"(\S+)\s+({SECONDS})\s+({SECONDS})(?:\s+\S+)?")  # the last is a channel
_NOT_FILES = {
    r"\|.*|.*\|": "is a command, and lipwise never runs one",
    r".*:\d+(?:\[[^\[]*])?|(?:ark|scp)[,:].*": (
        "points into a Kaldi archive, which lipwise never opens"
    ),
    r"-": "is standard input, which lipwise never reads",
    r"": "names no recording",
}
_ABOVE = 3  # folders up to the recipe, from data/train or data/local/train


class Entry(NamedTuple):
    value: str
    row: str


def read_kaldi(folder: Path) -> list[Record]:
    """A record for each segment, or else for each recording. Nothing is ever run."""
    listed = read_table(folder / INDEX)
    if not listed:
        raise DataError(f"{folder / INDEX}: is empty; add a line with a name and a path")
    texts, segments, speakers = (
        read_table(folder / name) if os.path.lexists(folder / name) else {}
        for name in ("text", "segments", "utt2spk")
    )
    paths = _paths(folder, {entry.value for entry in listed.values()})
    found = {name: _recording(folder, entry, paths) for name, entry in listed.items()}
    if segments:
        found = {name: _segment(folder, entry, found) for name, entry in segments.items()}
    elif os.path.exists(folder / "segments"):
        raise DataError(f"{folder / 'segments'}: is empty; remove it to take the recordings whole")
    for name, entry in texts.items():
        fault = f"{name} is not in {'segments' if segments else INDEX}; add it, or remove this line"
        record = found.get(name) or Record(folder / INDEX, row=entry.row, fault=fault)
        found[name] = replace(record, text=entry.value)
    for name in speakers.keys() & found.keys():
        found[name] = replace(found[name], speaker=speakers[name].value)
    return list(found.values())


def read_table(path: Path) -> dict[str, Entry]:
    """Lines of a name and the rest."""
    table: dict[str, Entry] = {}
    for number, line in lines_of(path, MAX_BYTES):
        name, value = [*line.split(maxsplit=1), ""][:2]
        entry = Entry(value, f"{path}, line {number}")
        if table.setdefault(composed(name), entry).value != value:
            raise DataError(f"{entry.row}: {name} is listed twice; rename or remove one")
    return table


def _paths(folder: Path, names: set[str]) -> dict[str, Path]:
    """Of those that are found."""
    paths: dict[str, Path] = {}
    for place in (folder, *folder.parents[:_ABOVE], Path.cwd()):
        if len(paths) < len(names):
            own = located(place, names)
            paths = {name: path for name, path in own.items() if os.path.exists(path)} | paths
    return paths


def _recording(folder: Path, entry: Entry, paths: dict[str, Path]) -> Record:
    for pattern, cause in _NOT_FILES.items():
        if re.fullmatch(pattern, entry.value):
            fault = f"{cause}; save the sound as a file, and put its path here"
            return Record(folder / INDEX, row=entry.row, fault=fault)
    return Record(paths.get(entry.value, folder / entry.value), row=entry.row)


def _segment(folder: Path, entry: Entry, recordings: dict[str, Record]) -> Record:
    if not (match := _SEGMENT.fullmatch(entry.value)):
        fault = "is not a name, a recording, a start and an end; mend it"
    elif not (record := recordings.get(composed(match[1]))):
        fault = f"{match[1]} is not in {INDEX}; add it, or remove this line"
    else:
        start, end = seconds(match[2]), seconds(match[3])
        row = record.row if record.fault else entry.row
        return replace(record, start=start, end=None if end == -1 else end, row=row)
    return Record(folder / INDEX, row=entry.row, fault=fault)
