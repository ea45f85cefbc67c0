"""The folder that `discover` writes, once some of its clusters have been given names."""

import hashlib
import os
import re
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

from lipwise.annotations.ledger import Ledger
from lipwise.corpora.folders import clips_in
from lipwise.corpora.manifest import records_of
from lipwise.corpora.outputs import NAMES, TOKENS
from lipwise.corpora.record import Record, spelt
from lipwise.errors import DataError
from lipwise.tables import MAX_BYTES, Row, read_rows
from lipwise.textfiles import contents

BEST = 5  # tokens of each named cluster that become examples

_NUMBER = re.compile(r"\+?(\d{1,3}(?:[,. \u00a0\u202f']\d{3}){1,2}|\d{1,9})(?:[.,]0{1,2})?")


def run_of(tokens: bytes) -> str:
    """What ties names to one table of tokens. No spreadsheet takes it for a number."""
    return f"run-{hashlib.sha256(tokens).hexdigest()[:8]}"


def is_names(path: Path) -> bool:
    """Whether a table names clusters, whatever it has been saved as."""
    if not os.path.isfile(path.with_name(TOKENS)):
        return False
    try:
        return "path" not in next(read_rows(path, ("cluster", "name"), 2)).values
    except (DataError, StopIteration):
        return False


def read_findings(root: Path) -> list[Record]:
    """Nothing, if it is no such folder, or if it has no names and holds recordings as well."""
    if not all(os.path.isfile(root / name) for name in (TOKENS, NAMES)):
        return []
    if root / NAMES in Ledger(root) and any(clips_in(root)):
        return []
    return read_names(root / NAMES)


def read_names(path: Path) -> list[Record]:
    """The best tokens of each named cluster, from the table of tokens beside it."""
    table, names = path.with_name(TOKENS), _names(path)
    # Once rows have been taken out of the tokens, nothing says which run they are from.
    run = run_of(contents(table, MAX_BYTES)) if table in Ledger(path.parent) else None
    tokens: dict[int, list[Row]] = defaultdict(list)
    for row in read_rows(table, ("path", "start", "end", "cluster", "score", "speaker"), 4):
        if (cluster := _cluster(row)) in names:
            tokens[cluster].append(row)
    found = []
    for cluster, (name, row) in names.items():
        if run and (row.values.get("run") or run).lower() != run:
            raise DataError(
                f"{row.where}: names a cluster of another run than {TOKENS} holds; "
                f"put it beside that run's {TOKENS}, or name these clusters afresh"
            )
        if cluster not in tokens:
            raise DataError(f"{row.where}: {TOKENS} has no cluster {cluster}; clear its name")
        best = sorted(tokens[cluster], key=_score, reverse=True)[:BEST]
        found += [replace(token, text=name) for token in records_of(table, best)]
    return found


def _names(path: Path) -> dict[int, tuple[str, Row]]:
    names: dict[int, tuple[str, Row]] = {}
    for row in read_rows(path, ("cluster", "name", "run"), 2):
        if row.fault:
            raise DataError(f"{row.where}: {row.fault}")
        if not (name := spelt(row.values.get("name", ""))):
            continue
        if not name.strip("? "):  # as Excel's plain CSV writes letters that it cannot hold
            raise DataError(
                f"{row.where}: the name is {name!r}; clear it, or type it and save as CSV UTF-8"
            )
        if names.setdefault(cluster := _cluster(row), (name, row))[0] != name:
            raise DataError(f"{row.where}: cluster {cluster} has another name above; keep one")
    if not names:
        raise DataError(
            f"{path}: names no cluster; fill in its column name and save it as CSV UTF-8, "
            "or teach from the file that the page saves"
        )
    return names


def _cluster(row: Row) -> int:
    cell = row.values.get("cluster", "")
    if not (match := _NUMBER.fullmatch(cell)):
        raise DataError(f"{row.where}: cluster is {cell[:40]!r}; write its number")
    return int(re.sub(r"\D", "", match[1]))


def _score(row: Row) -> float:
    cell = row.values.get("score") or "0"
    try:
        return float(cell.replace(",", "."))
    except ValueError as error:
        raise DataError(f"{row.where}: score is {cell[:40]!r}; write a number") from error
