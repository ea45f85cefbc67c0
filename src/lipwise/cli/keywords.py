"""The commands for keyword models, and how their scores are printed."""

from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import lipwise
from lipwise.cli.options import Clips, Cropped, Face, Json, ModelPath, Tiered
from lipwise.cli.output import failures, say, say_json, short, table
from lipwise.cli.progress import Display
from lipwise.results import KeywordScores

_KEYWORDS = 70  # in the table


def spot(
    word: Annotated[str, Argument(metavar="WORD", help="One of the model's keywords, or a few.")],
    data: Clips,
    model: ModelPath,
    top: Annotated[int | None, Option(metavar="K", help="Recordings; by default, all.")] = None,
    out: Annotated[
        Path | None, Option(metavar="DIR", help="Write a page to listen to, hits.csv and tiers.")
    ] = None,
    formats: Tiered = None,
    face: Face = 1,
    cropped: Cropped = False,
    json: Json = False,
) -> None:
    """Rank recordings by whether they say a written word, and find where."""
    given: dict[str, Any] = {"formats": formats} if formats else {}
    with Display() as progress:
        found = lipwise.spot(
            word,
            data,
            model,
            top=top,
            out=out,
            face=face,
            cropped=cropped,
            progress=progress,
            **given,
        )
    for hit in found.hits:
        if json:
            say_json({"path": hit.path, "score": hit.score, "start": hit.start, "end": hit.end})
        else:
            say(f"{short(hit.path)}  {hit.start:.2f}-{hit.end:.2f} s  {hit.score:.0%}")
    if found.page and not json:
        say(f"Listen in {short(found.page)}")
    failures(found.errors, ("score", "start", "end"), as_json=json)


def match(
    queries: Annotated[
        Path, Argument(metavar="QUERIES", help="Speech, or pictures.", readable=False)
    ],
    data: Annotated[Path, Argument(metavar="DATA", help="The other of the two.", readable=False)],
    model: ModelPath,
    by: Annotated[
        str | None, Option(metavar="speech|picture", help="What QUERIES are, if they hold both.")
    ] = None,
    top: Annotated[int, Option(metavar="K", help="Matches for each query.")] = 10,
    face: Face = 1,
    cropped: Cropped = False,
    json: Json = False,
) -> None:
    """Find the pictures that speech describes, or the speech that describes a picture."""
    with Display() as progress:
        found = lipwise.match(
            queries, data, model, by=by, top=top, face=face, cropped=cropped, progress=progress
        )
    for each in found.pairs:
        if json:
            say_json(asdict(each))
        else:
            heard = f"{short(each.path)} {each.start:.2f}-{each.end:.2f} s"
            say(f"{each.query}  {heard}  {short(each.image)}  {each.score:.2f}")
    failures(found.errors, ("query", "start", "end", "image", "score"), as_json=json)


def scores(found: KeywordScores, *, as_json: bool) -> None:
    values = {name: {f.name: f.value for f in own} for name, own in found.figures.items()}
    if as_json:
        conventions = {each.name: each.convention for each in found.figures["model"]}
        words = [asdict(word) for word in found.keywords]
        errors = [error for _, error in found.errors]
        say_json({**values, "conventions": conventions, "keywords": words, "errors": errors})
    else:
        rows = [
            [
                f.name,
                *(f"{v[f.name]:.1%}" if f.name in v else "" for v in values.values()),
                f.convention,
            ]
            for f in found.figures["model"]
        ]
        table(["score", *values, "convention"], rows, f"<{'>' * len(values)}<")
        say()
        rows = [
            [
                *(word.text, str(word.recordings)),
                *(f"{each:.0%}" for each in (word.at_ten, word.at_n, word.equal_error_rate)),
                ", ".join(f"{text} {share:.0%}" for text, share in word.fires_on),
            ]
            for word in found.keywords
        ]
        table(["keyword", "N", "P@10", "P@N", "EER", "fires on"], rows[:_KEYWORDS], "<>>>><")
        if len(rows) > _KEYWORDS:
            say(f"And {len(rows) - _KEYWORDS} rarer keywords; --json lists them all.")
    failures(found.errors, (), as_json=False)
