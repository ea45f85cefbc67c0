"""Writing the hits of a search: a page to listen to, a table, and tiers."""

import os
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from lipwise.annotations.ledger import Ledger, write_listed
from lipwise.annotations.tiers import Interval, Tier
from lipwise.corpora import Record
from lipwise.corpora.outputs import HITS, SEARCHED
from lipwise.jobs.outputs.findings import TIERS, check_place, remove_stale
from lipwise.jobs.outputs.marking import check_tiers, write_tiers
from lipwise.reports.listening import Clip, Group, check_page, write_page
from lipwise.results import Hit, OnProgress, notify
from lipwise.tables import table_bytes

_COLUMNS = ("path", "start", "end", "text", "query", "score")


class Heading(NamedTuple):
    """What was looked for."""

    name: str
    text: str | None
    examples: Sequence[Record] = ()


def check_hits(
    folder: Path, formats: Sequence[str], searched: Sequence[Record], asked: Sequence[Record] = ()
) -> None:
    """Fail now, not after the search, if `write_hits` would."""
    check_place(folder, SEARCHED, (HITS,), [*asked, *searched])
    check_tiers(searched, folder / TIERS, formats)
    check_page(folder)
    Ledger(folder).check(folder / HITS)


def write_hits(
    folder: Path,
    formats: Sequence[str],
    searched: Sequence[Record],
    queries: Sequence[Heading],
    hits: Sequence[Hit],
    lips: bool,
    report: OnProgress,
) -> Path:
    """Returns the page."""
    clips, marks = defaultdict(list), defaultdict(list)
    for hit in hits:
        clips[hit.query].append(Clip(hit.path, hit.start, hit.end, hit.score))
        label = f"{queries[hit.query].name} ({hit.score:.2f})"
        marks[hit.path].append(Interval(hit.start, hit.end, label))
    rows = ((h.path, h.start, h.end, queries[h.query].text, h.query, h.score) for h in hits)
    write_listed({folder / HITS: table_bytes(_COLUMNS, rows)})
    if gone := [path for path in marks if not os.path.exists(path)]:
        notify(report, f"{gone[0]}: is not there; {len(gone)} such recordings get no tiers")
    tiers = {path: [Tier("hits", tuple(own))] for path, own in marks.items() if path not in gone}
    written = write_tiers(tiers, folder / TIERS, formats, records=searched, progress=report)
    remove_stale(folder / TIERS, {*written, *(each.source for each in searched if each.source)})
    groups = [
        Group(
            query.name,
            clips[number],
            examples=[Clip(e.path, e.start or 0, e.end or 0) for e in query.examples],
        )
        for number, query in enumerate(queries)
    ]
    return write_page(folder, "Hits", groups, lips=lips)
