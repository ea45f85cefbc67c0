"""An index on disk: a folder whose description names the files that count, and how much of them.

Frames are only ever added at the end of their file, other files never change, and the description
is replaced last. So a reader needs no lock, and a writer may die at any moment.
"""

import hashlib
import json
import os
import re
import secrets
import zlib
from collections.abc import Callable, Container, Iterator
from contextlib import closing, contextmanager, suppress
from dataclasses import dataclass, field, fields
from pathlib import Path
from typing import BinaryIO, NamedTuple, get_type_hints

import numpy as np

from lipwise import modelfile
from lipwise.corpora.outputs import INDEX
from lipwise.errors import DamageError, DataError, ModelError, UsageError
from lipwise.explore.archive import Archive, Entry, append
from lipwise.explore.shortlist import Lists
from lipwise.kernels.subsequence import WALL
from lipwise.results import OnProgress, Progress, notify
from lipwise.storage import alone_with, replacing, writing
from lipwise.streams.features import Features

FORMAT = 1
MAX_FRAMES = (1 << 32) - 1

_FEATURES = "features.lipwise"
_OURS = re.compile(r"(frames|lists)-[0-9a-f]{16}(\.\w+\.npy)?")
_LEAST_PART = 100_000  # frames; fewer are searched exactly in less time than lists would take
_MOST_PART = 12_000_000  # which bounds the memory that building lists takes
_TAIL = 0.005  # the share of a large index that may wait for lists
_WASTE = 0.25  # the share of replaced frames at which the file is written anew
_TRIES = 5


class _Part(NamedTuple):
    name: str
    start: int  # frames
    stop: int


def _new_name(kind: str) -> str:
    return f"{kind}-{secrets.token_hex(8)}"


@dataclass
class _Contents:
    features: str = ""  # the hash of that file
    frames: str = field(default_factory=lambda: _new_name("frames"))
    length: int = 0  # of the frames that count; a run that died may have left more
    parts: list[_Part] = field(default_factory=list)
    entries: list[Entry] = field(default_factory=list)
    # The CRC-32 of the frames of the entry at each place. The first indexes had none.
    checks: dict[int, int] = field(default_factory=dict)

    @property
    def listed(self) -> int:
        return self.parts[-1].stop if self.parts else 0

    def archive(self, folder: Path, features: Features) -> Archive:
        with (folder / self.frames).open("rb") as file:
            return Archive(file, self.length, features.width, features.rate, self.entries)


def folder_of(path: str | os.PathLike[str]) -> Path:
    """An index's description stands for its folder."""
    path = Path(os.path.abspath(path))
    return path.parent if path.name == INDEX and os.path.isfile(path) else path


def is_index(path: Path) -> bool:
    """Whether it is one, whole or damaged."""
    path = folder_of(path)
    return os.path.isfile(path / INDEX) or (
        os.path.isfile(path / _FEATURES) and any(_OURS.fullmatch(p.name) for p in path.glob("fr*"))
    )


class Index:
    """An index as it was when opened, for any number of searches. Threads may share it."""

    def __init__(self, path: str | os.PathLike[str]) -> None:
        self.path = folder = folder_of(path)
        if not is_index(folder):
            raise DataError(f"{folder}: is not an index; make one with lipwise index")
        with _interpreting(folder):
            for left in reversed(range(_TRIES)):
                try:
                    self._open(_read(folder))
                    return
                except FileNotFoundError:  # a writer may just have replaced it
                    if not left:
                        raise

    def _open(self, contents: _Contents) -> None:
        if not contents.entries:
            raise DataError(f"{self.path}: holds no recordings yet; add some with lipwise index")
        if _features_hash(self.path) != contents.features:
            raise ValueError("the features are not those that made the frames")
        self.features = Features.load(self.path / _FEATURES)
        self.archive = contents.archive(self.path, self.features)
        self.listed = contents.listed  # the frames after these are in no list
        self.lists = [_load(self.path, part, self.features.width) for part in contents.parts]


