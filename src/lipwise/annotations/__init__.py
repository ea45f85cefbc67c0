"""Timed text in other programs' formats. Each is read into, and written from, a `Document`."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

from lipwise.annotations import audacity, ctm, elan, subtitles, table, textgrid
from lipwise.annotations.tiers import Document

__all__ = ["FORMATS", "READERS", "Format", "is_annotation"]


@dataclass(frozen=True)
class Format:
    suffix: str
    write: Callable[[Document], str]
    several: bool = False  # recordings can follow one another in a file
    header: str = ""  # above them all
    extend: Callable[[Path, Document], str] | None = None  # a file's text, with more tiers


FORMATS = {
    "srt": Format(".srt", subtitles.write_srt),
    "vtt": Format(".vtt", subtitles.write_vtt),
    "textgrid": Format(".TextGrid", textgrid.write, extend=textgrid.extend),
    "eaf": Format(".eaf", elan.write, extend=elan.extend),
    "ctm": Format(".ctm", ctm.write, several=True),
    "csv": Format(".csv", table.write, several=True, header=table.HEADER),
}
# By suffix. Of several files beside one recording, the first here is taken.
READERS: dict[str, Callable[[Path], Document]] = {
    ".textgrid": textgrid.read,
    ".eaf": elan.read,
    ".lab": audacity.read,
    ".txt": audacity.read,
    ".ctm": ctm.read,
    ".vtt": subtitles.read_vtt,
    ".srt": subtitles.read_srt,
}


def is_annotation(path: Path) -> bool:
    """Whether a file holds timed text, and not a manifest or a plain transcript."""
    reader = READERS.get(path.suffix.lower())
    return audacity.is_labels(path) if reader is audacity.read else bool(reader)
