"""The commands that teach, forget and show, and what teaching found."""

from collections import defaultdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated, Any

from typer import Argument, Option

import lipwise
from lipwise.cli.options import (
    Cropped,
    Face,
    Json,
    Labelled,
    ModelArgument,
    OutModel,
    Use,
)
from lipwise.cli.output import notice, say, say_json, short
from lipwise.cli.progress import Display
from lipwise.results import counted

_SEEM = {"lips": "look", "voice": "sound", "both": "look and sound"}
_MOST_LINES = 10  # of each kind of advice


class Label(StrEnum):
    TEXT = "text"
    SPEAKER = "speaker"


def teach(
    data: Labelled,
    out: OutModel,
    label: Annotated[Label | None, Option(help="What to tell apart; by default, the text.")] = None,
    add: Annotated[bool, Option("--add", help="Add DATA to the examples that MODEL has.")] = False,
    average: Annotated[
        bool | None,
        Option("--average/--no-average", help="Match only each word's average: faster."),
    ] = None,
    encoder: Annotated[
        list[Path] | None, Option(metavar="FILE", help="An encoder in place of a bundled one.")
    ] = None,
    use: Use = None,
    face: Face = 1,
    cropped: Cropped = False,
    json: Json = False,
) -> None:
    """Teach words or phrases from one to five examples each. No training is needed."""
    with Display() as progress:
        model = lipwise.teach(
            data,
            out,
            use=use,
            label=label,
            add=add,
            average=average,
            encoders=encoder or (),
            face=face,
            cropped=cropped,
            progress=progress,
        )
    _taught(out.absolute(), model.description, as_json=json)


def forget(
    model: ModelArgument,
    words: Annotated[
        list[str] | None, Argument(metavar="[WORD]...", help="Words to remove.")
    ] = None,
    example: Annotated[
        list[str] | None, Option(metavar="NAME", help="One example, as `lipwise show` names it.")
    ] = None,
    json: Json = False,
) -> None:
    """Remove words or single examples from a taught model."""
    description = lipwise.forget(model, words or (), example or (), progress=notice).description
    _taught(model.absolute(), description, as_json=json)


def show(model: ModelArgument, json: Json = False) -> None:
    """List a model's words and, if it was taught, its examples and what to expect."""
    from lipwise.jobs.reading.model import describe
    from lipwise.modelfile import interpreting

    path, description = describe(model)
    with interpreting(path, but=OSError):  # reading needs only a part of what is shown
        shown(path, description, as_json=json)


def _taught(path: Path, description: dict[str, Any], *, as_json: bool) -> None:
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
