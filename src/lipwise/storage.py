"""Writing files so that a failure, or a kill, never leaves half of one."""

import os
import secrets
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import BinaryIO

from lipwise.errors import StorageError

PARTIAL = ".partial"  # ends the name of a file that is still being written


@contextmanager
def writing(path: Path) -> Iterator[None]:
    """Report the operating system's refusals as a `StorageError` about `path`."""
    try:
        yield
    except OSError as error:
        raise StorageError(
            f"{path}: cannot be written ({error.strerror}); free some space or choose another place"
        ) from error


@contextmanager
def replacing(path: Path, *, durable: bool = True, mode: int = 0o666) -> Iterator[BinaryIO]:
    """Open a new file that takes the place of `path` only if the block ends without an error.

    `durable` also makes it survive a power cut, which a cache does not need.
    """
    partial = path.parent / f".{secrets.token_hex(8)}{PARTIAL}"
    try:
        with writing(path):
            path.parent.mkdir(parents=True, exist_ok=True)
            partial.touch(mode, exist_ok=False)
            with partial.open("wb") as file:
                yield file
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            partial.replace(path)
    finally:
        with suppress(OSError):
            partial.unlink()


def check_writable(path: Path) -> None:
    """Fail now, not after a long run, if a file cannot be written at `path`."""
    if path.is_dir():
        raise StorageError(f"{path}: is a folder; name a file inside it")
    probe = path.parent / f".{secrets.token_hex(8)}{PARTIAL}"
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        probe.touch()
        probe.unlink()