class Writer:
    """Changes show only once they are committed. `updating` makes one."""

    def __init__(self, folder: Path, choose: Callable[[Features | None], Features]) -> None:
        self._folder = folder
        with _interpreting(folder):
            self._contents = _read(folder) if is_index(folder) else _Contents()
        self.features = choose(Index(folder).features if self._contents.entries else None)
        if not self._contents.entries:
            self._contents = _Contents()
            self._describe()  # first, so that the folder is known for an index
            (folder / _FEATURES).unlink(missing_ok=True)  # a link must not be written through
            self.features.save(folder / _FEATURES)
            self._contents.features = _features_hash(folder)
        self._file = self._open_frames()
        self._sweep()

    @property
    def entries(self) -> list[Entry]:
        """To be changed in place."""
        return self._contents.entries

    def add(self, entry: Entry, frames: np.ndarray) -> None:
        if self._contents.length + len(frames) + WALL > MAX_FRAMES:
            raise DataError(f"{self._folder}: is full, at {MAX_FRAMES:,} frames; start another")
        self.entries.append(entry := append(self._file, entry, frames))
        self._contents.checks[entry.at] = zlib.crc32(frames.data)
        self._contents.length += len(frames) + WALL

    def drop_damaged(self, paths: Container[str]) -> set[str]:
        """Drop the entries of these recordings whose frames have changed; return their paths."""
        checks = self._contents.checks
        if not (named := [entry for entry in self.entries if entry.path in paths]):
            return set()
        archive, damaged = self._contents.archive(self._folder, self.features), set()
        for entry in named:
            with archive.stretch(entry.at, entry.at + entry.length) as frames:
                if (check := zlib.crc32(frames.data)) != checks.setdefault(entry.at, check):
                    damaged.add(entry)
        self.entries[:] = [entry for entry in self.entries if entry not in damaged]
        return {entry.path for entry in damaged}

    def commit(self) -> None:
        self._file.flush()
        os.fsync(self._file.fileno())
        self._describe()

    def finish(self, report: OnProgress) -> None:
        """Commit, and then make searching quick."""
        self.commit()
        if not self.entries:
            return
        if sum(e.length + WALL for e in self.entries) < (1 - _WASTE) * self._contents.length:
            self._compact()
        contents = self._contents
        while contents.length - contents.listed >= max(_LEAST_PART, _TAIL * contents.length):
            self._list(report)

    def close(self) -> None:
        with suppress(OSError):  # what could not be written was never committed
            self._file.close()

    def _compact(self) -> None:
        archive = self._contents.archive(self._folder, self.features)
        self.close()
        checks, self._contents = self._contents.checks, _Contents(self._contents.features)
        self._file = self._open_frames()
        for entry in archive.entries:
            with archive.stretch(entry.at, entry.at + entry.length) as frames:
                self.add(entry, frames)
            if entry.at in checks:  # so that damage is not copied as if it were sound
                self._contents.checks[self.entries[-1].at] = checks[entry.at]
        self.commit()
        self._sweep()

    def _list(self, report: OnProgress) -> None:
        """Small parts are taken into the new one, so that there are never many."""
        contents = self._contents
        start, stop = contents.listed, min(contents.listed + _MOST_PART, contents.length)
        while contents.parts:
            last = contents.parts[-1]
            if start - last.start > 2 * (stop - start) or stop - last.start > _MOST_PART:
                break
            start = contents.parts.pop().start
        archive = contents.archive(self._folder, self.features)
        lists = Lists.build(archive, start, stop, lambda done: report(Progress("Sorting", done)))
        contents.parts.append(part := _Part(_new_name("lists"), start, stop))
        for name, array in vars(lists).items():
            with replacing(self._folder / f"{part.name}.{name}.npy") as file:
                np.save(file, array, allow_pickle=False)
        self._describe()
        self._sweep()

    def _open_frames(self) -> BinaryIO:
        path = self._folder / self._contents.frames
        if path.is_symlink():
            raise DataError(f"{path}: is a link, which is not written through; put the file there")
        file = path.open("ab")
        file.seek(file.truncate(self._contents.length * self.features.width))
        return file

    def _describe(self) -> None:
        description = {"format": FORMAT, "home": str(self._folder), **vars(self._contents)}
        with replacing(self._folder / INDEX) as file:
            file.write(json.dumps(description).encode())

    def _sweep(self) -> None:
        """Delete the files of ours that the description no longer names."""
        used = {self._contents.frames, *(part.name for part in self._contents.parts)}
        for path in self._folder.iterdir():
            if _OURS.fullmatch(path.name) and path.name.partition(".")[0] not in used:
                with suppress(OSError):
                    path.unlink()


