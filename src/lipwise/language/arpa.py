"""ARPA files of back-off n-grams."""

import gzip
import math
import re
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from lipwise.errors import DataError
from lipwise.language.ngram import MARKS, MAX_ORDER, Ngram
from lipwise.language.tree import END, NEVER, Table, Tree
from lipwise.storage import replacing
from lipwise.textfiles import contents

MAX_BYTES = 1 << 30  # unpacked

_CHUNK = 1 << 20  # bytes that are split into fields at once
_LINES = 1 << 16  # that are written at once
_NATS = -math.log(10)  # in one unit of log10 probability
# A preamble may describe the format, so the real header is the one with numbers in it.
_HEADER = re.compile(rb"\\data\\\s+((?:ngram\s+\d{1,3}\s*=\s*\d{1,12}\s+)+)", re.IGNORECASE)
_SECTION = re.compile(rb"\\(?:(\d{1,3})-grams:|end\\)[ \t\r]*(?:\n|\Z)", re.IGNORECASE)


class _LineError(Exception):
    """The byte at which a line begins, and what is wrong with it."""


def is_arpa(start: bytes) -> bool:
    """Whether a file that starts so is meant to be one, though it may be damaged."""
    return bool(re.search(rb"(?i)(?<!\S)\\(?:data\\|1-grams:)", start))


def read_arpa(path: Path) -> Ngram:
    """Its words keep their spelling. An n-gram that is listed twice has its last values."""
    content = contents(path, MAX_BYTES)
    if b"\n" not in content:
        content = content.replace(b"\r", b"\n")
    index = {mark.encode(): n for n, mark in enumerate(MARKS)}
    index |= {mark.upper(): n for mark, n in index.items()}
    symbols, tables = list(MARKS), []
    try:
        for order, (low, high, count) in enumerate(_sections(content, path), 1):
            parts = [
                _table(content, a, b, order, index, symbols) for a, b in _cut(content, low, high)
            ]
            tables.append(Table(*map(np.concatenate, zip(*parts, strict=True))))
            if (found := len(tables[-1].cost)) != count:
                cause = f"has {found:,} {order}-grams, but the header says {count:,}"
                raise _LineError(low - 1, f"{cause}; get a whole copy, or correct the header")
    except _LineError as error:
        line = content.count(b"\n", 0, error.args[0]) + 1
        raise DataError(f"{path}, line {line}: {error.args[1]}") from error
    del content, parts
    if len(symbols) == len(MARKS):
        raise DataError(f"{path}: has no words; use a model that has some")
    # Marks that the file lacks are supplied. Without </s>, a sentence may end anywhere.
    cost, backoff = np.full(len(symbols), NEVER, "f4"), np.zeros(len(symbols), "f4")
    cost[END] = 0
    listed = tables[0].symbols[:, 0]
    cost[listed], backoff[listed] = tables[0].cost, tables[0].backoff
    tables[0] = Table(np.arange(len(symbols))[:, None], cost, backoff)
    return Ngram(tuple(symbols), Tree.of(tables))


def write_arpa(ngram: Ngram, path: Path) -> None:
    """Whole or not at all, and packed if the name ends in .gz."""
    if odd := [word for word in ngram.words if len(word.encode().split()) != 1]:
        raise DataError(f"{path}: cannot hold the word {odd[0]!r}; join its parts with _")
    packed = Path(path).suffix.lower() == ".gz"
    with replacing(Path(path), named=True) as file:
        for text in _text(ngram):
            file.write(gzip.compress(text.encode(), 6, mtime=0) if packed else text.encode())


def _text(ngram: Ngram) -> Iterator[str]:
    tree, words = ngram.tree, np.array(ngram.symbols, object)
    levels = tree.levels + [slice(0, 0)] * (ngram.order == 1)  # KenLM refuses unigrams alone
    counts = (f"ngram {n}={level.stop - level.start}\n" for n, level in enumerate(levels, 1))
    yield "\\data\\\n" + "".join(counts)
    for order, level in enumerate(levels, 1):
        yield f"\n\\{order}-grams:\n"
        form = "%.6f\t" + " ".join(["%s"] * order) + "\t%.6f" * (order < len(levels)) + "\n"
        for low in range(level.start, level.stop, _LINES):
            nodes = np.arange(low, min(low + _LINES, level.stop))
            cost, backoff = (
                side[nodes].astype(float) / _NATS + 0 for side in (tree.cost, tree.backoff)
            )
            columns = [backoff.tolist()] * (order < len(levels))
            for _ in range(order):
                nodes, symbol = np.divmod(tree.key[nodes], tree.size)
                columns.insert(0, words[symbol])
            yield "".join(form % row for row in zip(cost.tolist(), *columns, strict=True))
    yield "\n\\end\\\n"


