"""The store of computed signals: keyed by content and settings, bounded, and safe to delete."""

import atexit
import hashlib
import os
import shutil
import tempfile
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path

import platformdirs

from lipwise.errors import UsageError
from lipwise.media.container import unreadable
from lipwise.media.names import numbered_pictures
from lipwise.storage import PARTIAL

DEFAULT_GIGABYTES = 10.0
_ABANDONED = 24 * 3600  # seconds after which an unfinished file's writer is taken to be dead
_FASTEST = 1e9  # bytes a second that the cache can grow by

_roomy_until: dict[tuple[Path, float], float] = {}  # for each folder and limit


def entry(recording: Path, settings: str) -> Path:
    """Where the signal of a file, or of a folder of pictures, is kept. It may not be there yet."""
    key = hashlib.sha256(settings.encode())
    for file in numbered_pictures(recording) if os.path.isdir(recording) else [recording]:
        try:
            if file.exists() and not file.is_file():
                raise OSError(0, "not an ordinary file")
            with file.open("rb") as content:
                key.update(hashlib.file_digest(content, "sha256").digest())
        except OSError as error:
            raise unreadable(file, error) from error
    return _folder() / key.hexdigest()[:32]


def entry_for(content: memoryview, settings: str) -> Path:
    """The same for what is made from an array."""
    key = hashlib.sha256(settings.encode(errors="replace"))
    key.update(content)
    return _folder() / key.hexdigest()[:32]


@contextmanager
def in_use() -> Iterator[None]:
    """Wraps a job, which keeps all its signals until it ends, however many they are."""
    room = limit()
    try:
        yield
    finally:
        _prune(room)


def _prune(most: float) -> None:
    """Delete the least recently used signals until the rest fit in so many bytes."""
    files, folder, room = [], _folder(), most
    if time.monotonic() < _roomy_until.get((folder, most), 0):
        return  # listing a large cache takes longer than reading a clip
    with suppress(OSError):
        for found in os.scandir(folder):
            with suppress(OSError):  # another process may be pruning too
                files.append((found.stat().st_mtime, found.stat().st_size, found.name))
    for used, size, name in sorted(files, reverse=True):
        room -= size
        if time.time() - used > _ABANDONED if name.endswith(PARTIAL) else room < 0:
            with suppress(OSError):
                (folder / name).unlink()
    _roomy_until[folder, most] = time.monotonic() + room / _FASTEST


def limit() -> float:
    """In bytes."""
    text = os.environ.get("LIPWISE_CACHE_GB") or DEFAULT_GIGABYTES
    try:
        return float(text) * 1e9
    except ValueError:
        raise UsageError(f"LIPWISE_CACHE_GB is {text!r}; set it to a number, such as 10") from None


def _folder() -> Path:
    """The user's cache folder, private since it holds faces; a passing one if it is read-only."""
    folder = platformdirs.user_cache_path("lipwise", appauthor=False) / "signals"
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder
    return _passing_folder()


@cache
def _passing_folder() -> Path:
    folder = tempfile.mkdtemp(prefix="lipwise-")
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    return Path(folder)
