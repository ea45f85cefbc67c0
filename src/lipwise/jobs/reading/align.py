"""Timing transcripts against their recordings."""

from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean

from lipwise.corpora import Data, Record, records, require_transcripts, transcript
from lipwise.errors import MediaError, UsageError
from lipwise.frames import Span
from lipwise.jobs.choices import Place
from lipwise.jobs.recordings import Handler
from lipwise.language.text import tokens
from lipwise.recognizers.sentences.aligner import Aligner
from lipwise.recognizers.sentences.reader import Opened
from lipwise.recognizers.sentences.system import System
from lipwise.results import OnProgress, Reading, notify


def transcribed(data: Data, text: Place | None = None) -> list[Record]:
    """`text` is a file with the transcript of DATA that is one recording."""
    found = records(data, keep_going=True, sentences=text is None)
    if text is None:
        return require_transcripts(found) if any(not each.fault for each in found) else found
    if len(found) != 1:
        raise UsageError(f"one transcript was given for {len(found)} clips; name one recording")
    return [replace(found[0], text=transcript(text), source=Path(text))]


def handler(system: System, report: OnProgress) -> Handler[Opened, Reading]:
    aligner = Aligner(system)

    def align(opened: Opened, record: Record, span: Span) -> Reading:
        try:
            words, doubtful, lacks = aligner.align(opened, span, tokens(record.text or ""))
        except ValueError as error:
            raise MediaError(f"{record.path}: {error}") from error
        for lack in lacks:
            notify(report, f"{record.explain(record.path)}: {lack}, so its time is a guess")
        score = round(fmean(word.score for word in words), 4)
        return Reading(record.path, record.text, score, tuple(words), doubtful=tuple(doubtful))

    return lambda opened: partial(align, opened)
