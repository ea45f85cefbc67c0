"""The commands that learn and score acoustic word embeddings."""

from dataclasses import asdict
from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer
from typer import Option

from lipwise.cli import output, teaching
from lipwise.cli.options import (
    Clips,
    Cropped,
    Epochs,
    Face,
    FeaturesName,
    Json,
    Labelled,
    Minutes,
    UseVoice,
)
from lipwise.cli.output import figures
from lipwise.cli.progress import Display


class Form(StrEnum):
    FRAME = "frame"
    RECURRENT = "recurrent"


class Arch(StrEnum):
    RESIDUAL = "residual"
    PUBLISHED = "published"


class By(StrEnum):
    DTW = "dtw"
    DOWNSAMPLING = "downsampling"
    RECURRENT = "recurrent"


def embed(
    data: Clips,
    out: Annotated[Path, Option(metavar="FILE", help="The .lipwise file to write.")],
    form: Annotated[Form, Option(help="Learn new frames, or one vector for a word.")] = Form.FRAME,
    arch: Annotated[Arch, Option(help="The published sizes suit MFCCs.")] = Arch.RESIDUAL,
    features: FeaturesName = None,
    labelled: Annotated[
        bool, Option("--labelled", help="Let DATA's labels say which words are the same.")
    ] = False,
    minutes: Minutes = None,
    epochs: Epochs = None,
    seed: Annotated[int, Option(metavar="N", help="Of every random choice.")] = 1,
    use: UseVoice = None,
    face: Face = 1,
    cropped: Cropped = False,
    json: Json = False,
) -> None:
    """Learn features for search and discovery from the words that recordings repeat."""
    from lipwise.jobs.exploring.embed import embed

    with Display() as progress:
        learned = embed(
            data,
            out,
            form=form,
            arch=arch,
            features=features,
            labelled=labelled,
            use=use,
            minutes=minutes,
            epochs=epochs,
            seed=seed,
            face=face,
            cropped=cropped,
            progress=progress,
        )
    teaching.shown(learned.path, learned.description, as_json=json)


def same_different(
    data: Labelled,
    features: FeaturesName = None,
    by: Annotated[
        By | None, Option(help="By default, recurrent if the features have it, else dtw.")
    ] = None,
    min_seconds: Annotated[
        float, Option(metavar="S", help="Leave out shorter words; 0.5 is customary.")
    ] = 0,
    min_letters: Annotated[
        int, Option(metavar="N", help="Leave out words of fewer letters; 5 is customary.")
    ] = 0,
    use: UseVoice = None,
    face: Face = 1,
    cropped: Cropped = False,
    json: Json = False,
) -> None:
    """Score features by how well they tell the same word from different ones."""
    from lipwise.jobs.exploring.same_different import same_different

    with Display() as progress:
        scored = same_different(
            data,
            features=features,
            by=by,
            min_seconds=min_seconds,
            min_letters=min_letters,
            use=use,
            face=face,
            cropped=cropped,
            progress=progress,
        )
    for error in scored.errors:
        output.complain(error)
    for figure in scored.figures if json else ():
        output.say_json(asdict(figure) | {"tokens": scored.tokens, "same_pairs": scored.same_pairs})
    figures(scored.figures, as_json=json)
    raise typer.Exit(int(bool(scored.errors)))
