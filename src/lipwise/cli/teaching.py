"""What teaching found, as lines of text or of JSON."""

from collections import defaultdict
from dataclasses import asdict
from pathlib import Path
from typing import TYPE_CHECKING, Any

from lipwise.cli.output import say, say_json, short, table
from lipwise.results import counted

if TYPE_CHECKING:
    from lipwise.demo.outcome import Outcome

_SEEM = {"lips": "look", "voice": "sound", "both": "look and sound"}
_MOST_LINES = 10  # of each kind of advice


def taught(path: Path, description: dict[str, Any], *, as_json: bool) -> None:
    if as_json:
        say_json({"path": path, **description})
        return
    say(f"Wrote {short(path)}: {_contents(description)}.")
    _advice(description)


def shown(path: Path, description: dict[str, Any], *, as_json: bool) -> None:
    if as_json:
        say_json({"path": path, **description})
        return
    if description["kind"] == "features":
        _features(path, description)
        return
    say(f"{short(path)}: {_contents(description)}.")
    if "summary" in description:
        say(str(description["summary"]))
    sources = defaultdict(list)
    for example in description.get("examples", ()):
        sources[example["label"]].append(example["source"])
    for label in description["labels"]:
        say(f"  {label}")
        for source in sources[label]:
            say(f"    {source}")
    if "review" in description:
        _advice(description)


def _features(path: Path, description: dict[str, Any]) -> None:
    stream = description["stream"].replace("both", "lips and voice")
    words = ", and an embedding of words" * ("words" in description["learned"])
    say(f"{short(path)}: features of the {stream}, {description['width']} a frame{words}.")
    for run in description.get("training", ()):
        held = run["validation"]
        say(
            f"The {run['form']} form learnt over {run['base']} for "
            f"{counted(run['epochs'], 'epoch')} of "
            f"{counted(run['pairs'], 'labelled pair' if run['labelled'] else 'pair')}, "
            f"{run['across']} of them across speakers or recordings."
        )
        say(f"Held-out partners found: {held['before']:.1%} before, {held['after']:.1%} after.")
    say("Give it as --features to search, index, discover or same-different.")


def _contents(description: dict[str, Any]) -> str:
    kind = "speaker" if description.get("label") == "speaker" else "word"
    count = len(description.get("examples", ())) or description["training"]["examples"]
    labels, stream = counted(len(description["labels"]), kind), description["stream"]
    return (
        f"{labels} from {counted(count, 'example')}, by {stream.replace('both', 'lips and voice')}"
    )


def _advice(description: dict[str, Any]) -> None:
    review, seem = description["review"], _SEEM[description["stream"]]
    if len(description["labels"]) > 1:
        basis = "judging by how far apart they are; a second example of each would test it"
        if 2 * review["tested"] >= len(description["examples"]):
            basis = "judging by each example read with the others"
        say(f"Expect about {review['expected_accuracy']:.0%} to be told apart rightly, {basis}.")
    alike = [
        f'"{first}" and "{second}" {seem} too alike; reword one, or add examples of both.'
        for first, second in review["too_alike"]
    ]
    odd = [
        f'{one["source"]} is the odd one out of "{one["label"]}"'
        + (f', and more like "{one["nearer"]}"' if one["nearer"] else "")
        + "; check it, or remove it with lipwise forget --example."
        for one in review["odd_ones"]
    ]
    for lines in (alike, odd):
        for line in lines[:_MOST_LINES]:
            say(line)
        if len(lines) > _MOST_LINES:
            say(f"And {len(lines) - _MOST_LINES} more like that; --json lists them all.")


def demo(outcome: "Outcome", *, as_json: bool) -> None:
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
