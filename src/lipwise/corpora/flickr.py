"""The Flickr8k audio captions (Harwath and Glass, 2015), unpacked beside the pictures and text."""

import os
from collections.abc import Iterator
from pathlib import Path

from lipwise.corpora.record import Record
from lipwise.errors import DataError
from lipwise.textfiles import lines_of

_INDEX = "wav2capt.txt"
_SPLITS = {"train": "train", "val": "dev", "test": "test"}
_PICTURES = ("Flicker8k_Dataset", "Flickr8k_Dataset", "Images")  # the first is the original's


def read_flickr(root: Path, transcribed: bool) -> list[Record]:
    """A record for each spoken caption; none if `root` is no such corpus.

    The written captions are opened only if they are to be `transcribed`.
    """
    audio = next((f for f in (root, root / "flickr_audio") if os.path.isfile(f / _INDEX)), None)
    if not audio:
        return []

    def near(*names: str) -> Path | None:
        folders = (audio.parent / "Flickr8k_text", audio.parent / _PICTURES[1], audio.parent, audio)
        return next((f / n for f in folders for n in names if os.path.exists(f / n)), None)

    pictures = near(*_PICTURES) or audio.parent / _PICTURES[0]
    speakers = {sound: speaker for _, (sound, speaker) in _rows(near("wav2spk.txt"), 2)}
    splits = {
        picture: split
        for split, name in _SPLITS.items()
        for _, (picture,) in _rows(near(f"Flickr_8k.{name}Images.txt"), 1)
    }
    written = dict(captions(near("Flickr8k.token.txt"))) if transcribed else {}
    return [
        Record(
            audio / "wavs" / sound,
            written.get(picture + number),
            speaker=speakers.get(sound),
            row=where,
            split=splits.get(picture, "unused" if splits else None),
            image=pictures / picture,
        )
        for where, (sound, picture, number) in _rows(audio / _INDEX, 3)
    ]


def captions(path: Path | None) -> Iterator[tuple[str, str]]:
    """Each `picture#number` and its text, from the caption file of Flickr8k or Flickr30k."""
    return ((key, text) for _, (key, text) in _rows(path, 2))


def _rows(path: Path | None, fields: int) -> Iterator[tuple[str, tuple[str, ...]]]:
    for number, line in lines_of(path) if path else ():
        if len(row := tuple(line.split(maxsplit=fields - 1))) < fields:
            raise DataError(f"{path}, line {number}: has too few fields; get a fresh copy")
        yield f"{path}, line {number}", row
