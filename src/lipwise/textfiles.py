"""Opening the text files that users bring. They are UTF-8, and unpacked if they end in .gz."""

import codecs
import gzip
import os
import unicodedata
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from io import BufferedIOBase
from pathlib import Path

from lipwise.errors import DataError

MAX_BYTES = 128 << 20  # unpacked, where a kind of file has no limit of its own
SECONDS = r"[-+]?(?:\d{1,9}(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d{1,2})?"  # a pattern


def contents(path: Path, most: int = MAX_BYTES) -> bytes:
    """A file that is too large is refused before any of it is held."""
    with _opened(path) as file:
        file.seek(most)
        if file.read(1):
            size = f"{most >> 20:,} MB" if most >> 20 else f"{most >> 10} KB"
            raise DataError(f"{path}: is larger than {size}; use smaller files")
        file.seek(0)
        return file.read()


def start_of(path: Path, size: int = 1 << 16) -> bytes:
    """Enough to tell what kind of file it is."""
    with _opened(path) as file:
        return file.read(size).removeprefix(codecs.BOM_UTF8)


def decoded(path: Path, content: bytes, encoding: str = "utf-8", save_as: str = "UTF-8") -> str:
    """With every kind of line end as a newline."""
    problem = f"is not UTF-8 text; save it as {save_as}"
    try:
        text = content.decode(encoding)
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise DataError(f"{path}, line {line}: {problem}") from error
    if "\0" in text:
        raise DataError(f"{path}: {problem}")
    # Files that were joined end to end have byte order marks inside.
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", "")


def text_of(path: Path, most: int = MAX_BYTES) -> str:
    return decoded(path, contents(path, most))


def lines_of(path: Path, most: int = MAX_BYTES) -> Iterator[tuple[int, str]]:
    """Those that are not blank, stripped, each with its number."""
    lines = enumerate(map(str.strip, text_of(path, most).split("\n")), 1)
    return ((number, line) for number, line in lines if line)


def seconds(number: str) -> float:
    """Of a match of `SECONDS`. Some programs write the decimal mark of the user's language."""
    return float(number.replace(",", ".")) + 0.0  # Praat writes -0


def composed(name: str) -> str:
    """A Mac spells an accent in a file's name as a character of its own."""
    return unicodedata.normalize("NFC", name)


def caseless(name: str) -> str:
    return composed(name).casefold()


@contextmanager
def _opened(path: Path) -> Iterator[BufferedIOBase]:
    if os.path.exists(path) and not os.path.isfile(path):  # it might never end
        raise DataError(f"{path}: is a folder or a pipe; name a file")
    packed = Path(path).suffix.lower() == ".gz"
    try:
        with gzip.open(path) if packed else Path(path).open("rb") as file:
            yield file
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise DataError(
            f"{path}: is not a whole gzip file; get a fresh copy, or drop .gz from its name"
        ) from error
    except OSError as error:
        raise DataError(f"{path}: cannot be opened ({error.strerror}); check the path") from error
