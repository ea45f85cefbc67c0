"""Text files, and the words in them."""

import codecs
import gzip
import os
import unicodedata
import zlib
from functools import lru_cache
from pathlib import Path

from lipwise.errors import DataError

MAX_BYTES = 64 << 20  # unpacked

_APOSTROPHES = frozenset("'\u2018\u2019")
_ORNAMENTS = "`\u00b4<>|~^=\u266a\u266b"  # symbols to Unicode, but typed as punctuation
_BRACKETS = ("<>", "{}", "[]")
_ENDS = frozenset(("<s>", "</s>", "<S>", "</S>"))  # of a sentence, in Sphinx's transcripts


def fold(word: str) -> str:
    """The key by which words match."""
    if word.isascii():
        return word.lower()
    folded = unicodedata.normalize("NFC", unicodedata.normalize("NFD", word).casefold())
    return folded.replace("\u2018", "'").replace("\u2019", "'")


def tokens(text: str) -> list[str]:
    """The words as typed. Punctuation that stands alone joins its neighbour, after a space."""
    found: list[list[str]] = []
    waiting: list[str] = []
    for piece in _pieces(text):
        if _is_word(piece):
            found.append([*waiting, piece])
            waiting = []
        elif waiting or not found or unicodedata.category(piece[0]) in ("Ps", "Pi"):
            waiting.append(piece)
        else:
            found[-1].append(piece)
    if found:
        found[-1] += waiting
    return [" ".join(pieces) for pieces in found]


@lru_cache(1 << 16)
def bare(token: str) -> str:
    """Without the punctuation round it. A tag keeps its brackets.

    An apostrophe is a letter in many orthographies, so it stays unless there is one on each side.
    """
    piece = next(filter(_is_word, token.split()), "")
    inside = [at for at, character in enumerate(piece) if not _is_punctuation(character)]
    if not inside:
        return ""
    start, end = inside[0], inside[-1] + 1
    before, after = piece[:start], piece[end:]
    opening = before[-2:] if before.endswith("</") else before[-1:]
    if is_tag(opening + after[:1]):
        return piece[start - len(opening) : end + 1]
    if _APOSTROPHES.isdisjoint(before) or _APOSTROPHES.isdisjoint(after):
        start -= before[-1:] in _APOSTROPHES
        end += after[:1] in _APOSTROPHES
    return piece[start:end]


def words_of(text: str) -> list[str]:
    """The bare tokens."""
    return [bare(piece) for piece in _pieces(text) if _is_word(piece)]


def is_tag(word: str) -> bool:
    """Whether it names an event, as <noise>, {LG} and [laughter] do."""
    return word[:1] + word[-1:] in _BRACKETS


def read_text(path: Path) -> str:
    """UTF-8 text, with every line ending as a line feed."""
    return decoded(read_bytes(path, MAX_BYTES), path)


def read_bytes(path: Path, limit: int) -> bytes:
    """The file, unpacked if its name ends in .gz, without a byte order mark."""
    content = read_start(path, limit + len(codecs.BOM_UTF8) + 1)
    if len(content) > limit:
        raise DataError(f"{path}: holds more than {limit >> 20} MB; use a smaller file")
    return content


def read_start(path: Path, size: int = 1 << 16) -> bytes:
    """Enough to tell what kind of file it is."""
    if os.path.exists(path) and not os.path.isfile(path):  # a pipe could not be read again
        raise DataError(f"{path}: is a folder or a pipe; name a file")
    opener = gzip.open if Path(path).suffix.lower() == ".gz" else open
    try:
        with opener(path, "rb") as file:
            return file.read(size).removeprefix(codecs.BOM_UTF8)
    except (gzip.BadGzipFile, zlib.error, EOFError) as error:
        raise DataError(
            f"{path}: is not a whole gzip file; get a fresh copy, or drop .gz from its name"
        ) from error
    except OSError as error:
        raise DataError(f"{path}: cannot be opened ({error.strerror}); check the path") from error


def decoded(content: bytes, path: Path) -> str:
    try:
        text = content.decode()
    except UnicodeDecodeError as error:
        line = content.count(b"\n", 0, error.start) + 1
        raise DataError(f"{path}, line {line}: is not UTF-8 text; save it as UTF-8") from error
    if "\0" in text:
        raise DataError(f"{path}: is not UTF-8 text; save it as UTF-8")
    # Files that were joined end to end have byte order marks inside.
    return text.replace("\r\n", "\n").replace("\r", "\n").replace("\ufeff", "")


def _pieces(text: str) -> list[str]:
    return [piece for piece in text.split() if piece not in _ENDS]


def _is_word(piece: str) -> bool:
    return piece.isalnum() or any(map(str.isalnum, piece))


def _is_punctuation(character: str) -> bool:
    kind = unicodedata.category(character)
    return kind[0] == "P" or kind in ("Cc", "Cf") or character in _ORNAMENTS
