"""Lip Reading in the Wild (Chung and Zisserman, 2016): WORD/train/WORD_00001.mp4, or .npz."""

import os
import re
from pathlib import Path

from lipwise.corpora.record import Record
from lipwise.frames import CLIP, VIDEO_RATE
from lipwise.media.arrays import is_array
from lipwise.media.names import entries, may_be_recording

SPLITS = ("train", "val", "test")

_DURATION = re.compile(r"^\s*duration:?\s*(\d*[.,]?\d+)", re.I | re.M)
_MOST_TEXT = 4096  # characters


def read_lrw(root: Path) -> list[Record]:
    """Nothing, unless every subfolder of `root` holds only folders named after splits."""
    splits = []
    for word in filter(os.path.isdir, entries(root)):
        inside = [path for path in entries(word) if os.path.isdir(path) or may_be_recording(path)]
        if not inside or any(path.name.lower() not in SPLITS for path in inside):
            return []
        splits += inside
    return [record for split in splits for record in _split(split)]


def _split(folder: Path) -> list[Record]:
    files = entries(folder)
    notes = {file.stem: file for file in files if file.suffix.lower() == ".txt"}
    videos = {file.stem for file in files if may_be_recording(file)}
    return [
        Record(file, folder.parent.name, *_word(notes.get(file.stem)), split=folder.name.lower())
        for file in files
        if may_be_recording(file) or (is_array(file) and file.stem not in videos)
    ]


def _word(note: Path | None) -> tuple[float | None, float | None]:
    """The frames that the reference code takes for the word, which is in the middle."""
    if not (note and os.path.isfile(note) and os.access(note, os.R_OK)):
        return None, None
    with note.open(encoding="utf-8-sig", errors="replace") as file:
        found = _DURATION.search(file.read(_MOST_TEXT))
    if not found:
        return None, None
    middle, half = (CLIP - 1) // 2, int(float(found[1].replace(",", ".")) / 2 * VIDEO_RATE)
    half = min(half + 1, middle - 1)
    return (middle - half) / VIDEO_RATE, (middle + half) / VIDEO_RATE
