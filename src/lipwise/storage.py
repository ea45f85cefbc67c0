"""Writing files so that a failure, or a kill, never leaves half of one."""

import csv
import io
import os
import secrets
from collections.abc import Iterable, Iterator, Mapping, Sequence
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


def write_table(path: Path, rows: Sequence[Mapping[str, object]]) -> None:
    with replacing(path, durable=False) as file:
        file.write(table_bytes(list(rows[0]), (row.values() for row in rows)))


def table_bytes(header: Sequence[str], rows: Iterable[Iterable[object]]) -> bytes:
    """CSV in which text stays text: an apostrophe leads what a spreadsheet would take for a sum.

    A float keeps six digits, and a `Decimal` all that it has.
    """

    def cell(value: object) -> object:
        if isinstance(value, float):
            return f"{value:.6g}"
        return (
            f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value
        )

    text = io.StringIO()
    csv.writer(text).writerows([header, *(map(cell, row) for row in rows)])
    return text.getvalue().encode(errors="replace")


def check_writable(path: Path) -> None:
    """Fail now, not after a long run, if a file cannot be written at `path`."""
    if path.is_dir():
        raise StorageError(f"{path}: is a folder; name a file inside it")
    probe = path.parent / f".{secrets.token_hex(8)}{PARTIAL}"
    with writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        probe.touch()
        probe.unlink()
