"""The commands and their options."""

from enum import StrEnum
from functools import partial
from pathlib import Path
from typing import Annotated, Any

import typer
from typer import Argument, Option

import lipwise
from lipwise.cli import (
    discovering,
    embedding,
    keywords,
    language,
    output,
    reading,
    research,
    searching,
    teaching,
)
from lipwise.cli.options import (
    Clips,
    Cluster,
    Cropped,
    Face,
    Json,
    Labelled,
    LipsOnly,
    ModelArgument,
    OutFolder,
    OutModel,
    Use,
    UseLips,
)
from lipwise.cli.progress import Display

app = typer.Typer(
    help="Reads words from lips, voice or both on an ordinary CPU.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
    context_settings={"help_option_names": ["-h", "--help"]},
)


class Label(StrEnum):
    TEXT = "text"
    SPEAKER = "speaker"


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


@app.command()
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
    teaching.demo(outcome, as_json=json)


@app.command()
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
    teaching.taught(out.absolute(), model.description, as_json=json)


@app.command()
def serve(
    port: Annotated[int, Option(metavar="N", help="0 takes any free one.")] = 8765,
    browser: Annotated[bool, Option(help="Open the page.")] = True,
    share: Annotated[
        bool, Option("--share", help="Also serve paired tablets, over HTTPS on the next port.")
    ] = False,
    json: Json = False,
) -> None:
    """Open the live page: teach phrases at the webcam, mouth them, and hear them spoken."""
    lipwise.serve(port, browser=browser, share=share, ready=partial(output.serving, as_json=json))


@app.command()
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
    description = lipwise.forget(
        model, words or (), example or (), progress=output.notice
    ).description
    teaching.taught(model.absolute(), description, as_json=json)


@app.command()
def show(model: ModelArgument, json: Json = False) -> None:
    """List a model's words and, if it was taught, its examples and what to expect."""
    from lipwise.jobs.model import describe
    from lipwise.modelfile import interpreting

    path, description = describe(model)
    with interpreting(path, but=OSError):  # reading needs only a part of what is shown
        teaching.shown(path, description, as_json=json)


app.command()(research.train)


app.command()(reading.read)
app.command()(reading.align)
app.command("eval")(reading.evaluate)
app.add_typer(searching.app)
app.command()(discovering.discover)
app.add_typer(embedding.app)
app.add_typer(keywords.app)


@app.command()
def crop(
    data: Clips,
    out: OutFolder,
    cluster: Cluster = None,
    use: UseLips = LipsOnly.LIPS,
    face: Face = 1,
    cropped: Cropped = False,
    json: Json = False,
) -> None:
    """Write the mouth crops that a network sees, and a picture of them."""
    with Display() as progress:
        croppings = lipwise.crop(
            data, out, face=face, cropped=cropped, cluster=cluster, progress=progress
        )
    for cropping in croppings:
        output.cropping(cropping, as_json=json)
    raise typer.Exit(int(any(cropping.error for cropping in croppings)))


@app.command()
def features(
    data: Clips,
    out: OutFolder,
    kind: Annotated[
        str | None,
        Option(metavar="logmel|mfcc|plp|encoder", help="By default, mfcc for the voice."),
    ] = None,
    preset: Annotated[
        str | None, Option(metavar="default|kaldi", help="Windows, bands and sample rate.")
    ] = None,
    bands: Annotated[int | None, Option(metavar="N", help="Mel bands.")] = None,
    coefficients: Annotated[int | None, Option(metavar="N", help="Of mfcc or plp.")] = None,
    pitch: Annotated[bool, Option("--pitch", help="Add pitch and periodicity.")] = False,
    deltas: Annotated[int | None, Option(metavar="0|1|2", help="Orders of slopes to add.")] = None,
    normalise: Annotated[
        str | None, Option(metavar="none|sliding|recording", help="To mean 0 and variance 1.")
    ] = None,
    pictures: Annotated[bool, Option(help="Draw a picture of each.")] = True,
    use: Use = None,
    face: Face = 1,
    cropped: Cropped = False,
    json: Json = False,
) -> None:
    """Write features as arrays, and draw the waveform and spectrogram."""
    given: dict[str, Any] = {"bands": bands, "coefficients": coefficients, "deltas": deltas}
    given |= {"pitch": pitch or None, "normalise": normalise}
    with Display() as progress:
        extractions = lipwise.features(
            data,
            out,
            use=use,
            kind=kind,
            preset=preset,
            pictures=pictures,
            face=face,
            cropped=cropped,
            progress=progress,
            **{name: value for name, value in given.items() if value is not None},
        )
    for extraction in extractions:
        output.extraction(extraction, as_json=json)
    raise typer.Exit(int(any(extraction.error for extraction in extractions)))


app.command()(language.lm)
app.command()(language.pronounce)
app.command()(research.compare)
app.command("import")(research.import_checkpoint)
app.command()(research.models)
