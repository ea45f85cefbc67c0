"""The command that measures a model, and how its accuracy is printed."""

from collections import Counter, defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Option

import lipwise
from lipwise.cli import edits, keywords
from lipwise.cli.options import (
    Closed,
    Cropped,
    Face,
    Grammar,
    Json,
    Labelled,
    Lexicon,
    Lm,
    ModelPath,
    Rescore,
    Threshold,
    Truth,
    UseOfModel,
)
from lipwise.cli.output import complain, notice, say, say_json, table
from lipwise.cli.progress import Display
from lipwise.errors import UsageError
from lipwise.results import Accuracy, Evaluation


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
    loaded = lipwise.load(model, **words, rescore=rescore, progress=notice)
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
    (edits.evaluation if evaluation.edits else _words)(evaluation, picture, as_json=json)
    raise typer.Exit(int(bool(evaluation.errors)))


def _words(result: Evaluation, picture: Path | None, *, as_json: bool) -> None:
    for error in result.errors:
        complain(error)
    if as_json:
        say_json(
            {
                **_accuracy_json(result.accuracy),
                "unknown": result.unknown,
                "words": {name: _accuracy_json(each) for name, each in result.words.items()},
                "speakers": {name: _accuracy_json(each) for name, each in result.speakers.items()},
                "confusions": [
                    {"said": said, "answer": answer, "count": count}
                    for (said, answer), count in result.confusions.items()
                ],
                "errors": result.errors,
            }
        )
        return
    wrong: dict[str, Counter[str]] = defaultdict(Counter)
    for (said, answer), count in result.confusions.items():
        if said != answer:
            wrong[said][answer or "unknown"] = count
    taken_for = {
        word: ", ".join(f"{answer} ({count})" for answer, count in answers.most_common(3))
        for word, answers in wrong.items()
    }
    rows = [[w, *_accuracy_cells(a), taken_for.get(w, "")] for w, a in result.words.items()]
    table(["word", "right", "of", "95% interval", "taken for"], rows, "<>>><")
    if result.speakers:
        rows = [[name, *_accuracy_cells(each)] for name, each in result.speakers.items()]
        say()
        table(["speaker", "right", "of", "95% interval"], rows, "<>>>")
    share, total, interval = _accuracy_cells(result.accuracy)
    say()
    say(
        f"Accuracy {share} of {total} (95% interval {interval}); "
        f"{result.unknown} answered unknown, {len(result.errors)} not read."
    )
    if picture and result.confusions:
        say(f"Confusions: {picture}")


def _accuracy_json(accuracy: Accuracy) -> dict[str, float]:
    return {"accuracy": accuracy.share, **asdict(accuracy)}


def _accuracy_cells(accuracy: Accuracy) -> list[str]:
    interval = f"{100 * accuracy.low:.1f}-{accuracy.high:.1%}"
    return [f"{accuracy.share:.1%}", str(accuracy.total), interval]
