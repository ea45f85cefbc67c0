"""Pronouncing dictionaries: CMUdict, PocketSphinx, Kaldi, MFA, and two columns of a spreadsheet."""

import csv
import re
from collections import Counter
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path

from lipwise.errors import DataError
from lipwise.language.text import MAX_BYTES, fold
from lipwise.tables import MAX_TITLE_LINES
from lipwise.textfiles import composed, text_of

MAX_PHONES = 2000  # different ones

Phones = tuple[str, ...]
_Row = tuple[int, str, Phones]  # the line, the word, and the fields after it

_VOWELS = "AA AE AH AO AW AX AXR AY EH ER EY IH IX IY OW OY UH UW UX"
_CONSONANTS = "B CH D DH DX EL EM EN F G HH JH K L M N NG NX P Q R S SH T TH V W WH Y Z ZH"
_STRESSED = {vowel + stress: vowel for vowel in _VOWELS.split() for stress in ("", "0", "1", "2")}
_ARPABET = _STRESSED | {phone: phone for phone in f"{_CONSONANTS} SIL SPN NSN".split()}

_VARIANT = re.compile(r"(?<=.)\(\d+\)$")
_COMMENT = re.compile(r"\s*(?:;;|##|#\s|#$|//\s)")  # #hash-mark and ;semi-colon are words
_REMARK = re.compile(r"\s#(?:\s|[^\W\d]{2})")  # Kaldi's #1 is a phone
_NUMBER = re.compile(r"\d*[.,]\d+(?:e[-+]?\d+)?|\d+e-\d+|\d+", re.IGNORECASE)
_COLUMNS = (  # what a header may call the two that are read
    re.compile(r"words?|headword|orthography|spelling|text|graphemes?", re.IGNORECASE),
    re.compile(
        r"pronunciations?|phones|phonemes|phonetic|transcription|ipa|arpabet", re.IGNORECASE
    ),
)
_SEPARATORS = ",;|\t"
_FORM = "write a word and then its phones, with spaces between them, on each line"


@dataclass(frozen=True)
class Lexicon:
    """Both are keyed by the folded word."""

    entries: dict[str, tuple[Phones, ...]]  # its distinct pronunciations, in the file's order
    spellings: dict[str, str]  # as it is first spelt


def read_lexicon(path: Path) -> Lexicon:
    """Probabilities are dropped, as are stress digits if the phones are ARPAbet's."""
    rows = _without_probabilities(path, _rows(Path(path)))
    for line, word, phones in rows:
        if not (word and phones):
            fault = f"{word[:40]!r} has no pronunciation" if word else "has no word"
            raise DataError(f"{path}, line {line}: {fault}; {_FORM}")
    counts = Counter(chain.from_iterable(row[2] for row in rows))
    _check_kind(path, rows, counts)
    name = _phone_names(counts).__getitem__
    entries: dict[str, dict[Phones, None]] = {}
    spellings: dict[str, str] = {}
    for _, word, phones in rows:
        spelt = _VARIANT.sub("", word) if word[-1] == ")" else word
        key, said = fold(spelt), tuple(map(name, phones))
        entries.setdefault(key, {})[said] = None
        spellings.setdefault(key, spelt)
    return Lexicon({key: tuple(ways) for key, ways in entries.items()}, spellings)


def _rows(path: Path) -> list[_Row]:
    lines = composed(text_of(path, MAX_BYTES)).split("\n")
    above, separator, columns = _header(lines) or (0, _separator(path, lines), None)
    repeated = lines[above - 1] if above else ""  # in files that were joined end to end
    tabbed = 2 * sum("\t" in line.strip() for line in lines[:200]) > len(lines[:200])
    rows = []
    for number, line in enumerate(lines[above:], above + 1):
        if "#" in line or ";;" in line or "//" in line:
            line = "" if _COMMENT.match(line) else _REMARK.split(line, 1)[0]
        if not separator and "\t" not in (line if tabbed else line.strip()):
            if fields := line.split():
                rows.append((number, fields[0], tuple(fields[1:])))
            continue
        where = f"{path}, line {number}"
        cells = _cells(line, separator, where) if separator else line.strip().split("\t")
        if line != repeated and "".join(cells).strip():
            chosen = ["".join(cells[n : n + 1]) for n in columns] if columns else cells
            rows.append((number, *_entry(chosen, separator, where)))
    return rows if separator else _without_false_phrases(rows)


def _without_false_phrases(rows: list[_Row]) -> list[_Row]:
    """Where tabs and spaces are mixed, what looked like more words may be the first phones."""
    later = [field for _, word, _ in rows if " " in word for field in word.split()[1:]]
    known = set(chain.from_iterable(row[2] for row in rows)) if later else set()
    if 2 * sum(field in known for field in later) <= len(later):
        return rows
    return [(line, word.split()[0], (*word.split()[1:], *rest)) for line, word, rest in rows]


def _header(lines: list[str]) -> tuple[int, str, list[int]] | None:
    """The lines down to the header, the separator, and the columns of words and of phones."""
    for count, line in enumerate(lines[:MAX_TITLE_LINES], 1):
        for separator in _SEPARATORS:
            names = list(enumerate(cell.strip('" ') for cell in line.split(separator)))
            found = [[n for n, name in names if column.fullmatch(name)] for column in _COLUMNS]
            if all(found):
                return count, separator, [places[0] for places in found]
    return None


