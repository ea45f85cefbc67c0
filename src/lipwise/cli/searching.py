"""The commands that search by example."""

from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

from lipwise.cli.options import (
    Clips,
    Cluster,
    Cropped,
    Face,
    FeaturesName,
    Json,
    Tiered,
    Tiers,
    Truth,
    UseVoice,
)
from lipwise.cli.output import complain, figures, say, say_json, short
from lipwise.cli.progress import Display
from lipwise.errors import UsageError
from lipwise.results import counted

if TYPE_CHECKING:
    from lipwise.jobs.exploring.search import Findings


_QUERIES_HELP = "A recording of a word, a folder of them, or a manifest with a row for each."
_DATA_HELP = "A recording, a folder, a manifest, or a folder made by lipwise index."
Seconds = Annotated[float | None, Option(metavar="SECONDS", help="Of the query, in its recording.")]


def search(
    queries: Annotated[Path, Argument(metavar="QUERIES", help=_QUERIES_HELP, readable=False)],
    data: Annotated[Path, Argument(metavar="DATA|INDEX", help=_DATA_HELP, readable=False)],
    top: Annotated[int, Option(metavar="K", help="Hits for each query.")] = 10,
    start: Seconds = None,
    end: Seconds = None,
    join: Annotated[
        bool, Option("--join", help="Examples with the same text or subfolder are one query.")
    ] = False,
    feedback: Annotated[
        bool, Option("--feedback", help="Search again, with the best hits as further examples.")
    ] = False,
    exact: Annotated[bool, Option("--exact", help="Go through all of an index.")] = False,
    use: UseVoice = None,
    features: FeaturesName = None,
    face: Face = 1,
    cropped: Cropped = False,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write a page to listen to, hits.csv and tiers.")
    ] = None,
    formats: Tiered = None,
    truth: Truth = None,
    json: Json = False,
) -> None:
    """Find where a spoken word is said, with no transcript."""
    from lipwise.jobs.exploring.search import search

    if formats and not out:
        raise UsageError("--format is for the tiers that --out writes; give --out too")
    with Display() as progress:
        found = search(
            queries,
            data,
            top=top,
            start=start,
            end=end,
            join=join,
            feedback=feedback,
            exact=exact,
            use=use and use.value,
            features=features,
            face=face,
            cropped=cropped,
            out=out,
            formats=[each.value for each in formats or Tiers],
            truth=truth,
            progress=progress,
        )
    if json:
        for hit in found.hits:
            say_json(asdict(hit))
    else:
        _hits(found)
    figures(found.figures, as_json=json)
    _finish(found.errors)


def index(
    data: Clips,
    out: Annotated[Path, Option(metavar="INDEX", help="The folder to make, or to add to.")],
    use: UseVoice = None,
    features: FeaturesName = None,
    face: Face = 1,
    cropped: Cropped = False,
    prune: Annotated[bool, Option("--prune", help="Drop whatever DATA does not name.")] = False,
    cluster: Cluster = None,
    json: Json = False,
) -> None:
    """Store the features of recordings once, so that searching them is quick."""
    from lipwise.jobs.exploring.index import index

    with Display() as progress:
        done = index(
            data,
            out,
            use=use and use.value,
            features=features,
            face=face,
            cropped=cropped,
            prune=prune,
            cluster=cluster,
            progress=progress,
        )
    if json:
        say_json(asdict(done))
    else:
        counts = {k: getattr(done, k) for k in ("added", "replaced", "unchanged", "removed")}
        changes = ", ".join(f"{count} {name}" for name, count in counts.items() if count)
        minutes, seconds = divmod(round(done.seconds), 60)
        say(
            f"{short(done.path)} holds {counted(done.recordings, 'recording')}, "
            f"{minutes // 60}:{minutes % 60:02d}:{seconds:02d} in all: {changes or 'none added'}."
        )
    _finish(done.errors)


def _hits(found: "Findings") -> None:
    grouped = defaultdict(list)
    for hit in found.hits:
        grouped[hit.query].append(hit)
    for number, hits in grouped.items():
        query = found.queries[number]
        first, more = query.examples[0], len(query.examples) - 1
        source = f"{short(first.path)} {first.start:.2f}-{first.end:.2f} s"
        say(f"Query {query.name}  ({source}{f', and {more} more' * bool(more)})")
        for hit in hits:
            say(f"  {hit.score:5.2f}  {short(hit.path)}  {hit.start:.2f}-{hit.end:.2f} s")
    if found.page:
        say(f"Listen to them in {short(found.page)}")


def _finish(errors: tuple[str, ...]) -> None:
    for error in errors:
        complain(error)
    if errors:
        raise typer.Exit(1)
