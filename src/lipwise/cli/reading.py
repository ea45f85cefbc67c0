"""The commands that put a model to work: read and align."""

import sys
from collections.abc import Callable, Iterable
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer
from typer import Argument, Option

import lipwise
from lipwise.cli.options import (
    Clips,
    Closed,
    Cropped,
    Face,
    Grammar,
    Json,
    Lexicon,
    Lm,
    ModelPath,
    Rescore,
    Threshold,
    UseOfModel,
)
from lipwise.cli.output import notice, plain, say, say_outcome, short
from lipwise.errors import UsageError
from lipwise.results import Reading, Word, counted

if TYPE_CHECKING:
    from lipwise.corpora import Record

_WORTH_SHOWING = 0.02  # the least probability of a runner-up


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
    loaded = lipwise.load(model, **words, rescore=rescore, progress=notice)
    found = records(data, keep_going=True)
    readings = loaded.read_all(
        found, closed=closed, nbest=nbest, threshold=threshold, use=use, face=face, cropped=cropped
    )
    _deliver(readings, found, format, out, json, _reading)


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
    from lipwise.jobs.reading.align import transcribed

    loaded = lipwise.load(model, lexicon=lexicon)
    found = transcribed(data, text)
    readings = loaded.align_all(found, use=use, face=face, cropped=cropped, progress=notice)
    _deliver(readings, found, format, out, json, _alignment)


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
        from lipwise.jobs.outputs.export import check_export

        check_export(found, format, out)
    kept, failed = [], False
    for reading in readings:
        failed |= reading.error is not None
        kept += [reading] if format else []
        if as_json or reading.error or not format:
            show(reading, as_json=as_json)
    if format and out:
        for path in lipwise.export(kept, format, out, records=found):
            print(plain(f"Wrote {short(path)}"), file=sys.stderr)
    elif format:
        text = lipwise.render(kept, format, records=found)
        sys.stdout.buffer.write(text.encode(errors="backslashreplace"))
    raise typer.Exit(int(failed))


_FORMAT_OF = {f".{each}": each for each in Format}


def _reading(result: Reading, *, as_json: bool) -> None:
    if not say_outcome(result, as_json):
        return
    words = sorted((*result.words, *result.unknown), key=lambda word: word.start)
    if len(words) == 1 and not result.alternatives:
        say(f"{short(result.path)}  {_timed(words[0])}")
        return
    say(f"{short(result.path)}  {result.text or 'unknown'}")
    for word in words:
        say(f"  {_timed(word)}")
    for rank, sentence in enumerate(result.alternatives, 1):
        say(f"  {rank}. {sentence.text} {sentence.score:.0%}")


def _alignment(result: Reading, *, as_json: bool) -> None:
    if not say_outcome(result, as_json):
        return
    words = counted(len(result.words), "word")
    say(f"{short(result.path)}  {words}, {len(result.doubtful)} doubtful")
    unwritten = (each for each in result.doubtful if not each.text)
    for word in sorted((*result.words, *unwritten), key=lambda word: (word.start, word.end)):
        phones = " ".join(phone.text for phone in word.phones)
        parts = (word.text, phones and f"[{phones}]", word.reason and f"({word.reason})")
        say(f"  {word.start:.2f}-{word.end:.2f} s  {'  '.join(filter(None, parts))}")


def _timed(word: Word) -> str:
    others = [each for each in word.candidates if each.text != word.text][:2]
    shown = ", ".join(f"{c.text} {c.score:.0%}" for c in others if c.score >= _WORTH_SHOWING)
    if word.text:
        answer = f"{word.text} {word.score:.0%}" + (f"  (or {shown})" if shown else "")
    else:
        nearest = f"; nearest: {shown}" if shown and word.reason == "poor fit" else ""
        answer = f"unknown  ({word.reason}{nearest})"
    return f"{word.start:.2f}-{word.end:.2f} s  {answer}"
