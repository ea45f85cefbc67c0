"""What a run of the demo found."""

from dataclasses import dataclass
from pathlib import Path

from lipwise.demo.talker import Take
from lipwise.results import Reading


@dataclass(frozen=True)
class Trial:
    said: str
    taught: bool
    take: Take
    reading: Reading

    @property
    def right(self) -> bool:
        return not self.reading.error and self.reading.text == (self.said if self.taught else None)


@dataclass(frozen=True)
class Outcome:
    phrases: tuple[str, ...]  # those that were taught
    trials: tuple[Trial, ...]
    model: Path
    page: Path
