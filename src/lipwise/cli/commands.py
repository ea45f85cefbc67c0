"""The commands and their options."""

from collections.abc import Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Argument, Option

import lipwise
from lipwise.cli import output
from lipwise.cli.progress import Display

app = typer.Typer(
    help="Reads words from lips on an ordinary CPU.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class Stream(StrEnum):
    LIPS = "lips"


class Task(StrEnum):
    WORDS = "words"


_DATA_HELP = "A video, a folder of numbered pictures, a folder of clips, or a CSV manifest."
_LABELLED_HELP = "A folder with a subfolder for each word, or a CSV manifest with path and text."
# Unreadable paths are left to the library, so that one does not stop a batch.
Clips = Annotated[list[Path], Argument(metavar="DATA...", help=_DATA_HELP, readable=False)]
Labelled = Annotated[Path, Argument(metavar="DATA", help=_LABELLED_HELP, readable=False)]
ModelPath = Annotated[Path, Option("--model", metavar="MODEL", help="A .lipwise file.")]
Use = Annotated[Stream, Option(help="The stream to read.")]
Face = Annotated[int, Option(metavar="N", help="1 follows the largest face, 2 the next largest.")]
Cropped = Annotated[bool, Option("--cropped", help="The video already shows only a mouth.")]
Closed = Annotated[bool, Option("--closed", help='Always pick a known word, never "unknown".')]
Json = Annotated[bool, Option("--json", help="Print one JSON object a line.")]


def _version(wanted: bool) -> None:
    if wanted:
        print(f"lipwise {lipwise.__version__}")
        raise typer.Exit


@app.callback()
def _common(
    version: Annotated[
        bool, Option("--version", callback=_version, is_eager=True, help="Print the version.")
    ] = False,
) -> None:
    pass


@contextmanager
def _resumable() -> Iterator[None]:
    try:
        yield
    except KeyboardInterrupt:
        output.complain("interrupted; run the same command again to resume")
        raise


@app.command()
def train(
    data: Labelled,
    out: Annotated[Path, Option(metavar="MODEL", help="The .lipwise file to write.")],
    task: Annotated[Task, Option(help="What to learn.")] = Task.WORDS,
    arch: Annotated[
        str | None, Option(metavar="NAME", help="One of `lipwise models`; by default, lean.")
    ] = None,
    val: Annotated[
        Path | None, Option(metavar="DATA", help="Validation data; by default, a tenth of DATA.")
    ] = None,
    minutes: Annotated[
        float | None, Option(metavar="N", help="The most that the whole run may take.")
    ] = None,
    epochs: Annotated[
        int | None, Option(metavar="N", help="Passes over the data; by default, the recipe's.")
    ] = None,
    init: Annotated[
        Path | None, Option(metavar="MODEL", help="Fine-tune this model to the words of DATA.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Fixes every random choice.")] = 1,
    strip: Annotated[
        bool, Option("--strip", help="Leave out the weights that --init needs: a smaller file.")
    ] = False,
    licence: Annotated[
        str | None, Option(metavar="TEXT", help="Terms of use to record in the model.")
    ] = None,
    use: Use = Stream.LIPS,
    face: Face = 1,
    cropped: Cropped = False,
    json: Json = False,
) -> None:
    """Train a network on labelled clips. Run it again to resume."""
    with _resumable(), Display() as progress:
        model = lipwise.train(
            data,
            out,
            val=val,
            arch=arch,
            init=init,
            minutes=minutes,
            epochs=epochs,
            seed=seed,
            face=face,
            cropped=cropped,
            strip=strip,
            licence=licence,
            progress=progress,
        )
    output.trained(model.path, model.description, as_json=json)


@app.command()
def read(
    data: Clips,
    model: ModelPath,
    closed: Closed = False,
    use: Use = Stream.LIPS,
    face: Face = 1,
    cropped: Cropped = False,
    json: Json = False,
) -> None:
    """Read the words in videos."""
    failed = False
    for reading in lipwise.load(model).read_all(data, closed=closed, face=face, cropped=cropped):
        output.reading(reading, as_json=json)
        failed |= reading.error is not None
    raise typer.Exit(int(failed))


@app.command("eval")
def evaluate(
    data: Labelled,
    model: ModelPath,
    closed: Closed = False,
    picture: Annotated[
        Path | None,
        Option(metavar="PNG", help="Draw which words were taken for which, in this file."),
    ] = None,
    use: Use = Stream.LIPS,
    face: Face = 1,
    cropped: Cropped = False,
    json: Json = False,
) -> None:
    """Measure a model's accuracy on labelled clips."""
    with Display() as progress:
        evaluation = lipwise.load(model).evaluate(
            data, closed=closed, face=face, cropped=cropped, picture=picture, progress=progress
        )
    output.evaluation(evaluation, picture, as_json=json)
    raise typer.Exit(int(bool(evaluation.errors)))


@app.command()
def crop(
    data: Clips,
    out: Annotated[Path, Option(metavar="DIR", help="The folder to write to.")],
    use: Use = Stream.LIPS,
    face: Face = 1,
    cropped: Cropped = False,
    json: Json = False,
) -> None:
    """Write the mouth crops that a network sees, and a picture of them."""
    with Display() as progress:
        croppings = lipwise.crop(data, out, face=face, cropped=cropped, progress=progress)
    for cropping in croppings:
        output.cropping(cropping, as_json=json)
    raise typer.Exit(int(any(cropping.error for cropping in croppings)))


@app.command()
def models(json: Json = False) -> None:
    """List the architectures, with their sizes for 500 words and 29 frames."""
    output.presets(lipwise.models(), as_json=json)
