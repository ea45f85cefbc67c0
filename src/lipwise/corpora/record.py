"""One example, whatever layout it came from."""

import os
from dataclasses import dataclass
from pathlib import Path

from lipwise.textfiles import composed


def spelt(label: str) -> str:
    """One spelling for a label, however it was typed or saved.

    macOS spells folder names in decomposed Unicode, Linux in any bytes at all, and cells gather
    stray spaces.
    """
    text = label.encode(errors="surrogateescape").decode(errors="backslashreplace")
    return composed(" ".join(text.split()))


@dataclass(frozen=True)
class Record:
    """A recording, or a span of it, with what is known about it."""

    path: Path  # made absolute
    text: str | None = None
    start: float | None = None  # seconds; None for the start of the recording
    end: float | None = None  # seconds; None for its end
    speaker: str | None = None
    row: str | None = None  # such as "manifest, line N", if it came from a file of text
    fault: str | None = None  # why the row cannot be used, with the way out
    split: str | None = None  # "train", "val" or "test", in a corpus that has its own
    source: Path | None = None  # the manifest, annotation or transcript that it came from
    image: Path | None = None  # the picture that it speaks of
    translation: str | None = None  # what is said, in a written language

    def __post_init__(self) -> None:
        object.__setattr__(self, "path", Path(os.path.abspath(self.path)))
        for name in ("text", "speaker", "translation"):
            object.__setattr__(self, name, spelt(getattr(self, name) or "") or None)

    @property
    def has_span(self) -> bool:
        return self.start is not None or self.end is not None

    def explain(self, problem: object) -> str:
        """A message about this record, led by its row where it has one."""
        return f"{self.row}: {problem}" if self.row else str(problem)
