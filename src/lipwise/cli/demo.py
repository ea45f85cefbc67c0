"""The command that shows lipwise at work on a drawn talker."""

from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Option

from lipwise.cli.options import (
    Json,
)
from lipwise.cli.output import say, say_json, short, table
from lipwise.cli.progress import Display

if TYPE_CHECKING:
    from lipwise.demo.outcome import Outcome


def demo(
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write to.")] = Path(
        "lipwise-demo"
    ),
    json: Json = False,
) -> None:
    """Film a drawn talker, teach its phrases and read fresh takes. Needs no data."""
    from lipwise.demo.run import run

    with Display() as progress:
        outcome = run(out, progress=progress)
    _trials(outcome, as_json=json)


def _trials(outcome: "Outcome", *, as_json: bool) -> None:
    if as_json:
        for trial in outcome.trials:
            say_json({"said": trial.said, "taught": trial.taught, **asdict(trial.reading)})
        return
    say("The talker is drawn, not a real person: this shows the steps, not the accuracy on people.")
    say(f"Taught: {', '.join(outcome.phrases)}. Fresh takes, at another speed, place and light:")
    say()
    rows = [
        [
            t.said + " (not taught)" * (not t.taught),
            t.reading.text or "unknown",
            "right" if t.right else "WRONG",
        ]
        for t in outcome.trials
    ]
    table(["mouthed", "read as", ""], rows, "<<<")
    say()
    right = sum(trial.right for trial in outcome.trials)
    say(f"{right} of {len(outcome.trials)} right.")
    say(f"The videos, crops and alignments are in {short(outcome.page)}")
