"""The store of computed signals: keyed by content and settings, bounded, and safe to delete."""

import atexit
import hashlib
import os
import secrets
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from functools import cache
from pathlib import Path

import platformdirs

from lipwise.errors import UsageError
from lipwise.media.limits import check_ordinary, unreadable
from lipwise.media.names import numbered_pictures
from lipwise.storage import PARTIAL, scratch

DEFAULT_GIGABYTES = 10.0
_ABANDONED = 24 * 3600  # seconds after which an unfinished file's writer is taken to be dead
_PASSING = ".passing"  # ends the name of a signal that only its maker uses
_FASTEST = 1e9  # bytes a second that the cache can grow by

_roomy_until: dict[tuple[Path, float], float] = {}  # for each folder and limit
_own = threading.local()


def entry(recording: Path, settings: str, method: int) -> Path:
    """Where the signal of a file, or of a folder of pictures, is kept. It may not be there yet.

    Its stem leaves out the `method` and must never change: taught models know examples by it.
    """
    return _place(f"{key(recording, settings)}.{method}")


def key(recording: Path, settings: str) -> str:
    """Equal for equal content and settings."""
    digest = hashlib.sha256(settings.encode())
    for file in numbered_pictures(recording) if os.path.isdir(recording) else [recording]:
        try:
            check_ordinary(file)
            with file.open("rb") as content:
                digest.update(hashlib.file_digest(content, "sha256").digest())
        except OSError as error:
            raise unreadable(file, error) from error
    return digest.hexdigest()[:32]


def entry_for(content: memoryview, settings: str) -> Path:
    """The same for what is made from an array."""
    digest = hashlib.sha256(settings.encode(errors="replace"))
    digest.update(content)
    return _place(digest.hexdigest()[:32])


@contextmanager
def passing() -> Iterator[None]:
    """What this thread adds to the cache in the block is its own, and is deleted at the end."""
    _own.files = files = dict[str, Path]()
    try:
        yield
    finally:
        del _own.files
        for file in files.values():
            with suppress(OSError):
                file.unlink()


def _place(name: str) -> Path:
    kept = folder() / name
    if not hasattr(_own, "files") or kept.exists():
        return kept
    # Under such a name, what a killed run leaves is deleted as abandoned.
    return _own.files.setdefault(name, kept.with_name(f".{secrets.token_hex(8)}{_PASSING}"))


def trim() -> None:
    """For a job that is done with most of its signals, long before it ends."""
    _prune(limit())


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
    files, home, room = [], folder(), most
    if time.monotonic() < _roomy_until.get((home, most), 0):
        return  # listing a large cache takes longer than reading a clip
    with suppress(OSError):
        for found in os.scandir(home):
            with suppress(OSError):  # another process may be pruning too
                files.append((found.stat().st_mtime, found.stat().st_size, found.name))
    for used, size, name in sorted(files, reverse=True):
        room -= size
        if time.time() - used > _ABANDONED if name.endswith((PARTIAL, _PASSING)) else room < 0:
            with suppress(OSError):
                (home / name).unlink()
    _roomy_until[home, most] = time.monotonic() + room / _FASTEST


def limit() -> float:
    """In bytes."""
    text = os.environ.get("LIPWISE_CACHE_GB") or DEFAULT_GIGABYTES
    try:
        return float(text) * 1e9
    except ValueError:
        raise UsageError(f"LIPWISE_CACHE_GB is {text!r}; set it to a number, such as 10") from None


def folder() -> Path:
    """The user's cache folder, private since it holds faces; a passing one if it is read-only."""
    folder = platformdirs.user_cache_path("lipwise", appauthor=False) / "signals"
    with suppress(OSError):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return folder
    return _passing_folder()


@cache
def _passing_folder() -> Path:
    stack = ExitStack()
    atexit.register(stack.close)
    return stack.enter_context(scratch())
