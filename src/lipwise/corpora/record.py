"""One example, whatever layout it came from."""

import os
import unicodedata
from dataclasses import dataclass
from pathlib import Path


@dataclass(frozen=True)
class Record:
    """A recording, or a span of it, with what is known about it."""

    path: Path  # made absolute
    text: str | None = None
    start: float | None = None  # seconds; None for the start of the recording
    end: float | None = None  # seconds; None for its end
    speaker: str | None = None
    row: str | None = None  # "manifest, line N", if it came from one
    fault: str | None = None  # why the row cannot be used, with the way out

    def __post_init__(self) -> None:
        object.__setattr__(self, "path", Path(os.path.abspath(self.path)))
        for name in ("text", "speaker"):
            # macOS spells folder names in decomposed Unicode, Linux in any bytes at all, and
            # cells gather stray spaces.
            raw = (getattr(self, name) or "").encode(errors="surrogateescape")
            value = unicodedata.normalize(
                "NFC", " ".join(raw.decode(errors="backslashreplace").split())
            )
            object.__setattr__(self, name, value or None)

    @property
    def has_span(self) -> bool:
        return self.start is not None or self.end is not None

    def explain(self, problem: object) -> str:
        """A message about this record, led by its row where it has one."""
        return f"{self.row}: {problem}" if self.row else str(problem)
