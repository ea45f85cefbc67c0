"""Opening an annotation or a transcript."""

import io
import os
from collections.abc import Iterator
from pathlib import Path

from lipwise.errors import DataError

MAX_BYTES = 128 << 20
SECONDS = r"[-+]?(?:\d{1,9}(?:[.,]\d*)?|[.,]\d+)(?:[eE][-+]?\d{1,2})?"  # a pattern


def contents(path: Path, most: int = MAX_BYTES) -> bytes:
    try:
        if path.stat().st_size > most:
            raise DataError(f"{path}: is larger than {most >> 20} MB; split it into parts")
        if not os.path.isfile(path):  # a pipe or a device might never end
            raise DataError(f"{path}: is not an ordinary file; check the path")
        return path.read_bytes()
    except OSError as error:
        raise DataError(f"{path}: cannot be opened ({error.strerror}); check the path") from error


def decoded(path: Path, content: bytes, encoding: str = "utf-8-sig") -> str:
    """With every kind of line end as a newline."""
    problem = DataError(f"{path}: is not UTF-8 text; save it as UTF-8")
    try:
        text = io.TextIOWrapper(io.BytesIO(content), encoding).read()
    except UnicodeError as error:
        raise problem from error
    if "\0" in text:
        raise problem
    return text.replace("\ufeff", "")  # files joined end to end have several


def text_of(path: Path, most: int = MAX_BYTES) -> str:
    return decoded(path, contents(path, most))


def lines_of(path: Path, most: int = MAX_BYTES) -> Iterator[tuple[int, str]]:
    """Those that are not blank, stripped, each with its number."""
    lines = enumerate(map(str.strip, text_of(path, most).split("\n")), 1)
    return ((number, line) for number, line in lines if line)


def seconds(number: str) -> float:
    """Of a match of `SECONDS`. Some programs write the decimal mark of the user's language."""
    return float(number.replace(",", ".")) + 0.0  # Praat writes -0
