"""The command that discovers words."""

from pathlib import Path
from typing import Annotated

from typer import Option

import lipwise
from lipwise.cli.options import (
    Clips,
    Cropped,
    Face,
    FeaturesName,
    Json,
    OutFolder,
    Tiered,
    Tiers,
    Truth,
    UseVoice,
)
from lipwise.cli.output import failures, figures, say, say_json, short
from lipwise.cli.progress import Display


def discover(
    data: Clips,
    out: OutFolder,
    method: Annotated[
        str, Option(metavar="kmeans|gibbs|bigram|terms", help="terms finds only what recurs.")
    ] = "kmeans",
    clusters: Annotated[
        int | None,
        Option(metavar="N", help="About so many, and no more. By default the speech decides."),
    ] = None,
    sweeps: Annotated[int | None, Option(metavar="N", help="Passes of the method.")] = None,
    polish: Annotated[
        bool, Option(help="Cut the speech again, with clusters as templates.")
    ] = True,
    use: UseVoice = None,
    features: FeaturesName = None,
    model: Annotated[
        Path | None,
        Option("--model", metavar="MODEL", help="A keyword model, to name the clusters."),
    ] = None,
    formats: Tiered = None,
    truth: Truth = None,
    lexicon: Annotated[
        Path | None, Option(metavar="FILE", help="The phones of the true words.")
    ] = None,
    seed: Annotated[int, Option(metavar="N", help="Another gives other clusters.")] = 0,
    face: Face = 1,
    cropped: Cropped = False,
    json: Json = False,
) -> None:
    """Cut recordings that have no transcript into words, and cluster them."""
    with Display() as progress:
        found = lipwise.discover(
            data,
            out,
            method=method,
            clusters=clusters,
            sweeps=sweeps,
            polish=polish,
            use=use,
            features=features,
            model=model,
            truth=truth,
            lexicon=lexicon,
            formats=formats or list(Tiers),
            seed=seed,
            face=face,
            cropped=cropped,
            progress=progress,
        )
    for token in found.tokens if json else ():
        say_json(vars(token))
    if not json and found.page:
        made = len({token.cluster for token in found.tokens})
        say(f"Tokens: {len(found.tokens):,}. Clusters: {made:,}. Listen in {short(found.page)}")
    figures(found.figures, as_json=json)
    failures(found.errors, ("start", "end", "cluster"), as_json=json)
