"""Recordings, and the annotations or transcripts that lie beside them."""

from collections import defaultdict
from dataclasses import dataclass, replace
from pathlib import Path

from lipwise.annotations import READERS, is_annotation
from lipwise.annotations.tiers import Document, Tier
from lipwise.corpora.choosing import chosen, spans
from lipwise.corpora.kaldi import Entry, read_table
from lipwise.corpora.neighbours import Near, Neighbours
from lipwise.corpora.record import Record
from lipwise.corpora.transcripts import read_plain
from lipwise.errors import DataError
from lipwise.textfiles import composed

_LUMPED = "its words have no times of their own; align their boundaries in ELAN"


@dataclass(frozen=True)
class Wanted:
    """What a job asks of DATA."""

    words: bool = False
    sentences: bool = False
    every_label: bool = False
    tier: str | None = None  # from DATA#TIER


def read_annotation(path: Path, wanted: Wanted, near: Neighbours) -> list[Record]:
    """A record for each labelled interval of a file that was named as DATA."""
    document = READERS[path.suffix.lower()](path)
    recordings: dict[str | None, list[Tier]] = defaultdict(list)
    for tier in document.tiers:
        recordings[tier.recording].append(tier)
    if len(recordings) < 2:
        media = near.recording_of(path, document) or near.called(next(iter(recordings), None))
        if not media:
            link = f", or {document.media[0].path.name} as it says" if document.media else ""
            raise DataError(f"{path}: has no recording; put one of the same name beside it{link}")
        return _intervals(media, path, document, wanted)
    found = []
    for name, tiers in recordings.items():
        if media := near.called(name):
            found += _intervals(media, path, Document(tuple(tiers)), wanted)
        else:
            row, fault = f"{path}, {tiers[0].intervals[0].where}", f"put {name} beside this file"
            found.append(Record(path, row=row, fault=f"its recording is not there; {fault}"))
    return found


def read_listing(path: Path, near: Neighbours) -> list[Record]:
    """LibriSpeech's `*.trans.txt`, named as DATA."""
    if not (table := read_table(path)):
        raise DataError(f"{path}: is empty; add a line with a recording's name and its words")
    return [
        _listed(near.called(name) or path.parent / f"{name}.flac", path, entry)
        for name, entry in table.items()
    ]


def annotated(root: Path, clips: list[Record], wanted: Wanted, near: Near) -> list[Record]:
    """The clips, or what lies beside them. In a corpus of transcripts, a subfolder is a speaker."""
    everywhere = wanted.sentences or wanted.tier
    said = {
        clip.path: found
        for clip in clips
        if everywhere or (wanted.words and not clip.text)
        if (found := _beside(clip.path, wanted, near(clip.path.parent)))
    }
    if not said:
        return untiered(root, wanted, clips)
    found = []
    for clip in clips:
        if clip.path not in said:
            found.append(Record(clip.path) if everywhere else clip)
        elif not _is_twin(clip.path, said, near):
            folder = clip.path.parent.name if root in clip.path.parent.parents else None
            found += [replace(each, speaker=each.speaker or folder) for each in said[clip.path]]
    return found


def _is_twin(clip: Path, said: dict[Path, list[Record]], near: Near) -> bool:
    """A video's sound often lies beside it under the same name. One transcript counts once."""
    first = near(clip.parent).called(clip.stem) or clip
    return first != clip and first in said and said[first][0].source == said[clip][0].source


def untiered(path: Path, wanted: Wanted, found: list[Record]) -> list[Record]:
    """The records, unless a tier was asked of something that has none."""
    if wanted.tier:
        raise DataError(
            f"{path}: has no annotation with a tier {wanted.tier!r}; check the path, "
            f"or leave out #{wanted.tier}"
        )
    return found


def _beside(clip: Path, wanted: Wanted, near: Neighbours) -> list[Record] | None:
    """What lies beside a clip says of it, or None. A file that cannot be used gives a fault."""
    notes = [each for each in near.notes_of(clip) if wanted.sentences or is_annotation(each)]
    try:
        if not notes:
            listed = wanted.sentences and near.listed.get(composed(clip.stem))
            return [_listed(clip, *listed)] if listed else None
        if not is_annotation(notes[0]):
            return [Record(clip, read_plain(notes[0]), row=str(notes[0]), source=notes[0])]
        document = READERS[notes[0].suffix.lower()](notes[0])
        if len({tier.recording for tier in document.tiers}) > 1:
            own = (tier for tier in document.tiers if near.called(tier.recording) == clip)
            document = Document(tuple(own))
        return _intervals(clip, notes[0], document, wanted)
    except DataError as error:
        return [Record(clip, fault=str(error), source=notes[0] if notes else None)]


def _listed(clip: Path, listing: Path, entry: Entry) -> Record:
    speaker = clip.stem.partition("-")[0] if clip.stem.count("-") == 2 else None
    return Record(clip, entry.value, speaker=speaker, row=entry.row, source=listing)


def _intervals(media: Path, path: Path, document: Document, wanted: Wanted) -> list[Record]:
    origin = document.origin(media)
    found = []
    for tier in chosen(path, document.tiers, wanted.tier, wanted.words):
        place = f"{path}, tier {tier.name!r}" if tier.name and not tier.recording else str(path)
        for each in spans(tier, wanted.sentences):
            start, end = each.start + origin, each.end + origin
            fault = _LUMPED if each.lumped and wanted.words else None
            row = f"{place}, {each.where}"
            found.append(
                Record(media, each.text, start, end, tier.speaker, row, fault, source=path)
            )
    return sorted(found, key=lambda record: record.start or 0)