def _separator(path: Path, lines: list[str]) -> str | None:
    """Of a spreadsheet's cells. None if white space alone parts the fields."""
    sample = list(islice((s for s in lines if s.strip() and not _COMMENT.match(s)), 200))
    named = ".csv" in map(str.lower, path.suffixes)
    for separator in _SEPARATORS if named else _SEPARATORS[:-1]:
        first = rf'\s*(?:"[^"]*"|[^{"" if named else " "}\t,;|]+) ?[{separator}]'
        if sum(bool(re.match(first, line)) for line in sample) > len(sample) / 2:
            return separator
    return "\t" if all(re.match(r'".*"\t"', line) for line in sample) else None


def _cells(line: str, separator: str, where: str) -> list[str]:
    try:
        return next(
            csv.reader([line.strip(" ")], delimiter=separator, skipinitialspace=True, strict=True)
        )
    except csv.Error as error:
        raise DataError(f"{where}: {error}; check the quotation marks") from error


def _entry(cells: list[str], separator: str | None, where: str) -> tuple[str, Phones]:
    """Tabs may part the phones, or the words of a phrase; then the last cell has the phones."""
    first, *rest = (cell.split() for cell in cells)
    rest = [cell for cell in rest if cell]
    middle = [field for cell in rest[:-1] for field in cell if not _NUMBER.fullmatch(field)]
    if middle and any(len(cell) > 1 for cell in rest) and separator:
        raise DataError(f"{where}: has more than two columns; name two of them word and phones")
    if middle and len(rest[-1]) > 1 and not _NUMBER.fullmatch(rest[0][0]):
        return " ".join(first + middle), tuple(rest[-1])
    if not separator and len(first) > 1 and _NUMBER.fullmatch(first[1]):
        first, rest = first[:1], [first[1:], *rest]
    return " ".join(first), tuple(chain.from_iterable(rest))


def _without_probabilities(path: Path, rows: list[_Row]) -> list[_Row]:
    """Digits are phones in X-SAMPA, so a plain 1 is a number only where the file has numbers."""
    leading = {row[2][0] for row in rows if row[2]}
    numbers = set(filter(_NUMBER.fullmatch, leading))
    if leading != {"1"} and all(map(str.isdigit, numbers)):
        return rows
    for line, word, fields in rows:
        if " " in word and not numbers.intersection(fields[:1]):
            cause = f"{word[:40]!r} is not a word and a probability; write a number, such as 0.5"
            raise DataError(f"{path}, line {line}: {cause}")

    def phones(fields: Phones) -> Phones:
        for at, field in enumerate(fields):
            if not _NUMBER.fullmatch(field):
                return fields[at:]
            # MFA has one number or four, and a row that has begun the four must finish them.
            whole = field.isdigit()
            if whole and (at > 3 or (field != "1" and at == 0)):
                return fields[at:]
            if whole and at == 1 and not all(map(_NUMBER.fullmatch, (*fields, "", "")[2:4])):
                return fields[at:]
        return ()

    return [(line, word, phones(fields)) for line, word, fields in rows]


def _check_kind(path: Path, rows: list[_Row], counts: Counter[str]) -> None:
    """Nearly any text parses as words and phones, so judge whether it can be a lexicon."""
    if not rows:
        raise DataError(f"{path}: has no entries; {_FORM}")
    total, alone = counts.total(), sum(len(row[2]) == 1 for row in rows)
    long = sum(n for phone, n in counts.items() if re.search("[a-zA-Z]{4}", phone))
    odd = [phone for phone in counts if len(phone) > 2 or phone.isdigit()]
    own = all(fold(word) == fold(phones[0]) for _, word, phones in rows)  # whole words as units
    if alone > 0.9 * len(rows) > 3 and len(odd) > len(counts) / 2 and not own:
        line, word, phones = next(row for row in rows if row[2][0] in odd)
        fault = f"line {line}: {word[:40]!r} has the one phone {phones[0][:40]!r}, as do most words"
    elif not own and (len(counts) > MAX_PHONES or (len(counts) > 20 and long > total / 3)):
        fault = f"line {rows[0][0]} on: has {len(counts):,} different phones, too like words"
    elif all(" " in word for _, word, _ in rows):
        fault = f"line {rows[0][0]}: has more than a word before the phones, as do all lines"
    else:
        return
    raise DataError(f"{path}, {fault}, so this is no lexicon; {_FORM}")


def _phone_names(counts: Counter[str]) -> dict[str, str]:
    """Case and digits tell phones apart in X-SAMPA and pinyin, and only ARPAbet may lose them."""

    def share(table: dict[str, str]) -> float:
        return sum(n for phone, n in counts.items() if phone.upper() in table) / counts.total()

    if share(_ARPABET) < 0.9 or share(_STRESSED) < 0.1:
        return {phone: phone for phone in counts}
    return {phone: _ARPABET.get(phone.upper(), phone.upper()) for phone in counts}
