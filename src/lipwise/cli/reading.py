"""The commands that put a model to work: read, align and eval."""

import sys
from collections.abc import Callable, Iterable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer
from typer import Argument, Option

import lipwise
from lipwise.cli import edits, keywords, output
from lipwise.cli.options import (
    Clips,
    Closed,
    Cropped,
    Face,
    Grammar,
    Json,
    Labelled,
    Lexicon,
    Lm,
    ModelPath,
    Truth,
    UseOfModel,
)
from lipwise.cli.progress import Display
from lipwise.errors import UsageError
from lipwise.results import Reading

if TYPE_CHECKING:
    from lipwise.corpora import Record


class Format(StrEnum):
    SRT = "srt"
    VTT = "vtt"
    TEXTGRID = "textgrid"
    EAF = "eaf"
    CTM = "ctm"
    CSV = "csv"


As = Annotated[
    Format | None, Option("--format", case_sensitive=False, help="Write subtitles or annotations.")
]
Out = Annotated[
    Path | None, Option(metavar="PATH", help="The file or folder for them; by default, printed.")
]
Rescore = Annotated[
    str | None, Option(metavar="NAME", help="A neural language model that picks among the best.")
]
Threshold = Annotated[
    float | None, Option(metavar="P", help="For keywords; by default, the model's own.")
]


def read(
    data: Clips,
    model: ModelPath,
    closed: Closed = False,
    format: As = None,
    out: Out = None,
    nbest: Annotated[int, Option(metavar="N", help="Also list so many whole sentences.")] = 0,
    threshold: Threshold = None,
    lexicon: Lexicon = None,
    lm: Lm = None,
    grammar: Grammar = None,
    rescore: Rescore = None,
    use: UseOfModel = None,
    face: Face = 1,
    cropped: Cropped = False,
    json: Json = False,
) -> None:
    """Read the words in recordings."""
    from lipwise.corpora import records

    words = {"lexicon": lexicon, "lm": lm, "grammar": grammar}
    loaded = lipwise.load(model, **words, rescore=rescore, progress=output.notice)
    found = records(data, keep_going=True)
    readings = loaded.read_all(
        found, closed=closed, nbest=nbest, threshold=threshold, use=use, face=face, cropped=cropped
    )
    _deliver(readings, found, format, out, json, output.reading)


def align(
    data: Annotated[
        list[Path],
        Argument(metavar="DATA...", help="Recordings with their transcripts.", readable=False),
    ],
    model: ModelPath,
    text: Annotated[
        Path | None, Option(metavar="FILE", help="The transcript, if DATA is one recording.")
    ] = None,
    format: As = None,
    out: Out = None,
    lexicon: Lexicon = None,
    use: UseOfModel = None,
    face: Face = 1,
    cropped: Cropped = False,
    json: Json = False,
) -> None:
    """Find when each word and phone of a transcript is said."""
    from lipwise.jobs.align import transcribed

    loaded = lipwise.load(model, lexicon=lexicon)
    found = transcribed(data, text)
    readings = loaded.align_all(found, use=use, face=face, cropped=cropped, progress=output.notice)
    _deliver(readings, found, format, out, json, output.alignment)


def _deliver(
    readings: Iterable[Reading],
    found: "list[Record]",
    format: str | None,
    out: Path | None,
    as_json: bool,
    show: Callable[..., None],
) -> None:
    if out and not format and not (format := _FORMAT_OF.get(out.suffix.lower())):
        raise UsageError(f"{out}: its name does not tell the format; add --format")
    if format and as_json and not out:
        raise UsageError("--json and --format would both be printed; add --out for the second")
    if format:
        from lipwise.jobs.export import check_export

        check_export(found, format, out)
    kept, failed = [], False
    for reading in readings:
        failed |= reading.error is not None
        kept += [reading] if format else []
        if as_json or reading.error or not format:
            show(reading, as_json=as_json)
    if format and out:
        for path in lipwise.export(kept, format, out, records=found):
            print(output.plain(f"Wrote {output.short(path)}"), file=sys.stderr)
    elif format:
        text = lipwise.render(kept, format, records=found)
        sys.stdout.buffer.write(text.encode(errors="backslashreplace"))
    raise typer.Exit(int(failed))


_FORMAT_OF = {f".{each}": each for each in Format}


def evaluate(
    data: Labelled,
    model: ModelPath,
    closed: Closed = False,
    picture: Annotated[
        Path | None,
        Option(metavar="PNG", help="Draw which words were taken for which, in this file."),
    ] = None,
    oracle: Annotated[
        Path | None, Option(metavar="MODEL", help="For keywords: one from train --oracle.")
    ] = None,
    relevance: Annotated[
        Path | None, Option(metavar="CSV", help="For keywords: judge spotting by meaning.")
    ] = None,
    truth: Truth = None,
    threshold: Threshold = None,
    lexicon: Lexicon = None,
    lm: Lm = None,
    grammar: Grammar = None,
    rescore: Rescore = None,
    use: UseOfModel = None,
    face: Face = 1,
    cropped: Cropped = False,
    json: Json = False,
) -> None:
    """Measure a model on labelled words, or on transcribed sentences or captions."""
    words = {"lexicon": lexicon, "lm": lm, "grammar": grammar}
    loaded = lipwise.load(model, **words, rescore=rescore, progress=output.notice)
    own: dict[str, Any] = {
        "oracle": oracle,
        "relevance": relevance,
        "truth": truth,
        "threshold": threshold,
    }
    if loaded.description["kind"] == "keywords" or any(each is not None for each in own.values()):
        if closed or picture or use:
            raise UsageError(
                "--closed, --picture and --use do not apply to keywords; leave them out"
            )
        with Display() as progress:
            found = lipwise.score_keywords(
                loaded, data, **own, face=face, cropped=cropped, progress=progress
            )
        keywords.scores(found, as_json=json)
        return
    with Display() as progress:
        evaluation = loaded.evaluate(
            data,
            closed=closed,
            use=use,
            face=face,
            cropped=cropped,
            picture=picture,
            progress=progress,
        )
    (edits if evaluation.edits else output).evaluation(evaluation, picture, as_json=json)
    raise typer.Exit(int(bool(evaluation.errors)))