def check_target(folder: Path) -> None:
    with writing(folder):
        shown = os.path.isdir(folder) and any(p.name[0] != "." for p in folder.iterdir())
    if (shown or os.path.isfile(folder)) and not is_index(folder):
        raise UsageError(f"{folder}: exists and is not an index; name a new or an empty folder")


@contextmanager
def updating(
    folder: Path, choose: Callable[[Features | None], Features], report: OnProgress
) -> Iterator[Writer]:
    """One writer at a time. `choose` is given the index's features, or None if it is new."""
    check_target(folder)
    with writing(folder):
        folder.mkdir(parents=True, exist_ok=True)
        busy = f"{folder}: another run is adding to it; waiting for that to end"
        with (
            alone_with(folder, lambda: notify(report, busy)),
            closing(Writer(folder, choose)) as writer,
        ):
            yield writer


@contextmanager
def _interpreting(folder: Path) -> Iterator[None]:
    try:
        with modelfile.interpreting(folder):
            yield
    except ModelError as error:
        cause: BaseException | None = error
        while isinstance(cause, ModelError) and not isinstance(cause, DamageError):
            cause = cause.__cause__
        # It may say itself what is wrong, such as a model that is not installed.
        if cause is None or isinstance(cause, MemoryError):
            raise
        if isinstance(cause, PermissionError):
            raise DataError(f"{folder}: cannot be read; check its permissions") from error
        raise DataError(
            f"{folder}: the index is damaged; delete that folder and run lipwise index again"
        ) from error


def _read(folder: Path) -> _Contents:
    about = json.loads((folder / INDEX).read_bytes())
    if about["format"] > FORMAT:
        raise DataError(
            f"{folder}: has format {about['format']}, from a newer lipwise than this one "
            f"(format {FORMAT}); upgrade lipwise"
        )
    parts = [_Part(name, int(start), int(stop)) for name, start, stop in about["parts"]]
    entries = [Entry(*row) for row in about["entries"]]
    kinds = get_type_hints(Entry).values()
    if not all(all(map(isinstance, entry, kinds)) for entry in entries):
        raise TypeError("an entry has a value of the wrong kind")
    if any(
        not 0 <= entry.first <= MAX_FRAMES or b"\0" in os.fsencode(entry.path) for entry in entries
    ):
        raise ValueError("an entry is of no recording")
    checks = {int(at): int(check) for at, check in about.get("checks", {}).items()}
    contents = _Contents(
        about["features"], about["frames"], int(about["length"]), parts, entries, checks
    )
    names = (contents.frames, *(part.name for part in parts))
    edges = [0, *(edge for part in parts for edge in part[1:]), contents.length]
    if not all(map(_OURS.fullmatch, names)) or edges != sorted(edges):
        raise ValueError("it names what is not part of an index")
    if about["home"] != str(folder):
        moved = {path: _moved(path, about["home"], folder) for path in {e.path for e in entries}}
        contents.entries = [entry._replace(path=moved[entry.path]) for entry in entries]
    return contents


def _features_hash(folder: Path) -> str:
    return hashlib.sha256((folder / _FEATURES).read_bytes()).hexdigest()


def _moved(path: str, home: str, folder: Path) -> str:
    """Where a recording is if it has moved along with the index; or else where it was."""
    with suppress(ValueError):  # they were on two drives
        if os.path.exists(there := os.path.normpath(folder / os.path.relpath(path, home))):
            return there
    return path


def _load(folder: Path, part: _Part, width: int) -> Lists:
    files = (folder / f"{part.name}.{each.name}.npy" for each in fields(Lists))
    lists = Lists(*(np.asarray(np.lib.format.open_memmap(file, "r")) for file in files))
    lists.check(width)
    return lists
