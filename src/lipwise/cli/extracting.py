"""The commands that write crops and features."""

from typing import Annotated, Any

import typer
from typer import Option

import lipwise
from lipwise.cli.options import (
    Clips,
    Cluster,
    Cropped,
    Face,
    Json,
    LipsOnly,
    OutFolder,
    Use,
    UseLips,
)
from lipwise.cli.output import say, say_outcome, short
from lipwise.cli.progress import Display
from lipwise.results import Cropping, Extraction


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
        _cropping(cropping, as_json=json)
    raise typer.Exit(int(any(cropping.error for cropping in croppings)))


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
        _extraction(extraction, as_json=json)
    raise typer.Exit(int(any(extraction.error for extraction in extractions)))


def _cropping(result: Cropping, *, as_json: bool) -> None:
    if say_outcome(result, as_json) and result.sheet:
        seen = f"{result.frames} frames, {result.frames_with_face} with a face"
        say(f"{short(result.path)}  {seen}  {short(result.sheet)}")


def _extraction(result: Extraction, *, as_json: bool) -> None:
    if say_outcome(result, as_json) and result.array:
        size = f"{result.frames} frames of {result.dimension}"
        times = [f"{start:.2f}-{end:.2f} s" for start, end in result.speech] or ["none"]
        speech = f"speech {', '.join(times[:3])}" + f" and {len(times) - 3} more" * (len(times) > 3)
        say(f"{short(result.path)}  {size}, {speech}  {short(result.array)}")
