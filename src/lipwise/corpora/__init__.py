"""DATA, in any layout, to uniform records."""

import os
from collections.abc import Iterable
from dataclasses import replace
from functools import cache
from os import PathLike
from pathlib import Path

from lipwise.annotations import READERS, is_annotation
from lipwise.corpora import findings, kaldi
from lipwise.corpora.beside import Wanted, annotated, read_annotation, read_listing, untiered
from lipwise.corpora.choosing import chosen
from lipwise.corpora.flickr import read_flickr
from lipwise.corpora.folders import read_folder
from lipwise.corpora.grid import read_grid
from lipwise.corpora.lrw import read_lrw
from lipwise.corpora.manifest import MANIFEST_SUFFIXES, read_manifest
from lipwise.corpora.neighbours import LISTING, Near, Neighbours
from lipwise.corpora.record import Record
from lipwise.corpora.transcripts import read_plain
from lipwise.errors import DataError, LipwiseError, MediaError

__all__ = [
    "Data",
    "Record",
    "labelled_by",
    "records",
    "require_labels",
    "require_transcripts",
    "split_of",
    "transcript",
]

Source = str | PathLike[str] | Record
Data = Source | Iterable[Source]

_WORKBOOK_SUFFIXES = {".numbers", ".ods", ".xls", ".xlsx"}


def records(
    data: Data,
    *,
    keep_going: bool = False,
    every_label: bool = False,
    words: bool = False,
    sentences: bool = False,
) -> list[Record]:
    """The clips that DATA names, in order: media, folders, manifests, annotations or records.

    With `keep_going`, a folder or manifest that cannot be listed becomes one faulty record. With
    `every_label`, a word's subfolder that holds no clips is an error. With `words`, a corpus that
    times its words gives each of them, not its whole clips. With `sentences`, it gives utterances,
    and a clip takes the transcript beside it.
    """
    found, near = [], cache(Neighbours)
    for source in [data] if isinstance(data, str | PathLike | Record) else data:
        if isinstance(source, Record):
            found.append(source)
            continue
        path, tier = _with_tier(source)
        try:
            found += _read(path, Wanted(words, sentences, every_label, tier), near)
        except LipwiseError as error:
            if not keep_going:
                raise
            found.append(Record(path, fault=str(error)))
    return found


def transcript(path: str | PathLike[str]) -> str:
    """All that a text file or an annotation says was said, on one line."""
    file, tier = _with_tier(path)
    if not is_annotation(file):
        return read_plain(file)
    tiers = chosen(file, READERS[file.suffix.lower()](file).tiers, tier, words=False)
    if len({each.recording for each in tiers}) > 1:
        raise DataError(f"{file}: is about several recordings; give it as DATA")
    intervals = sorted((i for each in tiers for i in each.intervals), key=lambda i: i.start)
    return " ".join(interval.text for interval in intervals)


def split_of(found: list[Record], split: str) -> list[Record]:
    """Of a corpus that has its own splits, only that one."""
    return [record for record in found if record.split in (None, split)]


def require_labels(found: list[Record]) -> list[Record]:
    """The records, with a fault on each that has no label."""
    return _require(
        found,
        "label",
        "use a folder with a subfolder for each word, or a manifest with a text column",
        "put it in a word's subfolder, or fill in its text",
    )


def require_transcripts(found: list[Record]) -> list[Record]:
    """The records, with a fault on each that has no transcript."""
    return _require(
        found,
        "transcript",
        "put a .txt file of the same name beside each, or use a manifest with a text column",
        "put a .txt file of the same name beside it, or fill in its text",
    )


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


def _require(found: list[Record], what: str, for_all: str, for_one: str) -> list[Record]:
    if not any(record.text for record in found):
        if faulty := next((record for record in found if record.fault), None):
            raise DataError(faulty.explain(faulty.fault))
        where = found[0].row or found[0].path if found else "DATA"
        raise DataError(f"{where}: has no {what}, nor has any other clip; {for_all}")

    def checked(record: Record) -> Record:
        if not record.text:
            return replace(record, fault=f"{record.path}: has no {what}; {for_one}")
        tabled = record.source and record.source.suffix.lower() == ".csv"
        if tabled and "??" in record.text and not record.text.strip("? "):
            cause = "as Excel's plain CSV writes letters that it cannot hold"
            fault = f"the {what} is {record.text!r}, {cause}; type it and save as CSV UTF-8"
            return replace(record, fault=fault)
        return record

    return [record if record.fault else checked(record) for record in found]


def _with_tier(source: str | PathLike[str]) -> tuple[Path, str | None]:
    """Split PATH#TIER, unless that is itself a file."""
    whole = name = os.fspath(source)
    while "#" in name and not os.path.lexists(name):
        name = name.rpartition("#")[0]
    name = name if os.path.lexists(name) else whole
    return Path(os.path.abspath(name)), whole[len(name) + 1 :] or None


def _read(path: Path, wanted: Wanted, near: Near) -> list[Record]:
    suffix = path.suffix.lower()
    if os.path.isdir(path):
        return _folder(path, wanted, near)
    if suffix in _WORKBOOK_SUFFIXES:
        raise DataError(f"{path}: is a workbook; save the manifest as CSV UTF-8")
    if is_annotation(path):
        return read_annotation(path, wanted, near(path.parent))
    if path.name == kaldi.INDEX:
        return untiered(path, wanted, kaldi.read_kaldi(path.parent))
    if path.name.lower().endswith(LISTING):
        return untiered(path, wanted, read_listing(path, near(path.parent)))
    if suffix in MANIFEST_SUFFIXES and findings.is_names(path):
        return untiered(path, wanted, findings.read_names(path))
    if suffix in MANIFEST_SUFFIXES:
        return untiered(path, wanted, read_manifest(path))
    if not os.path.exists(path):
        raise MediaError(f"{path}: does not exist; check the path")
    return annotated(path, [Record(path)], wanted, near)


def _folder(root: Path, wanted: Wanted, near: Near) -> list[Record]:
    if os.path.isfile(root / kaldi.INDEX):
        return untiered(root, wanted, kaldi.read_kaldi(root))
    if spoken := read_flickr(root, wanted.sentences):
        return untiered(root, wanted, spoken)
    if wanted.words and (named := findings.read_findings(root)):
        return untiered(root, wanted, named)
    timed = wanted.words or wanted.sentences
    if not wanted.tier and (
        found := read_lrw(root, wanted.words) or (timed and read_grid(root, wanted.sentences))
    ):
        return found
    return annotated(root, read_folder(root, wanted.every_label), wanted, near)
