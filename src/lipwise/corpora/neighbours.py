"""Which files in one folder belong together."""

import os
from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path

from lipwise.annotations import READERS, ctm, elan, is_annotation
from lipwise.annotations.ledger import Ledger
from lipwise.annotations.tiers import Document
from lipwise.corpora.kaldi import Entry, read_table
from lipwise.corpora.paths import on_disk
from lipwise.errors import DataError, MediaError
from lipwise.media.names import entries, is_sound, may_be_recording, numbered_pictures
from lipwise.textfiles import composed

LISTING = ".trans.txt"  # ends the name of LibriSpeech's transcripts of a chapter


class Neighbours:
    """Lists its folder once, however many of its files are asked about."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._below = folder, cache(Neighbours)
        self._files: list[Path] = []
        with suppress(MediaError):  # a file can be readable in a folder that is not
            self._files = entries(folder)
        self._notes: dict[str, list[Path]] = defaultdict(list)
        for file in self._files:
            if file.suffix.lower() in READERS:
                self._notes[composed(file.stem.removesuffix(".audacity"))].append(file)

    def notes_of(self, clip: Path) -> list[Path]:
        """The annotations and transcripts of its name, the best first.

        What lipwise wrote comes last, so that its answers never displace a user's transcript.
        """
        notes = self._notes.get(composed(clip.name)) or self._notes.get(composed(clip.stem), [])
        if len(notes) < 2:
            return notes or self._linking.get(clip, [])
        order = list(READERS)
        return sorted(
            notes,
            key=lambda n: (n in self._ledger, not is_annotation(n), order.index(n.suffix.lower())),
        )

    def note_in(self, clip: Path, suffix: str) -> Path | None:
        """Its best annotation in one format."""
        notes = [*self.notes_of(clip), *self._linking.get(clip, [])]
        return next((note for note in notes if note.suffix.lower() == suffix.lower()), None)

    def recording_of(self, note: Path, document: Document | None = None) -> Path | None:
        """The one of its name, or that it links to, or of its name less a tag such as `.en`."""
        links = filter(None, (on_disk(link.path) for link in document.media)) if document else ()
        linked = filter(os.path.isfile, filter(may_be_recording, links))
        return self.called(note.stem) or next(linked, None) or self.called(Path(note.stem).stem)

    def called(self, name: str | None) -> Path | None:
        """The recording of this name, with or without its suffix. A video comes before a sound."""
        if name and "/" in name and (inner := Path(name)).parts[1:] and not inner.is_absolute():
            return self._below(self._folder / inner.parent).called(inner.name)
        found = self._recordings.get(composed(name or ""), [])
        return next((p for p in found if not os.path.isdir(p) or numbered_pictures(p)), None)

    @cached_property
    def listed(self) -> dict[str, tuple[Path, Entry]]:
        """The file and the line for each name in LibriSpeech's transcripts."""
        listings = (file for file in self._files if file.name.lower().endswith(LISTING))
        return {name: (f, entry) for f in listings for name, entry in read_table(f).items()}

    @cached_property
    def _recordings(self) -> dict[str, list[Path]]:
        found = defaultdict(list)
        files = sorted(filter(may_be_recording, self._files), key=is_sound)
        clips = [*files, *(file for file in self._files if not file.suffix and os.path.isdir(file))]
        for spelling in (str, ctm.field):
            for clip in clips:
                for name in (clip.name, clip.stem):
                    found[composed(spelling(name))].append(clip)
        return found

    @cached_property
    def _linking(self) -> dict[Path, list[Path]]:
        """The ELAN files that are not named after their recordings."""
        found = defaultdict(list)
        for file in self._files:
            if file.suffix.lower() == ".eaf" and not self.called(file.stem):
                with suppress(DataError):
                    if media := self.recording_of(file, elan.read(file)):
                        found[Path(os.path.abspath(media))].append(file)
        return found

    @cached_property
    def _ledger(self) -> Ledger:
        return Ledger(self._folder)


Near = Callable[[Path], Neighbours]  # of a folder, remembered
