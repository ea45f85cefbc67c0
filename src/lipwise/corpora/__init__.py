"""DATA, in any layout, to uniform records."""

import os
from collections.abc import Iterable
from dataclasses import replace
from os import PathLike
from pathlib import Path

from lipwise.corpora.folders import read_folder
from lipwise.corpora.grid import read_grid
from lipwise.corpora.lrw import read_lrw
from lipwise.corpora.manifest import read_manifest
from lipwise.corpora.record import Record
from lipwise.errors import DataError, LipwiseError, MediaError

__all__ = ["Data", "Record", "labelled_by", "records", "require_labels", "split_of"]

Source = str | PathLike[str] | Record
Data = Source | Iterable[Source]

_MANIFEST_SUFFIXES = {".csv", ".tsv", ".txt"}
_WORKBOOK_SUFFIXES = {".numbers", ".ods", ".xls", ".xlsx"}


def records(
    data: Data, *, keep_going: bool = False, every_label: bool = False, words: bool = False
) -> list[Record]:
    """The clips that DATA names, in order: media files, folders, manifests or ready records.

    With `keep_going`, a folder or manifest that cannot be listed becomes one faulty record. With
    `every_label`, a word's subfolder that holds no clips is an error. With `words`, a corpus that
    times its words gives each of them, not its whole clips.
    """
    found = []
    for source in [data] if isinstance(data, str | PathLike | Record) else data:
        try:
            found += (
                [source]
                if isinstance(source, Record)
                else _read(Record(Path(source)).path, every_label, words)
            )
        except LipwiseError as error:
            if not keep_going or isinstance(source, Record):
                raise
            found.append(Record(Path(source), fault=str(error)))
    return found


def split_of(found: list[Record], split: str) -> list[Record]:
    """Of a corpus that has its own splits, only that one."""
    return [record for record in found if record.split in (None, split)]


def require_labels(found: list[Record]) -> list[Record]:
    """The records, with a fault on each that has no label."""
    if not any(record.text for record in found):
        where = found[0].row or found[0].path if found else "DATA"
        raise DataError(
            f"{where}: has no label, nor has any other clip; use a folder with a subfolder for "
            "each word, or a manifest with a text column"
        )
    cause = "has no label; put it in a word's subfolder, or fill in its text"
    return [
        record if record.text or record.fault else replace(record, fault=f"{record.path}: {cause}")
        for record in found
    ]


def labelled_by(found: list[Record], label: str) -> list[Record]:
    """As `require_labels`, with the `label` in `text`. A speaker has a column or a folder."""
    if label == "speaker":
        if found and all(record.row and not record.speaker for record in found):
            raise DataError(
                f"{found[0].row}: has no speaker, nor has any other row; add that column"
            )
        cause = "has no speaker; fill it in"
        found = [
            replace(
                r, text=r.speaker, fault=r.fault or (None if r.speaker else f"{r.path}: {cause}")
            )
            if r.row or r.speaker
            else r
            for r in found
        ]
    return require_labels(found)


def _read(path: Path, every_label: bool, words: bool) -> list[Record]:
    if os.path.isdir(path):
        return (
            read_lrw(path, words) or (words and read_grid(path)) or read_folder(path, every_label)
        )
    if path.suffix.lower() in _WORKBOOK_SUFFIXES:
        raise DataError(f"{path}: is a workbook; save the manifest as CSV UTF-8")
    if path.suffix.lower() in _MANIFEST_SUFFIXES:
        return read_manifest(path)
    if not os.path.exists(path):
        raise MediaError(f"{path}: does not exist; check the path")
    return [Record(path)]
