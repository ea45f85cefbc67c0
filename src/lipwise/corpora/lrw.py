"""Lip Reading in the Wild (Chung and Zisserman, 2016): WORD/train/WORD_00001.mp4, or .npz."""

import os
import re
from pathlib import Path

from lipwise.corpora.folders import clips_in
from lipwise.corpora.record import Record
from lipwise.errors import DataError
from lipwise.frames import CLIP, VIDEO_RATE
from lipwise.media.arrays import is_array
from lipwise.media.names import entries, may_be_recording
from lipwise.textfiles import start_of

SPLITS = ("train", "val", "test")

_DURATION = re.compile(r"^[ \t]*duration:?\s*(\d{0,9}[.,]?\d{1,9})", re.I | re.M)
_MOST_BYTES = 4096


def read_lrw(root: Path, words: bool) -> list[Record]:
    """Nothing, unless every subfolder of `root` holds only folders named after splits.

    With `words`, a record is the span of its clip's word. Then it is enough that most subfolders
    hold a split and one holds several, and what lies beside the splits is a fault: read as plain
    folders, such a tree would have its test clips trained on.
    """
    folders = {word: _inside(word) for word in filter(os.path.isdir, entries(root))}
    names = [{path.name.lower() for path in inside} for inside in folders.values()]
    counts = [len(each.intersection(SPLITS)) for each in names]
    mostly = 2 * counts.count(0) < len(counts) and max(counts) > 1
    if not ((words and mostly) or all(each and each.issubset(SPLITS) for each in names)):
        return []
    found = []
    for word, inside in folders.items():
        for path in inside:
            if path.name.lower() in SPLITS:
                found += _split(path, word.name, path.name.lower(), words)
            else:
                fault = f"{path}: is in no split; put its clips in {word.name}'s train, val or test"
                found.append(Record(path, word.name, fault=fault))
        if not inside:
            found.append(Record(word, fault=f"{word}: holds no clips; add some, or remove it"))
    return found


def _inside(folder: Path) -> list[Path]:
    return [path for path in entries(folder) if os.path.isdir(path) or may_be_recording(path)]


def _split(folder: Path, word: str, split: str, timed: bool) -> list[Record]:
    files = entries(folder)
    notes = {file.stem: file for file in files if timed and file.suffix.lower() == ".txt"}
    videos = {file.stem for file in files if may_be_recording(file)}
    clips = [f for f in files if may_be_recording(f) or (is_array(f) and f.stem not in videos)]
    for inner in filter(os.path.isdir, (file for file in files if not file.suffix)):
        clips += clips_in(inner)
    return [Record(clip, word, *_word(notes.get(clip.stem)), split=split) for clip in clips]


def _word(note: Path | None) -> tuple[float | None, float | None]:
    """The frames that the reference code takes for the word, which is in the middle."""
    try:
        found = note and _DURATION.search(start_of(note, _MOST_BYTES).decode(errors="replace"))
    except DataError:
        found = None
    if not found:
        return None, None
    middle, half = (CLIP - 1) // 2, int(float(found[1].replace(",", ".")) / 2 * VIDEO_RATE)
    half = min(half + 1, middle - 1)
    return (middle - half) / VIDEO_RATE, (middle + half) / VIDEO_RATE
