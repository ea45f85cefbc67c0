"""Discovered tokens as a table, a page, tiers, and a table of clusters to name."""

import codecs
import os
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from pathlib import Path

from lipwise.annotations import FORMATS
from lipwise.annotations.ledger import Ledger, write_listed
from lipwise.annotations.tiers import Interval, Tier
from lipwise.corpora import Record
from lipwise.corpora.findings import run_of
from lipwise.corpora.outputs import DISCOVERED, NAMES, TOKENS, Output, outputs_in
from lipwise.errors import UsageError
from lipwise.jobs.outputs.marking import TIERED, check_tiers, write_tiers
from lipwise.reports.listening import Clip, Group, check_page, write_page
from lipwise.results import OnProgress, Token, counted, ignore
from lipwise.tables import table_bytes

TIERS = "tiers"  # the subfolder


def check_folder(out: Path, records: Sequence[Record], formats: Sequence[str] = TIERED) -> None:
    """Fail now, not after the discovery, if `write_findings` would."""
    out = Path(os.path.abspath(out))
    check_place(out, DISCOVERED, (NAMES, TOKENS), records)
    for table in (out / NAMES, out / TOKENS):
        Ledger(out).check(table, "give another --out, since new clusters have other numbers")
    check_tiers(records, out / TIERS, formats)
    check_page(out)


def check_place(out: Path, kind: Output, tables: Sequence[str], given: Sequence[Record]) -> None:
    """Results take the place of neither another kind's page and tiers, nor their own input."""
    if os.path.exists(out) and not os.path.isdir(out):
        raise UsageError(f"{out}: is no folder; name one")
    if others := [each for each in outputs_in(out) if each != kind]:
        raise UsageError(f"{out}: holds {others[0].what}; give another --out")
    sources = {os.path.realpath(each) for each in {record.source for record in given} if each}
    for table in (out / name for name in tables):
        if os.path.realpath(table) in sources:
            raise UsageError(f"{table}: is part of DATA and would be lost; give another --out")


def write_findings(
    tokens: Sequence[Token],
    out: Path,
    *,
    records: Sequence[Record],
    lips: bool,
    formats: Sequence[str] = TIERED,
    progress: OnProgress = ignore,
) -> Path:
    """Fill the folder, and return its page. Only what lipwise wrote, unedited, is replaced."""
    out = Path(os.path.abspath(out))
    check_folder(out, records, formats)
    members: dict[int, list[Token]] = defaultdict(list)
    for token in sorted(tokens, key=lambda token: -token.score):
        members[token.cluster].append(token)
    clusters = dict(sorted(members.items(), key=lambda each: (-len(each[1]), each[0])))

    absolute = cache(lambda path: Path(os.path.abspath(path)))
    table = table_bytes(
        ("path", "start", "end", "cluster", "score", "speaker"),
        (
            (absolute(t.path), *_fixed(t.start, t.end), t.cluster, *_fixed(t.score), t.speaker)
            for t in tokens
        ),
    )
    run = run_of(table)
    names = table_bytes(
        ("cluster", "size", "name", "run"),
        ((k, len(own), own[0].text, run) for k, own in clusters.items()),
    )
    # Without the mark, Excel saves the names in a code page that lacks most scripts.
    names = codecs.BOM_UTF8 + names.removeprefix(codecs.BOM_UTF8)
    write_listed({out / TOKENS: table, out / NAMES: names})

    intervals: dict[Path, list[Interval]] = defaultdict(list)
    for token in tokens:
        intervals[token.path].append(Interval(token.start, token.end, _title(token)))
    marks = {path: [Tier("clusters", tuple(own))] for path, own in intervals.items()}
    written = write_tiers(marks, out / TIERS, formats, records=records, progress=progress)
    remove_stale(out / TIERS, {*written, *(each.source for each in records if each.source)})

    groups = list(map(_group, clusters.values()))
    return write_page(out, "Discovered words", groups, lips=lips, namable=True)


def _fixed(*numbers: float) -> list[float]:
    return [round(float(number), 3) for number in numbers]


def _title(token: Token) -> str:
    return f"{token.cluster} ({token.text})" if token.text else str(token.cluster)


def _group(tokens: Sequence[Token]) -> Group:
    counts = {
        "token": len(tokens),
        "recording": len({token.path for token in tokens}),
        "speaker": len({token.speaker for token in tokens if token.speaker}),
    }
    note = ", ".join(counted(n, noun) for noun, n in counts.items() if n)
    clips = [Clip(t.path, t.start, t.end, t.score, t.speaker or "") for t in tokens]
    return Group(f"Cluster {_title(tokens[0])}", clips, note)


def remove_stale(folder: Path, kept: set[Path]) -> None:
    """An earlier run's tiers would pass its numbers off as this one's. Edited ones stay."""
    ledger = cache(Ledger)
    for name in TIERED:
        for file in set(folder.rglob(f"*{FORMATS[name].suffix}")) - kept:
            if file in ledger(file.parent):
                with suppress(OSError):
                    file.unlink()