def _sections(content: bytes, path: Path) -> Iterator[tuple[int, int, int]]:
    """For each order, the bytes that its lines span and how many there should be."""
    header = _HEADER.search(content, 0, _CHUNK)
    if not header:
        raise DataError(
            f"{path}: has no \\data\\ line with n-gram counts below it; use an ARPA file, as UTF-8"
        )
    counts = {int(n): int(count) for n, count in re.findall(rb"(\d+)\s*=\s*(\d+)", header[1])}
    if len(counts) > MAX_ORDER:
        raise _LineError(header.start(), f"has order {len(counts)}; use one of {MAX_ORDER} or less")
    marks = _SECTION.finditer(content, header.end())
    mark = next(marks, None)
    for order in range(1, len(counts) + 1):
        if mark and not mark[1] and order > 1 and counts.get(order) == 0:
            return
        if not mark or int(mark[1] or 0) != order or order not in counts:
            at = mark.start() if mark else header.end()
            raise _LineError(at, f"the {order}-grams should begin here; get a whole copy")
        low, mark = mark.end(), next(marks, None)
        if not mark:
            raise _LineError(len(content) - 1, "stops before \\end\\; get a whole copy")
        yield low, mark.start(), counts[order]
    if mark and mark[1]:
        raise _LineError(mark.start(), "the header does not count these n-grams; add their line")


def _cut(content: bytes, low: int, high: int) -> Iterator[tuple[int, int]]:
    while (end := content.find(b"\n", low + _CHUNK, high)) >= 0:
        yield low, end
        low = end
    yield low, high


def _table(
    content: bytes, low: int, high: int, order: int, index: dict[bytes, int], symbols: list[str]
) -> Table:
    """Parse whole lines a column at a time. Unigrams are added to `index` and `symbols`."""
    chunk = b" " + content[low:high]
    raw = np.frombuffer(chunk, np.uint8)
    blank = (raw == 32) | ((raw >= 9) & (raw <= 13))
    begins = np.flatnonzero(blank[:-1] & ~blank[1:])
    bounds = np.r_[0, np.searchsorted(begins, np.flatnonzero(raw == 10)), len(begins)]
    widths = np.diff(bounds)
    first, widths = bounds[:-1][widths > 0], widths[widths > 0]
    fields = np.fromiter(chunk.split(), object, len(begins))

    def fault(field: int, cause: str) -> _LineError:
        shown = fields[field][:40].decode(errors="replace")
        return _LineError(low + int(begins[field]), cause.format(repr(shown)))

    def costs(at: np.ndarray, most: float) -> np.ndarray:
        try:
            logs = fields[at].astype(float)
        except ValueError:
            logs = np.array([_number(field) for field in fields[at]])
        if len(wrong := at[~(logs <= most)]):
            raise fault(wrong[0], "{} is no log10 probability; write one such as -1.25")
        return np.maximum(logs, -99) * _NATS

    if len(wrong := first[(widths <= order) | (widths > order + 2)]):
        raise fault(wrong[0], f"is no {order}-gram; write a number, the words, and any back-off")
    for field in first + 1 if order == 1 else ():
        if fields[field] not in index:
            index[fields[field]] = len(symbols)
            try:
                symbols.append(fields[field].decode())
            except UnicodeDecodeError as error:
                raise fault(field, "{} is not UTF-8 text; save the file as UTF-8") from error
    at = (first[:, None] + np.arange(1, order + 1)).ravel()
    try:
        numbers = np.fromiter(map(index.__getitem__, fields[at]), np.int32, len(at))
    except KeyError as error:
        absent = next(field for field in at if fields[field] not in index)
        raise fault(absent, "{} is not among the 1-grams; add it there") from error
    backoff, given = np.zeros(len(first), np.float32), widths == order + 2
    backoff[given] = costs(first[given] + order + 1, 100)
    # Some tools round a certainty to just above 0.
    return Table(numbers.reshape(-1, order), costs(first, 0.01).astype(np.float32), backoff)


def _number(field: bytes) -> float:
    try:
        return float(field)
    except ValueError:
        return math.nan
