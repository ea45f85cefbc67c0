"""A folder of clips, with a subfolder for each label where there are labels."""

import math
import os
from collections.abc import Iterator
from pathlib import Path

from lipwise.corpora.outputs import outputs_in
from lipwise.corpora.record import Record
from lipwise.errors import DataError
from lipwise.media.names import entries, may_be_recording, numbered_pictures

MAX_DEPTH = 16  # folders within folders


def read_folder(root: Path, every_label: bool) -> list[Record]:
    """Every clip below `root`, labelled with the name of the top subfolder that holds it."""
    found = []
    for clip in clips_in(root):
        parts = clip.relative_to(root).parts
        labelled = len(parts) > 1 or (len(parts) == 1 and os.path.isdir(clip))
        found.append(Record(clip, parts[0] if labelled else None))
    if not found and (ours := outputs_in(root)):
        raise DataError(f"{root}: holds {ours[0].what}, not recordings; {ours[0].instead}")
    if not found:
        layout = ", in one subfolder for each word" * every_label
        raise DataError(f"{root}: holds no clips; put recordings in it{layout}")
    if every_label:
        used = {root / part for r in found for part in r.path.relative_to(root).parts[:1]}
        for path in entries(root):
            if os.path.isdir(path) and path not in used and not outputs_in(path):
                raise DataError(
                    f"{path}: holds no clips; add recordings of this word, or remove it"
                )
    return found


def clips_in(folder: Path) -> Iterator[Path]:
    """Recordings, and folders of numbered pictures."""
    return _clips(_Folder(folder))


def files_in(folder: Path, depth: float = math.inf) -> Iterator[Path]:
    """Every file that a person would see, down to so many folders below this one."""
    return _files(_Folder(folder), depth)


class _Folder:
    """One step of a walk that follows links, but never up the tree or round in a circle."""

    def __init__(self, path: Path, parent: "_Folder | None" = None) -> None:
        self.path, self._real = path, Path(os.path.realpath(path))
        self._depth: int = parent._depth + 1 if parent else 0
        self._above: set[Path] = {
            self._real,
            *self._real.parents,
            *(parent._above if parent else ()),
        }
        # Each top subfolder is a label, and several may link to the same clips.
        self._seen: set[Path] = parent._seen if parent and parent._depth else set()

    def __iter__(self) -> Iterator["Path | _Folder"]:
        if self._depth > MAX_DEPTH:
            raise DataError(
                f"{self.path}: is over {MAX_DEPTH} folders deep; name a folder nearer to it"
            )
        for path in entries(self.path):
            if not os.path.isdir(path):
                yield path
                continue
            inner = _Folder(path, self)
            if inner._real not in self._above and inner._real not in self._seen:
                inner._seen.add(inner._real)
                yield inner


def _clips(folder: _Folder) -> Iterator[Path]:
    clips: list[Path] = []
    for each in folder:
        clips += _clips(each) if isinstance(each, _Folder) else [each] * may_be_recording(each)
    # Pictures beside videos are thumbnails, not a clip.
    yield from clips or [folder.path] * (len(numbered_pictures(folder.path)) > 1)


def _files(folder: _Folder, depth: float) -> Iterator[Path]:
    for each in folder:
        if not isinstance(each, _Folder):
            yield each
        elif depth:
            yield from _files(each, depth - 1)
