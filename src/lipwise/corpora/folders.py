"""A folder of clips, with a subfolder for each label where there are labels."""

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
    for clip in clips_in(root, ()):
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


def clips_in(folder: Path, above: tuple[Path, ...]) -> Iterator[Path]:
    if folder.resolve() in above:  # a link back up the tree
        return
    if len(above) > MAX_DEPTH:
        raise DataError(f"{folder}: is over {MAX_DEPTH} folders deep; name a folder nearer to it")
    inside = (*above, folder.resolve())
    clips: list[Path] = []
    for path in entries(folder):
        clips += clips_in(path, inside) if os.path.isdir(path) else [path] * may_be_recording(path)
    # Pictures beside videos are thumbnails, not a clip.
    yield from clips or [folder] * (len(numbered_pictures(folder)) > 1)
