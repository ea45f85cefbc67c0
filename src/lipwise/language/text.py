"""The words in a text."""

import unicodedata
from functools import lru_cache

MAX_BYTES = 64 << 20  # of a text or a lexicon, unpacked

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


def _pieces(text: str) -> list[str]:
    return [piece for piece in text.split() if piece not in _ENDS]


def _is_word(piece: str) -> bool:
    return piece.isalnum() or any(map(str.isalnum, piece))


def _is_punctuation(character: str) -> bool:
    kind = unicodedata.category(character)
    return kind[0] == "P" or kind in ("Cc", "Cf") or character in _ORNAMENTS
