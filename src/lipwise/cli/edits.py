"""Error rates, and the errors behind them, as lines of text or as JSON."""

from pathlib import Path
from typing import Any, cast

from lipwise.cli.output import complain, say, say_json, table
from lipwise.results import Edits, ErrorRate, Evaluation

_KINDS = ("substitutions", "deletions", "insertions")
_SHOWN = 10  # of each kind


def evaluation(result: Evaluation, picture: Path | None, *, as_json: bool) -> None:
    for error in result.errors:
        complain(error)
    right, edits = result.accuracy, cast(Edits, result.edits)
    if as_json:
        whole = {"accuracy": right.share, "right": right.right, "total": right.total}
        say_json({**_edits_json(edits), **whole, "errors": result.errors})
        return
    _say_edits(edits)
    say(f"{right.right} of {right.total} sentences wholly right, {len(result.errors)} not read.")
    if picture and result.confusions:
        say(f"Confusions: {picture}")


def _edits_json(edits: Edits) -> dict[str, Any]:
    return {
        **_rate_json("wer", edits.wer),
        **_rate_json("cer", edits.cer),
        "speakers": {name: _rate_json("wer", rate) for name, rate in edits.speakers.items()},
        **_mistakes(edits),
    }


def _say_edits(edits: Edits) -> None:
    if edits.speakers:
        rows = [
            [name, f"{rate.rate:.1%}", str(rate.total), _interval(rate)]
            for name, rate in edits.speakers.items()
        ]
        table(["speaker", "WER", "words", "95% interval"], rows, "<>>>")
        say()
    for kind, mistakes in _mistakes(edits).items():
        rows = [
            [" -> ".join(filter(None, (each["said"], each["answer"]))), str(each["count"])]
            for each in mistakes[:_SHOWN]
        ]
        if rows:
            table([kind, "times"], rows, "<>")
            say()
    for name, unit, rate in (("WER", "words", edits.wer), ("CER", "characters", edits.cer)):
        say(
            f"{name} {rate.rate:.1%} of {rate.total} {unit} (95% interval {_interval(rate)}): "
            f"{rate.substitutions} substituted, {rate.deletions} deleted, "
            f"{rate.insertions} inserted."
        )


def _rate_json(name: str, rate: ErrorRate) -> dict[str, Any]:
    return {
        name: rate.rate,
        f"{name}_interval": [rate.low, rate.high],
        f"{name}_counts": {key: getattr(rate, key) for key in (*_KINDS, "total")},
    }


def _mistakes(edits: Edits) -> dict[str, list[dict[str, Any]]]:
    """By kind, the commonest first."""
    found: dict[str, list[dict[str, Any]]] = {kind: [] for kind in _KINDS}
    for (said, answer), count in sorted(edits.pairs.items(), key=lambda item: -item[1]):
        if said != answer:
            kind = _KINDS[2 if said is None else 1 if answer is None else 0]
            found[kind].append({"said": said, "answer": answer, "count": count})
    return found


def _interval(rate: ErrorRate) -> str:
    return f"{100 * rate.low:.1f}-{rate.high:.1%}"
