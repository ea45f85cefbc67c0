"""GRID (Cooke et al., 2006): videos in a folder for each speaker, and `.align` files of words."""

import os
import re
from collections import defaultdict
from pathlib import Path

from lipwise.corpora.folders import files_in
from lipwise.corpora.record import Record
from lipwise.errors import DataError
from lipwise.media.names import may_be_recording
from lipwise.textfiles import lines_of

_UNITS = 25_000  # in a second
_PAUSES = {"sil", "sp"}
_SPEAKER = re.compile(r"s\d+(?!\d)", re.I)
_LINE = re.compile(r"(\d{1,12})[\s,;]+(\d{1,12})[\s,;]+([^\s,;]+)[\s,;]*")
_DEPTH = 4  # folders, in which the archives unpack
_MOST_BYTES = 1 << 20


def read_grid(root: Path, sentences: bool) -> list[Record]:
    """A record for each word, or for each whole clip; nothing, unless there are `.align` files."""
    files = list(files_in(root, _DEPTH))
    aligns: dict[str, list[Path]] = defaultdict(list)
    for file in files:
        if file.suffix.lower() == ".align":
            aligns[file.stem.lower()].append(file)
    clips: dict[tuple[str | None, str], Path] = {}
    found = []
    # The corpus has its sound in files of its own too; the video comes first.
    for file in sorted(filter(may_be_recording, files), key=lambda f: f.suffix.lower() == ".wav"):
        speaker = _speaker(file, root)
        first = clips.setdefault((speaker, file.stem.lower()), file)
        if not speaker and first != file and first.suffix == file.suffix:
            cause = f"has the name of {first}; give each speaker a folder named s1, s2..."
            found.append(Record(file, fault=f"{file}: {cause}"))
    if not any(stem in aligns for _, stem in clips):
        return []
    for (speaker, stem), clip in clips.items():
        own = [each for each in aligns[stem] if _speaker(each, root) == speaker]
        own = own or [each for each in aligns[stem] if not _speaker(each, root)]
        own.sort(key=lambda each: -len(os.path.commonpath([each, clip])))
        fault = f"{clip}: has no .align file; add it beside the others"
        words = _words(clip, own[0], speaker) if own else [Record(clip, fault=fault)]
        if sentences:
            text = " ".join(word.text or "" for word in words)
            faulty = next((word for word in words if word.fault), None)
            words = [faulty or Record(clip, text, speaker=speaker, row=str(own[0]))]
        found += words
    return found


def _speaker(file: Path, root: Path) -> str | None:
    found = map(_SPEAKER.match, reversed(file.relative_to(root.parent).parts[:-1]))
    return next((match[0].lower() for match in found if match), None)


def _words(clip: Path, align: Path, speaker: str | None) -> list[Record]:
    try:
        lines = list(lines_of(align, _MOST_BYTES))
    except DataError as error:
        return [Record(clip, fault=str(error))]
    found = []
    for number, line in lines:
        row = f"{align}, line {number}"
        if match := _LINE.fullmatch(line):
            start, end = (int(units) / _UNITS for units in match.groups()[:2])
            word = match[3].lower()
            found += [Record(clip, word, start, end, speaker, row)] * (word not in _PAUSES)
        else:
            found.append(Record(clip, row=row, fault="is not a start, an end and a word; mend it"))
    return found if lines else [Record(clip, fault=f"{align}: is empty; get a fresh copy")]
